import numpy as np
import pytest

from pdkgc.graph import summary
from pdkgc.readers import downloads, read


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("wn18rr", (40_943, 11, 86_835, 3_034, 3_134)),
        ("fb15k-237", (14_541, 237, 272_115, 17_535, 20_466)),
        ("umls", (135, 46, 5_216, 652, 661)),
        ("codex-s", (2_034, 42, 32_888, 1_827, 1_828)),
        ("codex-m", (17_050, 51, 185_584, 10_310, 10_311)),
        ("inductive/fb237_v1", (1_594, 180, 4_245, 489, 492)),
    ],
)
def test_benchmarks_have_their_published_sizes(name, counts, real_data):
    graph = read(real_data / name)
    assert tuple(map(len, (graph.entities, graph.relations, graph.train, graph.valid, graph.test))) == counts
    assert graph.language() == "en"


@pytest.mark.parametrize("name", ["wn18rr", "umls"])
def test_a_benchmark_in_the_cache_passes_its_checksums(name, real_data):
    blob_ids = downloads.BENCHMARKS[name].blob_ids
    assert {
        file: downloads.git_blob_id((real_data / name / file).read_bytes()) for file in blob_ids
    } == blob_ids


@pytest.mark.parametrize(
    ("name", "facts", "named", "linked"),
    [("kgx", 531, 512, 511), ("air-routes", 57_645, 3_749, 3_742), ("hetionet", 99_676, 47_031, 26_574)],
)
def test_edges_beside_nodes(name, facts, named, linked, real_data):
    figures = summary(read(real_data / "formats" / name))
    assert (figures["facts"], figures["text"]["entities"]["named"]) == (facts, named)
    assert figures["entities"] - figures["entities_without_facts"] == linked
    assert figures["leakage"]["test"]["mirror_in_train"] == 0


def test_four_syntaxes_give_one_graph(real_data):
    suffixes = ("ttl", "nt.gz", "jsonld.gz", "rdf.gz")
    first, *others = (read(real_data / "formats" / f"schemaorg.{suffix}") for suffix in suffixes)
    assert first.entities.named.sum() == sum(map(bool, first.entities.descriptions)) == 2_987
    for other in others:
        assert (other.entities, other.relations) == (first.entities, first.relations)
        assert np.array_equal(other.facts, first.facts)
        assert "17,949 RDF triples were read" in other.notes.remarks


def test_obo_and_owl_agree(real_data, triples):
    obo, owl = (read(real_data / "formats" / name) for name in ("so.obo", "so.owl.gz"))

    def short(iri):
        local = iri.replace("http://purl.obolibrary.org/obo/SO_", "SO:").rpartition("#")[2]
        return "is_a" if local == "subClassOf" else local

    assert {tuple(map(short, fact)) for fact in triples(owl)} == triples(obo)
    assert (len(obo.entities), obo.notes.set_aside["obsolete terms"]) == (2_615 - 211, 211)
    assert len(obo.facts) + obo.notes.set_aside["facts about obsolete terms"] == 2_510 + 630
    assert obo.entities.names == owl.entities.names


def test_german_skos_splits_without_leaking(real_data):
    graph = read(real_data / "formats" / "oeh-topics-de.ttl.gz")
    figures = summary(graph)
    assert (graph.facts[:, 1] == graph.relations.find("broader")).sum() == 3_182
    assert (figures["language"], len(figures["inverse"])) == ("other", 2)
    assert (
        figures["leakage"]["test"]["mirror_in_train"] == figures["leakage"]["valid"]["mirror_in_train"] == 0
    )
