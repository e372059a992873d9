"""One vector for each text: encoded once, cached on disk, and reduced to its principal axes."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import torch
from torch import Tensor, nn

from pdkgc.config import Config
from pdkgc.errors import PdkgcError
from pdkgc.files import cache_folder, replacing
from pdkgc.text.language_model import LanguageModel

SHARD = 4096  # texts in one cache file: a kill loses little, and processes share the work by shard
_BATCH_TOKENS = 2048  # keeps a layer's activations in the processor's cache
_WHITENING = 0.25  # 0 keeps the axes' variances, 0.5 makes them equal


@contextmanager
def _lowest_layers(lm: LanguageModel, count: int) -> Iterator[None]:
    layers = lm.layers
    lm.module.set_submodule(lm.family.layers, layers if count < 0 else layers[:count])
    try:
        yield
    finally:
        lm.module.set_submodule(lm.family.layers, layers)


@torch.no_grad()
def encode(lm: LanguageModel, texts: list[str], config: Config) -> np.ndarray:
    """[texts, H]: the mean state over each text's real tokens."""
    opening, separator, _ = lm.markers
    rows = [[*opening, *ids, separator] for ids in lm.tokenize(texts, config.text_tokens - 2)]
    pending = sorted(range(len(rows)), key=lambda index: -len(rows[index]))
    budget = _BATCH_TOKENS * (1 if lm.hardware.device.type == "cpu" else 16)
    vectors = np.empty((len(rows), lm.info.width), np.float32)
    with _lowest_layers(lm, config.text_layers), lm.hardware.autocast(config.trained_layers > 0):
        while pending:
            size = max(1, budget // len(rows[pending[0]]))
            batch, pending = pending[:size], pending[size:]
            ids, real = lm.padded([rows[index] for index in batch])
            states = lm.module(input_ids=ids, attention_mask=real.long()).last_hidden_state.float()
            vectors[batch] = ((states * real[..., None]).sum(1) / real.sum(1, keepdim=True)).cpu().numpy()
    return vectors


def encode_cached(lm: LanguageModel, texts: list[str], config: Config) -> np.ndarray:
    """`encode`, through a file named after all that the result depends on."""
    inputs = [lm.info.revision, str(lm.hardware.dtype), config.text_tokens, config.text_layers, texts]
    folder = cache_folder() / "text"
    path = folder / f"{hashlib.sha256(json.dumps(inputs).encode()).hexdigest()}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    vectors = encode(lm, texts, config).astype(np.float16)
    with suppress(OSError, PdkgcError):  # a cache that cannot be written costs time only
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.save(file, vectors)
    return vectors


class TextProjection(nn.Module):
    """Encoded texts to unit vectors on their principal axes; with no width, to the raw means."""

    centre: Tensor
    axes: Tensor

    def __init__(self, lm_width: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.register_buffer("centre", torch.zeros(lm_width))
        self.register_buffer("axes", torch.zeros(lm_width, width))

    def fit(self, sample: np.ndarray) -> None:
        if not self.width:
            return
        vectors = torch.tensor(sample, dtype=torch.float64)
        self.centre.copy_(vectors.mean(0))
        vectors -= vectors.mean(0)
        variances, axes = torch.linalg.eigh(vectors.T @ vectors / len(vectors))
        variances, axes = variances.flip(0)[: self.width], axes.flip(1)[:, : self.width]
        floor = variances.mean() * 0.1 + 1e-12  # few texts leave axes with no variance
        self.axes.copy_(axes * (variances + floor) ** -_WHITENING)

    def forward(self, encoded: np.ndarray) -> np.ndarray:
        vectors = torch.tensor(encoded, dtype=torch.float32)
        if not self.width:
            return vectors.numpy()
        return nn.functional.normalize((vectors - self.centre) @ self.axes).numpy()
