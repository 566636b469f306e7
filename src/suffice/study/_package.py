"""The contents of package.json."""

from typing import Annotated, Any, Literal

from pydantic import Field

from suffice._core._figures import Conclusion, Estimated, Exact, LowerLimit, UpperLimit
from suffice._core._result import Outcome, dump_json
from suffice._core._stored import Stored, digest_of
from suffice.study._study import Note

FORMAT = 2
MANIFEST = "package.json"
STUDY = "study.toml"
Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
ClaimStatus = Literal["supported", "refuted", "open"]
Certificate = Literal["exact", "calibrated", "predicted", "none"]


class Score(Stored):
    metric: Exact[str]
    value: Estimated[float]
    low: Annotated[float | None, LowerLimit("value")] = None
    high: Annotated[float | None, UpperLimit("value")] = None
    rows: Exact[int | None] = None
    declared: Exact[bool] = False
    source: Exact[str | None] = None


class DeclaredCheck(Stored):
    """A declared score beside the measured one, in the same metric."""

    metric: Exact[str]
    value: Exact[float]
    source: Exact[str | None]
    is_share: Exact[bool]
    measured: Score | None
    status: Conclusion[ClaimStatus]


class Backing(Stored):
    """A certificate that some step produced."""

    step: Exact[str]
    certificate: Conclusion[Certificate]
    fraction: Estimated[float]
    says: Conclusion[str]


class DecisionError(Stored):
    """How often one of a rule's decisions was wrong, on rows that it was not fitted on."""

    action: str
    decided: int
    wrong: int


class Difference(Stored):
    """Candidate minus baseline, where above 0 is better."""

    name: str
    value: float | None
    low: float | None
    high: float | None
    status: str


class Release(Stored):
    candidate: str
    baseline: str
    margin: float
    is_share: bool
    overall: Difference
    slices: tuple[Difference, ...]
    items_needed: int | None


class Screen(Stored):
    """Where a campaign stands."""

    status: str
    rows: int
    measured: int
    decided: int
    hits: int | None
    found: dict[str, int]
    """The measured rows, by action."""
    limited: Literal["errors", "misses"]
    bound: float | None
    """The guaranteed share of decided rows that are wrong, or of hits that are missed."""
    confidence: float
    guarantee: str | None


class Comparison(Stored):
    aspect: Exact[Literal["task", "distribution", "scoring"]]
    benchmark: Exact[str | None]
    deployment: Exact[str | None]
    status: Exact[Literal["same", "mismatch", "blank"]]


class Card(Stored):
    """The paper's six items, of which one that is null has an entry in `needs`; then what other kinds of study show."""

    score: Score | None
    evidence_map: Exact[tuple[str, ...] | None]
    action: Exact[str | None]
    certified_fraction: Estimated[float | None]
    ambiguous_fraction: Estimated[float | None]
    completion_cost: Estimated[float | None]
    needs: Exact[dict[str, str]]
    certificate: Conclusion[Certificate]
    """The kind that is behind `certified_fraction`."""
    backing: tuple[Backing, ...]
    comparison: tuple[Comparison, ...]
    declared: DeclaredCheck | None = None
    decisions: Estimated[tuple[DecisionError, ...]] = ()
    release: Estimated[Release | None] = None
    screen: Estimated[Screen | None] = None


class RequiredFigure(Stored):
    """A figure that a requirement holds against a number."""

    label: str
    value: float
    low: float | None
    high: float | None
    bound: float
    is_share: bool


class RequirementRecord(Stored):
    step: Exact[str]
    require: Exact[str]
    gate: Conclusion[Outcome]
    reason: Conclusion[str]
    owner: Exact[str | None]
    notify: Exact[tuple[str, ...]]
    sentence: Conclusion[str | None] = None
    """The requirement and what was found, in words."""
    figure: Estimated[RequiredFigure | None] = None


class StepRecord(Stored):
    name: Exact[str]
    run: Exact[str]
    status: Exact[Literal["done", "bad input", "crashed", "skipped"]]
    error: Exact[str | None]
    options: Exact[dict[str, Any]]
    result: Estimated[dict[str, Any] | None]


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
    accept: tuple[str, ...] = ()
    """What the command's --accept waived in every step."""


class Package(Stored):
    """A Suffice evidence package. `digest` is the SHA-256 of all the other fields, and so of every listed file."""

    kind: Literal["package"] = "package"
    format: Literal[1, 2] = 2
    digest: Sha256 | None = None
    title: str
    verdict: str
    gate: Outcome | None
    claim: ClaimStatus | None = None
    """Null in format 1, as is `decision`."""
    decision: str | None = None
    assumed: tuple[str, ...] = ()
    waived: tuple[str, ...] = ()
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
