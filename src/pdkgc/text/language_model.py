"""Finding, pinning and loading a language model. transformers is imported only when one is needed."""

import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

from pdkgc.errors import PdkgcError
from pdkgc.hardware import Hardware


class Family(NamedTuple):
    layers: str  # where the model keeps its list of layers
    first_position: int | None = 0  # None: the model takes no position ids
    packed: bool = False  # has BERT's layer, so the packed path applies
    causal: bool = False


FAMILIES = {
    "bert": Family("encoder.layer", packed=True),
    "roberta": Family("encoder.layer", 2, packed=True),
    "xlm-roberta": Family("encoder.layer", 2, packed=True),
    "distilbert": Family("transformer.layer"),
    "mpnet": Family("encoder.layer", 2),
    "modernbert": Family("layers"),
    "t5": Family("encoder.block", None),
    "gpt2": Family("h", causal=True),
    "llama": Family("layers", causal=True),
}
_SHORT_NAMES = ("all-MiniLM-L6-v2", "all-MiniLM-L12-v2", "all-mpnet-base-v2")
_CHARACTERS_PER_TOKEN = 20  # far above any real text; spares tokenising what would be cut


class LanguageModelInfo(NamedTuple):
    """What a saved model records of its language model."""

    name: str
    revision: str  # a hub commit, or the digest of a folder's files
    family: str
    width: int
    depth: int


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def _folder_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in (".safetensors", ".json", ".txt", ".model"):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def locate(name: str) -> LanguageModelInfo:
    """Pin a hub name or a folder to what it holds now, reading its configuration alone."""
    from huggingface_hub import hf_hub_download

    name = f"sentence-transformers/{name}" if name in _SHORT_NAMES and not Path(name).is_dir() else name
    try:
        if Path(name).is_dir():
            name = str(Path(name).resolve())
            path, revision = Path(name, "config.json"), _folder_digest(Path(name))
        else:
            path = Path(hf_hub_download(name, "config.json"))
            revision = path.parent.name
        family = json.loads(path.read_text(encoding="utf-8")).get("model_type")
    except Exception as error:  # the hub's errors share no base class
        raise PdkgcError(
            f"language model {name!r} is neither a model folder nor a model that could be downloaded: "
            + _first_line(error)
        ) from error
    if family not in FAMILIES:
        raise PdkgcError(f"{name} is a {family!r} model; the supported families are {', '.join(FAMILIES)}")
    from transformers import AutoConfig

    config = AutoConfig.from_pretrained(path.parent, trust_remote_code=False)
    return LanguageModelInfo(name, revision, family, config.hidden_size, config.num_hidden_layers)


class LanguageModel:
    """A frozen model and its tokenizer, loaded on first use.

    Not a torch module, so it stays out of state dicts and `.train()` never switches its dropout on.
    """

    def __init__(self, info: LanguageModelInfo, hardware: Hardware) -> None:
        self.info, self.hardware = info, hardware
        self.family = FAMILIES[info.family]
        if Path(info.name).is_dir() and _folder_digest(Path(info.name)) != info.revision:
            raise PdkgcError(f"the language model in {info.name} has changed since training")

    def _load(self, loader: Any, **options: Any) -> Any:
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        name = self.info.name
        revision = None if Path(name).is_dir() else self.info.revision
        try:
            return loader.from_pretrained(name, revision=revision, trust_remote_code=False, **options)
        except Exception as error:
            raise PdkgcError(f"cannot load the language model {name}: {_first_line(error)}") from error

    @cached_property
    def tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        return self._load(AutoTokenizer)

    @cached_property
    def module(self) -> Any:
        from transformers import AutoModel, T5EncoderModel

        loader = T5EncoderModel if self.info.family == "t5" else AutoModel
        module = self._load(loader, dtype=self.hardware.dtype, use_safetensors=True)
        module.config.use_cache = False
        return module.to(self.hardware.device).eval().requires_grad_(False)

    @property
    def layers(self) -> nn.ModuleList:
        return self.module.get_submodule(self.family.layers)

    def tokenize(self, texts: list[str], limit: int) -> list[list[int]]:
        """At most `limit` tokens of each text. A literal `[MASK]` in it stays plain text."""
        clipped = [text[: limit * _CHARACTERS_PER_TOKEN] for text in texts]
        encoded = self.tokenizer(
            clipped, add_special_tokens=False, split_special_tokens=True, return_attention_mask=False
        )
        return [ids[:limit] for ids in encoded["input_ids"]]

    @cached_property
    def markers(self) -> tuple[list[int], int, int]:
        """The tokens that open a text, separate its parts, and stand for the answer."""
        tokenizer = self.tokenizer
        if self.info.family == "t5":
            return [], tokenizer.eos_token_id, tokenizer.convert_tokens_to_ids("<extra_id_0>")
        if self.family.causal:
            newline, colon = self.tokenize(["\n", ":"], 4)
            return [tokenizer.bos_token_id], newline[-1], colon[-1]
        return [tokenizer.cls_token_id], tokenizer.sep_token_id, tokenizer.mask_token_id

    def padded(self, rows: list[list[int]]) -> tuple[torch.Tensor, torch.Tensor]:
        """Token ids padded on the right, and the mask of the real ones."""
        longest, filler = max(map(len, rows)), self.markers[1]
        ids = torch.tensor([row + [filler] * (longest - len(row)) for row in rows])
        real = torch.arange(longest) < torch.tensor([len(row) for row in rows])[:, None]
        return ids.to(self.hardware.device), real.to(self.hardware.device)
