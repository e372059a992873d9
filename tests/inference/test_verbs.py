import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
from toys import QUICK, toy_tables

import pdkgc
from pdkgc import Completer, PdkgcError
from pdkgc.inference.auditing import _odds_of_error
from pdkgc.inference.calibrator import VIEW
from pdkgc.inference.probability import calibrated
from pdkgc.reviews import Reviews

ROLES = ["head", "relation", "tail"]
FACTS, TEXTS = toy_tables()
IS_MISSING = FACTS["head"].isin([f"p{person}" for person in range(10, 18)]) & (
    FACTS["relation"] == "citizen_of"
)
MISSING = set(FACTS[IS_MISSING].itertuples(index=False, name=None))
WRONG = (
    "p30",
    "speaks",
    next(tail for tail in ("northish", "eastish") if not FACTS.eq(["p30", "speaks", tail]).all(axis=1).any()),
)


def rows(table):
    return list(table[ROLES].itertuples(index=False, name=None))


@pytest.fixture(scope="module")
def gappy(bert):
    """Eight people lack a citizenship, and one speaks a wrong language."""
    facts = pd.concat([FACTS[~IS_MISSING], pd.DataFrame([WRONG], columns=ROLES)])
    return Completer.fit(pdkgc.read(facts, entities=TEXTS), lm=bert, epochs=8, **QUICK)


def test_head_tail_and_relation_queries_find_a_missing_fact(gappy):
    head, relation, tail = min(MISSING)
    assert gappy.predict(head, relation)["id"][0] == tail
    assert head in gappy.predict(relation=relation, tail=tail, top=6)["id"].tolist()
    assert gappy.predict(head, tail=tail)["id"][0] == relation


def test_a_fact_has_one_probability_whichever_way_it_is_asked(gappy):
    head, relation, tail = fact = min(MISSING)
    asked = [
        gappy.predict(head, relation).set_index("id")["probability"][tail],
        gappy.predict(None, relation, tail).set_index("id")["probability"][head],
        gappy.predict(head, None, tail).set_index("id")["probability"][relation],
        gappy.score(pd.DataFrame([fact, WRONG], columns=ROLES))["probability"][0],
    ]
    assert asked == pytest.approx([gappy.explain(*fact)["probability"]] * 4, abs=1e-4)


def test_known_facts_are_left_out_or_listed_first(model):
    assert "p0" not in model.predict("p1", "spouse", top=1000)["id"].tolist()
    listed = model.predict("Person 1", "spouse", top=200, include_known=True)
    assert listed["id"][0] == "p0"
    assert listed["known"].tolist() == [True] + [False] * (len(model.graph.entities) - 2)
    assert listed["score"].is_monotonic_decreasing


def test_evaluate_reports_the_ranking_that_predict_gives(model, toy):
    blind = Completer(
        model._parts.on(pdkgc.Graph(toy.entities, toy.relations, toy.train, toy.train[:0], toy.train[:0]))
    )
    table = model.ranks().query("direction == 'tail'")
    for query in table.itertuples():
        assert (
            blind.predict(query.entity, query.relation, top=200)["id"].tolist().index(query.answer) + 1
            == query.rank
        )


def test_discover_finds_what_is_missing(gappy):
    found = gappy.discover(top=12)
    assert list(found.columns) == [
        *ROLES,
        "head_name",
        "relation_name",
        "tail_name",
        "probability",
        "evidence",
    ]
    assert found["probability"].is_monotonic_decreasing
    assert set(rows(found)[:4]) <= MISSING
    assert "held in" in found["evidence"][0]
    assert set(rows(gappy.discover("citizen_of", top=8, entity="Person 10"))[:1]) < MISSING


def test_discover_lists_no_known_fact_mirror_or_loop_and_no_flood(gappy):
    found = gappy.discover(top=60)
    spouses = found[found["relation"] == "spouse"]
    assert not gappy.score(found)["known"].any()
    assert (found["head"] != found["tail"]).all()
    assert len({frozenset(fact[::2]) for fact in rows(spouses)}) == len(spouses)
    assert pd.concat([found["head"], found["tail"]]).value_counts().max() <= 3
    assert found["relation"].value_counts().max() <= 30


def test_a_rejected_fact_does_not_come_back(own_folder):
    model = Completer.load(own_folder)
    head, relation, tail = fact = rows(model.discover(top=5))[0]
    Reviews(own_folder).reject(*fact)
    assert fact not in rows(model.discover(top=50))
    assert tail not in model.predict(head, relation, top=200)["id"].tolist()
    assert head not in model.predict(None, relation, tail, top=200)["id"].tolist()
    assert relation not in model.predict(head, None, tail)["id"].tolist()


def test_audit_finds_the_wrong_fact(gappy):
    found = gappy.audit(top=5)
    assert WRONG in rows(gappy.audit("speaks", top=1))
    assert WRONG in rows(found)
    assert found["doubt"].is_monotonic_decreasing
    assert found["probability"].tolist() == pytest.approx(gappy.score(found[ROLES])["probability"], abs=1e-4)


def test_a_surprise_is_doubted_only_where_surprises_are_rare():
    lead = np.full((2, 200), 50.0)
    lead[0, :2] = lead[1, :80] = 1e-6
    odds = _odds_of_error(np.repeat([0, 1], 200), lead.ravel(), np.ones(400)).reshape(2, 200)
    assert expit(odds[0, 0]) > 0.99
    assert expit(odds[1, 0]) == pytest.approx(4 / 80, abs=0.01)  # one in 50 of the 200 is wrong


def test_a_known_fact_is_judged_without_the_vectors_that_remember_it(own_folder, toy):
    model, before = Completer.load(own_folder), Completer.load(own_folder)
    model._parts.bilinear.entities.weight.data.normal_()
    for judge in (model, before):
        judge._parts.bilinear_weight.fill_(0.5)
    known = FACTS[FACTS["relation"] == "speaks"].head(5)
    assert model.score(known)["probability"].tolist() == before.score(known)["probability"].tolist()
    assert "bilinear" not in model.explain(*rows(known)[0])["shares"]
    assert not model.predict("p1", "speaks").equals(before.predict("p1", "speaks"))


def test_a_hopeless_fact_stays_hopeless_whatever_the_calibrator_learns(model):
    views = torch.zeros(2, 2, len(VIEW))
    views[0, :, VIEW.index("share")] = -30
    hopeless, likely = calibrated(model._ranker, views.numpy(), np.zeros(2, int))
    assert hopeless < 1e-4 * likely


def test_score_keeps_the_rows_and_columns_and_gives_reasons(gappy):
    facts = [
        min(MISSING),
        ("nobody", "speaks", "northish"),
        ("p1", "", "p0"),
        min(MISSING),
        ("p1", "spouse", "Person 0"),
    ]
    given = pd.DataFrame(facts, columns=ROLES).assign(reason=list("abcde"))
    scored = gappy.score(given)
    assert rows(scored) == facts
    assert scored["input_reason"].tolist() == list("abcde")
    assert scored["reason"].tolist() == ["", "unknown head 'nobody'", "no relation", "", ""]
    assert scored["probability"].isna().tolist() == [False, True, True, False, False]
    assert scored["known"].tolist() == [False] * 4 + [True]


def test_an_explanation_holds_real_facts_that_lead_from_head_to_tail(gappy):
    head, _, tail = fact = min(MISSING)
    found = gappy.explain(*fact)
    assert found["paths"][0]["hits"] > 0.7 * found["paths"][0]["cases"]
    for path in found["paths"]:
        assert gappy.score(pd.DataFrame(path["facts"]))["known"].all()
        here = head
        for step in path["facts"]:
            (here,) = {step["head"], step["tail"]} - {here}
        assert here == tail
    assert sum(found["shares"].values()) == pytest.approx(1)
    assert sum(component["weight"] for component in found["components"]) == pytest.approx(1)


def test_a_known_fact_is_not_its_own_evidence(model):
    city = FACTS.query("head == 'p3' and relation == 'born_in'")["tail"].item()
    found = model.explain("p3", "born_in", city)
    shown = [step for path in found["paths"] for step in path["facts"]]
    shown += [each["fact"] for component in found["components"] for each in component["neighbours"]]
    assert found["known"]
    assert shown
    assert found["fact"] not in shown
    assert found["mentions"][0]["sentence"] == f"Grew up in {city.title()}."


def test_added_entities_are_queries_and_answers_and_no_id_moves(own_folder):
    model = Completer.load(own_folder)
    before = model.graph.entities.ids
    facts = pd.DataFrame([("newcomer", "born_in", "Ashford"), ("p1", "spouse", "p0")], columns=ROLES)
    texts = pd.DataFrame(
        {"id": ["newcomer"], "name": ["Person New"], "description": ["A person. Grew up in Ashford."]}
    )
    assert model.add(facts, texts) == {"facts": 1, "entities": 1}
    model.save(own_folder)
    model = Completer.load(own_folder)
    assert model.graph.entities.ids == [*before, "newcomer"]
    assert model.predict("Person New", "citizen_of")["id"][0] == "northland"
    assert "newcomer" in model.predict(None, "citizen_of", "northland", top=3)["id"].tolist()


def test_a_bad_addition_changes_nothing(model):
    graph = model.graph
    with pytest.raises(PdkgcError, match="unknown relation 'admires'"):
        model.add(pd.DataFrame([("x", "speaks", "y"), ("x", "admires", "y")], columns=ROLES))
    assert model.graph is graph


def test_a_text_query_uses_its_mentions_and_leaves_the_model_alone(model):
    count = len(model.graph.entities)
    assert (
        model.predict(text="Person X: A person. Grew up in Elmgate.", relation="born_in")["id"][0]
        == "elmgate"
    )
    assert len(model.graph.entities) == count


def test_another_graph_of_unseen_entities_is_ranked_by_rules(model):
    facts = FACTS.assign(head="other " + FACTS["head"], tail="other " + FACTS["tail"])
    assert (
        model.evaluate(graph=pdkgc.read(facts, entities=TEXTS.assign(id="other " + TEXTS["id"])))["mrr"] > 0.5
    )


def test_probabilities_are_calibrated(model):
    table = model.reliability()
    assert table.attrs["error"] < 0.3
    assert table["observed"].iloc[0] < 0.02 < 0.5 < table["observed"].iloc[-1]


def test_vectors_are_exported_with_their_ids(model, tmp_path):
    model.export(tmp_path / "v.parquet")
    model.export(tmp_path / "v.npy")
    table = pd.read_parquet(tmp_path / "v.parquet")
    assert (
        table["id"].tolist()
        == pd.read_csv(tmp_path / "v.ids.tsv", sep="\t")["id"].tolist()
        == model.graph.entities.ids
    )
    np.testing.assert_array_equal(np.stack(table["vector"]), np.load(tmp_path / "v.npy"))
