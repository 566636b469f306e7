"""Options that the completeness verbs share."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from suffice._base._errors import InputError
from suffice._core import _option_types as option_types
from suffice._core._options import Names

_WIDTHS = option_types.named_numbers(
    "Candidates are alike when their continuous evidence differs by at most this: one width, one for each "
    "column (a=0.1,b=2), or mae for the model's mean absolute error against --truth.",
    example="0.1, a=0.1,b=2 or mae",
    bare=lambda width: ("", option_types.as_amount(width)),
    metavar="WIDTH",
)


def _as_window(value: Any) -> float | str | dict[str, float]:
    if value in ("mae", ["mae"]):
        return "mae"
    widths: dict[str, float] = _WIDTHS.convert(value)
    if "" in widths and len(widths) > 1:
        raise ValueError
    return widths.get("", widths)


_EVIDENCE = option_types.columns("What the benchmark measured: column names, lists or globs such as 'NR-*'.")
_ACTION = option_types.text("What each candidate really needs: a column, or an expression such as 'gap > 1'.", "ACTION")


def _as_action(value: Any) -> Any:
    is_array = hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping | set | frozenset)
    return value if is_array else _ACTION.convert(value)


Evidence = Annotated[Names, _EVIDENCE]
Action = Annotated[str, _ACTION]
EvidenceOrAll = Annotated[
    Names | None, replace(_EVIDENCE, help=f"{_EVIDENCE.help} Required, unless the action is an array.")
]
ActionOrLabels = Annotated[
    str | Collection[Any],
    replace(_ACTION, help=f"{_ACTION.help} In Python, also an array with a value for each row.", convert=_as_action),
]
Bins = Annotated[int | None, option_types.whole("Cut each continuous column into this many quantile bins.", 1, 10**6)]
Window = Annotated[float | Mapping[str, float] | str | None, replace(_WIDTHS, convert=_as_window)]
Neighbors = Annotated[int | None, option_types.whole("Group each candidate with its nearest, this many in all.", 2)]
MinSupport = Annotated[int, option_types.whole("A fiber with fewer candidates than this certifies nothing.", 1)]
Missing = Annotated[
    Literal["keep", "drop"],
    option_types.choice("Keep empty evidence as a value of its own, or drop the rows that have any.", "keep", "drop"),
]
Discrete = Annotated[Names | None, option_types.columns("Evidence to compare exactly, however many values it has.")]
Continuous = Annotated[
    Names | None, option_types.columns("Evidence to treat as continuous, however few values it has.")
]
Each = Annotated[bool, option_types.flag("Treat every evidence column as a model of its own, and compare them.")]
Truth = Annotated[
    Names | None,
    option_types.columns("The column that the evidence tries to predict, for each model's benchmark error."),
]
Risk = Annotated[
    float | None, option_types.fraction("Guarantee, at --confidence, at most this share of errors among the decided.")
]
FalseRate = Annotated[
    float | None,
    option_types.fraction("Guarantee, on average, at most this share of false decisions among all candidates."),
]
Miss = Annotated[
    Mapping[Any, float] | str | None,
    option_types.named_numbers(
        "Guarantee, at --confidence, that at most this share of one action's candidates is wrongly decided.",
        example="toxic=0.05",
        each=option_types.as_fraction,
        metavar="VALUE=RATE",
    ),
]
Precision = Annotated[
    Mapping[Any, float] | str | None,
    option_types.named_numbers(
        "Guarantee, at --confidence, that at least this share of the candidates given one decision truly need it. "
        "With no other kind of limit, only these decisions are made.",
        example="active=0.8",
        each=option_types.as_fraction,
        metavar="VALUE=RATE",
    ),
]
By = Annotated[Names | None, option_types.columns("A column of groups. Every limit is then guaranteed in each group.")]
Cluster = Annotated[
    Names | None, option_types.columns("The column that groups related rows, such as a scaffold or a patient.")
]
AcquireCost = Annotated[float | None, option_types.amount("The price of measuring one candidate's true action.")]
ErrorCost = Annotated[float | None, option_types.amount("The price of one false decision.")]
Splits = Annotated[
    int, option_types.whole("How many random splits into calibration and held-out rows to average over.", 1, 10**5)
]
Engine = Annotated[
    Literal["polars", "duckdb", "spark"] | None,
    option_types.choice(
        "What reads the table. By default a frame's own engine, and else Polars.", "polars", "duckdb", "spark"
    ),
]
Master = Annotated[
    str | None,
    # Spark sends code to its master, so a study file may name one only where it may run code.
    replace(
        option_types.text(
            "The Spark master for --engine spark. By default the active session, or this machine.", "URL"
        ),
        runs_code=True,
    ),
]
SampleRows = Annotated[
    int | None,
    option_types.whole("Of a larger table, use this many random rows. Default: 1,000,000.", 1, 10_000_000),
]


@dataclass(frozen=True)
class DecisionPrices:
    """What a measurement and an error cost."""

    acquisition: float
    error: float

    @staticmethod
    def given(acquire_cost: float | None, error_cost: float | None) -> "DecisionPrices | None":
        if acquire_cost is None and error_cost is None:
            return None
        if acquire_cost is None or error_cost is None:
            raise InputError("A cost needs both prices. Give --acquire-cost and --error-cost together.")
        return DecisionPrices(acquire_cost, error_cost)
