"""Options that say where a table keeps its models' results. Whatever is left out is guessed, and the guess stated."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, TypedDict

from suffice._base._named_function import NamedFunction
from suffice._core import _option_types as option_types
from suffice._core._options import Common, Names, Values

ResultsInput = Annotated[
    Any,
    option_types.table("Models' results: a table or dataframe, or the logs of an evaluation harness, such as Inspect."),
]
Average = Annotated[
    Literal["items", "tasks"] | None,
    option_types.choice("What counts alike in a score. Default: items, or what a log declares.", "items", "tasks"),
]
TrainingRun = Annotated[
    Names | None,
    option_types.columns("The column that names a model's runs, such as training seeds. Default: seed or run."),
]
Missing = Annotated[
    Literal["keep", "drop"],
    option_types.choice("Keep an empty score as a failure of unknown outcome, or drop its item.", "keep", "drop"),
]
Battle = Annotated[
    Names | None, option_types.columns("For battles: the two sides and the winner. Default: model_a,model_b,winner.")
]
Ties = Annotated[
    Literal["outcome", "half"],
    option_types.choice("A tied battle is an outcome of its own, or half a win.", "outcome", "half"),
]

MetricLike = str | Callable[..., Any]


def metric_option(help: str, *, several: bool = False) -> option_types.OptionType:
    """A metric's name, or a function of (y_true, y_pred). Either reaches the verb as text, for `get_metric`."""
    names = option_types.texts(help, "NAME") if several else option_types.text(help, "NAME")

    def one(value: Any) -> Any:
        return NamedFunction.of(value) if callable(value) else value

    def convert(value: Any) -> Any:
        if not several:
            return names.convert(one(value))
        entries = map(one, value if isinstance(value, list | tuple) else [value])
        return tuple(
            name
            for entry in entries
            for name in ([entry] if isinstance(entry, NamedFunction) else names.convert(entry))
        )

    return replace(names, convert=convert, expects="a metric's name or a function" + ", or a list of them" * several)


class ResultOptions(TypedDict, total=False):
    model: Annotated[Names | None, option_types.columns("The column, or columns, that name the model.")]
    item: Annotated[Names | None, option_types.columns("The column, or columns, that name the test item.")]
    score: Annotated[Names | None, option_types.columns("The column with the score, or with --truth the prediction.")]
    models: Annotated[
        Names | None, option_types.columns("The models: columns of a table with a row for each item, or names to keep.")
    ]
    task: Annotated[Names | None, option_types.columns("The column that names each item's task.")]
    tasks: Annotated[
        Names | None, option_types.columns("The tasks: columns of a table with a row for each model, or names to keep.")
    ]
    truth: Annotated[
        Names | None, option_types.columns("The column of true labels, where the models' cells are predictions.")
    ]
    metric: Annotated[
        MetricLike | None,
        metric_option(
            "With --truth: accuracy, f1, auc, log-loss, brier, mae, rmse, cost, a name from scikit-learn or, in "
            "Python, a function. Otherwise, which recorded metric, or pass@K from an item's samples."
        ),
    ]
    filter: Annotated[str | None, option_types.text("Which answer filter of a log to read.", "NAME")]
    split: Annotated[str | None, option_types.text("Which split of a log to read.", "NAME")]
    where: Annotated[str | None, option_types.text("Keep only the rows for which this holds.", "EXPRESSION")]
    cluster: Annotated[
        Names | None, option_types.columns("The column that groups related items, such as a repository.")
    ]
    lower_is_better: Annotated[bool, option_types.flag("The scores are losses.")]
    losses: Annotated[Names | None, option_types.columns("The tasks on which lower is better, where only some are so.")]
    positive: Annotated[
        Values | None, option_types.texts("The label that probabilities, F1 and AUC are about.", "VALUE")
    ]
    threshold: Annotated[
        float | None, option_types.real("A score above this predicts the positive label. Default: 0.5.")
    ]
    miss_cost: Annotated[
        Mapping[Any, float] | str | None,
        option_types.named_numbers(
            "The cost of getting an item of this label wrong; other errors cost 1.",
            example="toxic=10",
            metavar="VALUE=COST",
        ),
    ]
    size: Annotated[Values | None, option_types.texts("For published totals: the number of items, or its column.", "N")]
    unit: Annotated[str | None, option_types.choice("What published totals are.", "fraction", "percent", "count")]


class WithResults(Common, ResultOptions, total=False):
    """Options of every verb that reads models' results."""
