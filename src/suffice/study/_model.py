"""What a study file can say, apart from the verbs' own options."""

import datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from suffice._core._stored import Stored

FORMAT = 1
STEP_NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"
People = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=str | list[str]),
]


class Setting(Stored):
    """What a benchmark, or the deployment, is about."""

    task: str | None = None
    distribution: str | None = None
    scoring: str | None = None


class DeclaredScore(Stored):
    """A score that someone states, and that the study does not compute."""

    value: float
    metric: str = "score"
    source: str | None = None


class Note(Stored):
    """An expert's opinion. It affects no figure and no gate."""

    author: str
    text: str
    date: datetime.date | None = None


class _WithOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")

    owner: str | None = Field(default=None, description="Who answers for the requirement.")
    notify: People = Field(default=(), description="Who is to be told if it does not pass.")

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Claim(_WithOptions):
    """The claim under study. Any other key is the default of that option in every step."""

    title: str | None = None
    require: str | None = Field(default=None, description="A condition on the card's figures.")
    prediction: str | None = Field(default=None, description="The column to score against `truth`.")
    declared_score: DeclaredScore | None = None
    benchmark: Setting | None = None
    deployment: Setting | None = None
    review_date: datetime.date | None = Field(
        default=None, description="When the evidence is due to be looked at again."
    )


class Step(_WithOptions):
    """A verb with its options."""

    run: str
    name: str | None = Field(
        default=None, pattern=STEP_NAME, description="Later steps read this one's table as '@name'."
    )
    without: People = Field(default=(), description="Keys of the claim that this step does not take.")


class Document(Stored):
    """A Suffice study."""

    format: int = Field(default=FORMAT, ge=1, le=FORMAT)
    claim: Claim = Claim()
    step: tuple[Step, ...] = ()
    note: tuple[Note, ...] = ()
