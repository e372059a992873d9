"""One contract, for every family of language model."""

import json
import shutil

import pandas as pd
import pytest
import torch
from toys import QUICK, TINY_PAPER, edges_of, untrained

import pdkgc
from pdkgc.adjacency import Queries
from pdkgc.inference.scorer import Scorer
from pdkgc.model import hooked
from pdkgc.model.predictors import FrozenText, QueryState
from pdkgc.text.language_model import FAMILIES

every_family = pytest.mark.parametrize("family", FAMILIES)


@every_family
def test_a_query_scores_the_same_alone_and_padded(toy, language_model, family):
    scorer = Scorer(untrained(toy, lm=language_model(family), **TINY_PAPER), edges_of(toy))
    queries = Queries.of(range(0, 140, 5), [index % 8 for index in range(28)])
    together = scorer.logits(queries)
    for row in (0, 9, 27):
        for name, alone in scorer.logits(queries.take(slice(row, row + 1))).items():
            torch.testing.assert_close(alone[0], together[name][row], rtol=1e-4, atol=1e-4)


@every_family
def test_every_prompted_layer_gets_a_gradient_from_both_read_outs(toy, language_model, family):
    encoder = untrained(toy, lm=language_model(family), **TINY_PAPER).network.encoder
    for read_out in encoder([1, 50], [0, 3], torch.randn(2, 3, 8)):
        loss = (read_out * torch.randn_like(read_out)).sum()
        (gradient,) = torch.autograd.grad(loss, encoder.to_prompts[-1].weight, retain_graph=True)
        assert (gradient.view(3, -1).abs().amax(1) > 1e-7).all()


@every_family
def test_the_structural_read_out_depends_on_the_text(toy, language_model, family):
    encoder = untrained(toy, lm=language_model(family), **TINY_PAPER).network.encoder
    _, vectors = encoder([1, 50], [0, 0], torch.randn(1, 3, 8).expand(2, -1, -1))
    assert ((vectors[0] - vectors[1]).abs().amax(1) > 1e-4).all()


@every_family
def test_saving_and_loading_keep_the_scores(toy, language_model, family, tmp_path):
    model = pdkgc.Completer(untrained(toy, lm=language_model(family), **TINY_PAPER))
    model.save(tmp_path)
    loaded = pdkgc.Completer.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.predict("p1", "speaks"), model.predict("p1", "speaks"))


@pytest.mark.parametrize("family", [name for name, family in FAMILIES.items() if family.packed])
def test_the_hooks_and_the_packed_path_agree(toy, language_model, family):
    encoder = untrained(toy, lm=language_model(family), **TINY_PAPER).network.encoder
    entities, relations, vectors = [50, 1, 20], [0, 3, 5], torch.randn(3, 3, 8)
    expected = hooked.read_out(
        encoder.lm,
        encoder.hard_prompts(entities, relations),
        [layer.whole() for layer in encoder._prompts(vectors)],
    )
    torch.testing.assert_close(
        encoder._read_packed(entities, relations, vectors), expected, rtol=1e-4, atol=1e-4
    )


def test_layers_under_the_prompts_are_computed_once(toy, bert):
    encoder = untrained(toy, lm=bert, prompts=True, prompted_layers=1, **QUICK).network.encoder
    calls, vectors = [], torch.randn(2, 3, 16)
    encoder.lm.layers[0].output.register_forward_hook(lambda *_: calls.append(1))
    first, again = (encoder([1, 50], [0, 3], vectors)[0] for _ in range(2))
    assert len(calls) == 1
    torch.testing.assert_close(first, again)


def test_an_unsupported_model_is_refused_by_name(toy, bert, tmp_path):
    config = shutil.copytree(bert, tmp_path / "lm") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"model_type": "deberta-v2"}))
    with pytest.raises(pdkgc.PdkgcError, match="'deberta-v2' model; the supported families are bert"):
        untrained(toy, lm=tmp_path / "lm")


def test_long_text_vectors_do_not_blow_up_the_textual_scores():
    def spread(length):
        torch.manual_seed(0)
        text = length * torch.nn.functional.normalize(torch.randn(200, 64))
        state = QueryState(None, None, None, None, None, mask=text, trunk=None)
        return (FrozenText(64, text).queries(state) @ text.T).std().item()

    assert spread(40) == pytest.approx(spread(8), rel=1e-3)
    assert spread(4) == pytest.approx(spread(8) / 4, rel=1e-3)
