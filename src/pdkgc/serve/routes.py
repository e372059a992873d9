"""The JSON API: parse, call the model, render."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import pandas as pd
from fastapi import APIRouter, HTTPException, Query, Response

from pdkgc.errors import PdkgcError
from pdkgc.graph import Vocabulary
from pdkgc.reviews import Decision, Fact, Reviews, Verdict
from pdkgc.serve import schemas
from pdkgc.serve.queue import Queue
from pdkgc.writers import write_table

if TYPE_CHECKING:
    from pdkgc.api import Completer


def api_routes(model: "Completer") -> APIRouter:
    if model.folder is None:
        raise PdkgcError("save the model before serving it: decisions are kept in its folder")
    folder, reviews = model.folder, Reviews(model.folder)
    reviews.decisions()  # a damaged file should stop the server now, not the first decision
    missing, doubtful = Queue(model.discover, reviews), Queue(model.audit, reviews)
    router = APIRouter(prefix="/api", responses={"4XX": {"model": schemas.Problem}})

    def ids_of(fact: schemas.Fact) -> Fact:
        entities, relations = model.graph.entities, model.graph.relations
        return (
            entities.ids[entities.find(fact.head)],
            relations.ids[relations.find(fact.relation)],
            entities.ids[entities.find(fact.tail)],
        )

    def with_names(decision: Decision) -> dict[str, str]:
        return decision._asdict() | {
            "head_name": _name(model.graph.entities, decision.head),
            "relation_name": _name(model.graph.relations, decision.relation),
            "tail_name": _name(model.graph.entities, decision.tail),
        }

    @router.get("/model")
    def summary() -> schemas.Summary:
        """The model's name, the size of its graph, and its relations."""
        graph = model.graph
        return schemas.Summary(
            name=folder.resolve().name,
            preset=model.config.preset,
            entities=len(graph.entities.ids),
            facts=len(graph.facts),
            relations=[_term(graph.relations, index) for index in range(len(graph.relations.ids))],
        )

    @router.get("/search")
    def search(query: Annotated[schemas.Search, Query()]) -> list[schemas.Term]:
        """The entities whose name or id matches the text, best first."""
        entities = model.graph.entities
        return [_term(entities, index) for index in entities.search(query.text, query.top)]

    @router.get("/entity")
    def entity(id: Annotated[schemas.Text, Query()]) -> schemas.Term:
        """One entity's name, description and type."""
        return _term(model.graph.entities, model.graph.entities.find(id))

    @router.get("/predict", response_model=list[schemas.Prediction])
    def predict(query: Annotated[schemas.Question, Query()]) -> Any:
        """Give two of head, relation and tail to rank the third. `text` stands for an unseen head."""
        return _records(model.predict(**query.model_dump()))

    @router.post("/score", response_model=list[schemas.Score])
    def score(body: schemas.Facts) -> Any:
        """The probability of each fact, in the order given, or the reason why it has none."""
        return _records(model.score(pd.DataFrame([fact.model_dump() for fact in body.facts])))

    @router.get("/explain", response_model=schemas.Explanation)
    def explain(fact: Annotated[schemas.Fact, Query()]) -> Any:
        """What entered a fact's score: paths, patterns, mentions, predictors' shares and neighbours."""
        return model.explain(fact.head, fact.relation, fact.tail)

    @router.get("/queue", response_model=list[schemas.Proposal])
    def queue(query: Annotated[schemas.QueueFilter, Query()]) -> Any:
        """The likeliest missing facts that have no decision yet. The first call runs `discover`."""
        return _records(missing.pending(**query.model_dump()))

    @router.get("/audit", response_model=list[schemas.Doubtful])
    def audit(query: Annotated[schemas.AuditFilter, Query()]) -> Any:
        """The known facts most likely to be wrong that have no decision yet. The first call runs `audit`."""
        return _records(doubtful.pending(**query.model_dump()))

    @router.get("/decisions", response_model=list[schemas.Decision])
    def decisions() -> Any:
        """The decision in force on each fact, oldest first."""
        return [with_names(decision) for decision in reviews.decisions()]

    @router.post("/decisions", response_model=schemas.Decision)
    def decide(body: schemas.Judgement) -> Any:
        """Accept or reject a fact. The decision is on disk when the answer comes."""
        return with_names(reviews.decide(ids_of(body), body.verdict))

    @router.post("/undo", response_model=schemas.Decision)
    def undo(body: schemas.Fact | None = None) -> Any:
        """Take back the latest decision on a fact or, with no body, the latest of all, and return it."""
        undone = reviews.undo(ids_of(body) if body else None)
        if undone is None:
            raise HTTPException(404, "there is no decision to undo")
        return with_names(undone)

    @router.get("/export", response_class=Response)
    def export(
        verdict: Verdict = "accepted", format: Literal["csv", "tsv", "xlsx", "parquet", "nt"] = "csv"
    ) -> Response:
        """The accepted, or the rejected, facts as a file that `pdkgc add --facts` reads."""
        name = f"{verdict}.{format}"
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch) / name
            write_table(reviews.accepted() if verdict == "accepted" else reviews.rejected(), path)
            content = path.read_bytes()
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(content, headers=headers, media_type="application/octet-stream")

    return router


def _term(vocabulary: Vocabulary, index: int) -> schemas.Term:
    return schemas.Term(
        id=vocabulary.ids[index],
        name=vocabulary.names[index],
        description=vocabulary.descriptions[index],
        type=vocabulary.types[index],
    )


def _name(vocabulary: Vocabulary, id: str) -> str:
    try:
        return vocabulary.names[vocabulary.find(id)]
    except PdkgcError:  # decisions outlive the graph that they were made on
        return id


def _records(table: pd.DataFrame) -> list[dict]:
    return table.astype(object).where(table.notna(), None).to_dict("records")
