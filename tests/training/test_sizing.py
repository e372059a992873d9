import re

import pandas as pd
import pytest
import torch
from toys import random_graph

import pdkgc
from pdkgc.hardware import Hardware
from pdkgc.text.language_model import LanguageModel, LanguageModelInfo
from pdkgc.training import sizing


@pytest.fixture
def sized(monkeypatch):
    def locate(name):
        return LanguageModelInfo(
            name, "", "bert", *((768, 12) if name == sizing.STRONG_ENCODER else (384, 6))
        )

    def tokenize(_, texts, limit):
        return [re.findall(r"[a-z]+|\S", text)[:limit] for text in texts]

    monkeypatch.setattr(sizing, "locate", locate)
    monkeypatch.setattr(LanguageModel, "tokenize", tokenize)
    monkeypatch.setattr(Hardware, "flops", 6e11)
    hardware = Hardware(torch.device("cpu"), torch.float32)
    return lambda graph, **settings: sizing.resolve(pdkgc.Config.of(**settings), graph, hardware)[0]


def chain(count, description):
    words = ["".join("abcdefghij"[int(digit)] for digit in f"{index:05}") for index in range(count)]
    texts = pd.DataFrame({"id": words, "name": words, "description": description})
    return pdkgc.read(
        [(word, "next", after) for word, after in zip(words, words[1:], strict=False)], entities=texts
    )


def test_ids_without_words_get_no_language_model(sized):
    config = sized(random_graph())
    assert (config.lm, config.start, config.textual) == ("none", "learned", "none")
    assert config.bilinear_rank > 0


def test_the_encoder_follows_the_time(sized):
    graph = chain(30_000, "one of the things that come after another thing in a very long chain of them " * 2)
    long, short, tiny = (sized(graph, time=time) for time in ("1h", "3m", "20s"))
    assert (long.lm, long.start, long.bilinear_rank) == (sizing.STRONG_ENCODER, "text", 0)
    assert (short.lm, short.text_layers) == (sizing.SMALL_ENCODER, -1)
    assert 0 <= tiny.text_layers < 6


def test_text_is_costed_by_its_tokens_and_not_its_length(sized):
    prose, code = (chain(30_000, f"one of the {text} things") for text in ("quite " * 10, "1-2-3 " * 10))
    assert [sized(graph, time="10m").lm for graph in (prose, code)] == [
        sizing.STRONG_ENCODER,
        sizing.SMALL_ENCODER,
    ]
    assert [sized(graph, time="1m").text_layers for graph in (prose, code)] == [-1, 2]


def test_text_that_is_not_english_gets_a_multilingual_model(sized):
    graph = chain(200, "ist ein Ding, das in einer sehr langen Kette nach dem anderen kommt und nicht endet")
    assert sized(graph).lm == sizing.MULTILINGUAL_ENCODER


def test_the_papers_schedule_gives_way_only_to_a_short_limit_with_no_rate():
    def schedule(**settings):
        config = pdkgc.Config.of(**{"preset": "paper"} | settings)
        return config.lr, config.batch, config.answers, config.lr_decay

    assert schedule() == schedule(time="1h") == schedule(epochs=1) == (1e-4, 64, 1, False)
    assert schedule(time="2m", lr=1e-3) == (1e-3, 64, 1, False)
    assert schedule(time="2m") == (2e-3, 32, 8, True)
    assert schedule(time="2m", batch=100)[1] == 100
    assert schedule(preset="conve", time="2m") == schedule(preset="conve")
