"""The bodies of requests and responses, from which the OpenAPI description is made."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from pdkgc.reviews import Verdict

Text = Annotated[str, Field(min_length=1, max_length=4000)]
Top = Annotated[int, Field(ge=1, le=1000)]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Fact(Input):
    head: Text
    relation: Text
    tail: Text


class Facts(Input):
    facts: list[Fact] = Field(min_length=1, max_length=1000)


class Judgement(Fact):
    verdict: Verdict


class Search(Input):
    text: Text
    top: Top = 10


class Question(Input):
    head: Text | None = None
    relation: Text | None = None
    tail: Text | None = None
    text: Text | None = None
    top: Top = 10
    include_known: bool = False


class AuditFilter(Input):
    relation: Text | None = None
    top: Top = 50


class QueueFilter(AuditFilter):
    entity: Text | None = None


class Term(BaseModel):
    id: str
    name: str
    description: str
    type: str


class Summary(BaseModel):
    name: str
    preset: str
    entities: int
    facts: int
    relations: list[Term]


class Prediction(BaseModel):
    id: str
    name: str
    score: float | None
    probability: float | None
    known: bool


class Ids(BaseModel):
    head: str
    relation: str
    tail: str


class Score(Ids):
    probability: float | None
    known: bool | None
    reason: str | None


class NamedFact(Ids):
    head_name: str
    relation_name: str
    tail_name: str


class Proposal(NamedFact):
    probability: float
    evidence: str


class Doubtful(Proposal):
    doubt: float


class Decision(NamedFact):
    verdict: Verdict
    time: str


class Explanation(BaseModel):
    fact: NamedFact
    probability: float
    known: bool
    paths: list[dict[str, Any]]
    patterns: list[dict[str, Any]]
    mentions: list[dict[str, Any]]
    shares: dict[str, float]
    components: list[dict[str, Any]]


class Problem(BaseModel):
    detail: str
