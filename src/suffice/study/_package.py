"""The contents of package.json."""

from typing import Annotated, Any, Literal

from pydantic import Field

from suffice._core._result import Outcome, dump_json
from suffice._core._stored import Stored, digest_of
from suffice.study._study import Note

FORMAT = 1
MANIFEST = "package.json"
STUDY = "study.toml"
Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Score(Stored):
    metric: str
    value: float
    low: float | None = None
    high: float | None = None
    rows: int | None = None
    declared: bool = False
    source: str | None = None


class Backing(Stored):
    """A certificate that some step produced."""

    step: str
    certificate: Literal["exact", "calibrated", "predicted", "none"]
    fraction: float
    says: str


class Comparison(Stored):
    aspect: Literal["task", "distribution", "scoring"]
    benchmark: str | None
    deployment: str | None
    status: Literal["same", "mismatch", "blank"]


class Card(Stored):
    """The six items. One that is null has an entry in `needs`."""

    score: Score | None
    evidence_map: tuple[str, ...] | None
    action: str | None
    certified_fraction: float | None
    ambiguous_fraction: float | None
    completion_cost: float | None
    needs: dict[str, str]
    certificate: Literal["exact", "calibrated", "predicted", "none"]
    """The kind that is behind `certified_fraction`."""
    backing: tuple[Backing, ...]
    comparison: tuple[Comparison, ...]


class RequirementRecord(Stored):
    step: str
    require: str
    gate: Outcome
    reason: str
    owner: str | None
    notify: tuple[str, ...]


class StepRecord(Stored):
    name: str
    run: str
    status: Literal["done", "bad input", "crashed", "skipped"]
    error: str | None
    options: dict[str, Any]
    result: dict[str, Any] | None


class InputRecord(Stored):
    path: str
    sha256: Sha256
    bytes: int
    rows: int | None = None
    columns: dict[str, str] | None = None


class Provenance(Stored):
    inputs: tuple[InputRecord, ...]
    seed: int
    confidence: float
    versions: dict[str, str]


class Package(Stored):
    """A Suffice evidence package. `digest` is the SHA-256 of all the other fields, and so of every listed file."""

    kind: Literal["package"] = "package"
    format: Literal[1] = 1
    digest: Sha256 | None = None
    title: str
    verdict: str
    gate: Outcome | None
    redacted: bool
    card: Card
    next_steps: tuple[str, ...]
    requirements: tuple[RequirementRecord, ...]
    review_date: str | None
    notes: tuple[Note, ...]
    steps: tuple[StepRecord, ...]
    provenance: Provenance
    files: dict[str, Sha256] = Field(default_factory=dict)

    def sealed(self, files: dict[str, str]) -> "Package":
        listed = self.model_copy(update={"files": dict(sorted(files.items()))})
        return listed.model_copy(update={"digest": content_digest(listed.model_dump(mode="json"))})

    def to_json(self) -> str:
        return dump_json(self.model_dump(mode="json"))


def content_digest(values: dict[str, Any]) -> str:
    return digest_of({name: value for name, value in values.items() if name != "digest"})
