"""Small graphs and tiny, random language models of the real classes."""

import string

import numpy as np
import pandas as pd

import pdkgc

SCRIPT = "<script>alert(1)</script>"
# Small enough for a run to take a second or two.
QUICK = {"dim": 16, "hidden": 64, "text_width": 16, "bilinear_rank": 16, "shortlist": 30, "precision": "fp32"}
TINY_PAPER = {"preset": "paper", "dim": 8, "prompt_tokens": 2, "precision": "fp32", "batch": 128}
_SPECIAL = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]", "<extra_id_0>"]
_CHARACTERS = string.ascii_lowercase + string.digits + ":,.()\n"


def tiny_language_model(folder, family="bert"):
    import torch
    import transformers
    from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

    words = [*_SPECIAL, *_CHARACTERS, *(f"##{character}" for character in _CHARACTERS)]
    backend = Tokenizer(
        models.WordPiece({word: index for index, word in enumerate(words)}, unk_token="[UNK]")
    )
    backend.normalizer = normalizers.Lowercase()
    backend.pre_tokenizer = pre_tokenizers.Split(Regex(" +"), "removed")
    roles = dict(zip(("cls", "pad", "sep", "unk", "mask"), _SPECIAL, strict=False)) | {
        "bos": "[CLS]",
        "eos": "[SEP]",
    }
    tokens = {f"{role}_token": token for role, token in roles.items()}
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **tokens).save_pretrained(folder)

    ids = {"vocab_size": len(words), "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
    shape = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 48}
    shape = {
        "distilbert": {"dim": 32, "n_layers": 3, "n_heads": 2, "hidden_dim": 48},
        "t5": {"d_model": 32, "num_layers": 3, "num_heads": 2, "d_kv": 16, "d_ff": 48},
        "gpt2": {"n_embd": 32, "n_layer": 3, "n_head": 2},
        "modernbert": shape | {"cls_token_id": 0, "sep_token_id": 2},
    }.get(family, shape)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **ids, **shape, initializer_range=0.2)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


def toy_tables(people=120):
    """People are citizens of the country of their birthplace, and speak its language."""
    rng = np.random.default_rng(0)
    cities = [
        f"{first}{second}"
        for first in ("Ash", "Elm", "Oak", "Yew")
        for second in ("ford", "gate", "mere", "ton")
    ]
    countries = ["Northland", "Eastland", "Southland", "Westland"]
    facts = [(city.lower(), "located_in", countries[index % 4].lower()) for index, city in enumerate(cities)]
    facts += [(country.lower(), "official_language", f"{country[:-4].lower()}ish") for country in countries]
    texts = [(city.lower(), city, "A city.") for city in cities]
    texts += [(country.lower(), country, "A country.") for country in countries]
    for person in range(people):
        city = int(rng.integers(len(cities)))
        country = countries[city % 4].lower()
        facts += [(f"p{person}", "born_in", cities[city].lower()), (f"p{person}", "citizen_of", country)]
        facts += [(f"p{person}", "speaks", f"{country[:-4]}ish")]
        facts += [(f"p{person}", "spouse", f"p{person ^ 1}")]
        name = f"Person {person}" + (f" {SCRIPT}" if person == 7 else "")
        texts.append((f"p{person}", name, f"A person. Grew up in {cities[city]}."))
    return (
        pd.DataFrame(facts, columns=["head", "relation", "tail"]),
        pd.DataFrame(texts, columns=["id", "name", "description"]),
    )


def toy_graph():
    facts, texts = toy_tables()
    return pdkgc.read(facts, entities=texts)


def random_graph(entities=300, relations=4, facts=3000):
    rng = np.random.default_rng(0)
    drawn = zip(*(rng.integers(count, size=facts) for count in (entities, relations, entities)), strict=True)
    return pdkgc.read([(f"e{head}", f"r{relation}", f"e{tail}") for head, relation, tail in drawn])


def untrained(graph, **settings):
    """The parts of a model, before any training."""
    import time

    from pdkgc.hardware import Hardware
    from pdkgc.training.run import Run
    from pdkgc.training.start import new_parts

    config = pdkgc.Config.of(**settings)
    return new_parts(graph, config, Hardware.choose("cpu", config.precision), Run(time.monotonic()))


def edges_of(graph, facts=None):
    from pdkgc.adjacency import Adjacency

    return Adjacency.of(graph.train if facts is None else facts, len(graph.entities), len(graph.relations))
