"""Options that the robustness verbs share."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from suffice._core import _option_types as option_types
from suffice._core._options import Names, Values
from suffice._core._result_options import MetricLike, metric_option

BUILT_IN = ("linear", "boosting")


def _as_target(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) == 1 and isinstance(value[0], str):
        return value[0]
    if not hasattr(value, "__len__") or isinstance(value, Mapping | bytes) or not len(value):
        raise TypeError
    return value


def _as_entries(value: Any) -> Any:
    entries = value if isinstance(value, Mapping | list | tuple) else [value]
    if not entries or not all(isinstance(entry, str | list | tuple) or callable(entry) for entry in entries):
        raise TypeError
    return entries


def _as_numbers(value: Any) -> tuple[float, ...]:
    written = option_types.texts("").convert(value)
    return tuple(sorted({option_types.as_amount(part) for entry in written for part in entry.split(",")}))


def as_setting(value: Any) -> Any:
    """An option's value for the record: a function by its name, and data by its type."""
    if isinstance(value, Mapping):
        return {str(as_setting(key)): as_setting(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_setting(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else getattr(value, "__name__", type(value).__name__)


def entries(help: str) -> option_types.OptionType:
    """Names, or in Python also functions."""
    return replace(option_types.texts(help, "NAME"), expects="names or functions", convert=_as_entries, runs_code=True)


def numbers(help: str) -> option_types.OptionType:
    schema = {"anyOf": [{"type": ["number", "string"]}, {"type": "array", "items": {"type": "number"}}]}
    return option_types.OptionType(
        help, "numbers, 0 or more, such as 0.1,0.5", _as_numbers, schema, "NUMBERS", repeatable=True
    )


Model = Annotated[
    Any,
    option_types.code(
        "A saved model, module:name or file.py:name, or several with commas. Loading one runs its code. Or a file "
        "of predictions, after --export. In Python: an estimator, a booster, a torch module, a Hugging Face pipeline, "
        "a function, or a list or dict of them."
    ),
]
_TARGET = replace(
    option_types.text("What the model predicts: a column, an expression such as 'num > 0', or an array.", "TARGET"),
    expects="a column, an expression or an array",
    convert=_as_target,
)
Target = Annotated[Any, _TARGET]
OptionalTarget = Annotated[
    Any, replace(_TARGET, help=f"{_TARGET.help} Without it, a model is held to its own clean answers.")
]
Metrics = Annotated[
    MetricLike | Sequence[MetricLike] | None,
    metric_option(
        "accuracy, f1, auc, log-loss, brier, cost, mae, rmse, a name from scikit-learn or, in Python, a function. Of "
        "several, the first decides.",
        several=True,
    ),
]
Features = Annotated[
    Names | None,
    option_types.columns("The columns to give the model. Default: those it was fitted on, or all but the target."),
]
Columns = Annotated[Names | None, option_types.columns("Perturb only these columns.")]
Continuous = Annotated[
    Names | None, option_types.columns("Columns to treat as measurements, however few values they have.")
]
Discrete = Annotated[Names | None, option_types.columns("Columns of numbers to treat as categories.")]
Time = Annotated[Names | None, option_types.columns("The column, or columns, that put the rows in order of time.")]
Site = Annotated[Names | None, option_types.columns("The column that names each row's site or device.")]
Positive = Annotated[Values | None, option_types.texts("The label that probabilities, F1 and AUC are about.", "VALUE")]
Threshold = Annotated[
    float | None, option_types.real("Decide for the positive label where its probability is above this.")
]
MissCost = Annotated[
    Mapping[Any, float] | str | None,
    option_types.named_numbers(
        "The cost of getting a row of this label wrong; other errors cost 1.", example="toxic=10", metavar="VALUE=COST"
    ),
]
Frame = Annotated[
    Literal["pandas", "polars", "numpy"] | None,
    option_types.choice(
        "How a file reaches the model. Default: as it was fitted, or pandas.", "pandas", "polars", "numpy"
    ),
]
Severities = Annotated[Sequence[float] | float | str | None, numbers("Severities to use in place of each one's own.")]
