"""The `labels` verb."""

from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from suffice._base._files import PathLike
from suffice._core import _option_types as option_types
from suffice._core._options import Common, Id, Names, TableInput
from suffice._core._verb import Question, verb

if TYPE_CHECKING:
    from suffice.validity._labels.result import LabelsResult


@verb(
    Question.VALIDITY,
    example="suffice labels votes.csv --raters 'rater_*' --truth gold",
    main=("counts", "level", "models"),
)
def labels(
    table: TableInput,
    *,
    raters: Annotated[
        Names | None, option_types.columns("A column of votes for each rater, empty where not rated.")
    ] = None,
    counts: Annotated[Names | None, option_types.columns("A column for each class, with its number of votes.")] = None,
    classes: Annotated[
        Names | None,
        option_types.texts("The label that each of --counts stands for; or ordinal grades, lowest first.", "LABELS"),
    ] = None,
    item: Annotated[Names | None, option_types.columns("The column, or columns, that name the test item.")] = None,
    rater: Annotated[
        Names | None, option_types.columns("With a row for each vote: the column that names the rater.")
    ] = None,
    label: Annotated[Names | None, option_types.columns("With a row for each vote: the column that holds it.")] = None,
    level: Annotated[
        Literal["nominal", "ordinal", "interval"] | None,
        option_types.choice(
            "Votes are classes, ordered grades, or ratings on a scale. Default: classes, if whole.",
            "nominal",
            "ordinal",
            "interval",
        ),
    ] = None,
    truth: Annotated[
        Names | None, option_types.columns("The column of reference labels, such as the benchmark's.")
    ] = None,
    models: Annotated[Names | None, option_types.columns("A column of predictions for each model.")] = None,
    budget: Annotated[float | None, option_types.amount("What a new test set may cost: by default, in votes.")] = None,
    item_cost: Annotated[float, option_types.amount("The price of an item, before any vote.")] = 0.0,
    vote_cost: Annotated[float, option_types.amount("The price of a vote.")] = 1.0,
    gap: Annotated[float, option_types.fraction("For --budget: the true gap in accuracy between two models.")] = 0.02,
    disagreement: Annotated[
        float, option_types.fraction("For --budget: the share of items that only one of the two gets right.")
    ] = 0.1,
    cluster: Annotated[
        Names | None, option_types.columns("The column that groups related items, such as a document.")
    ] = None,
    where: Annotated[str | None, option_types.text("Keep only the rows for which this holds.", "EXPRESSION")] = None,
    id: Id = None,
    output: Annotated[PathLike | None, option_types.output("Write each item's consensus as a table.")] = None,
    **common: Unpack[Common],
) -> "LabelsResult":
    """Say how far raters agree, what their consensus is, and what their noise does to a benchmark.

    It gives the ceiling that the noise sets, whether a ranking of models survives relabelling, and whether a budget
    is better spent on more items or on more votes.

    Returns
    -------
    LabelsResult
        Krippendorff's `alpha` with `low` and `high`, the noise `ceiling`, the `raters`' quality and, where they were
        asked for, `errors`, `models`, `ranking` and `budget`. `table` has each item's consensus.

    Examples
    --------
    >>> import suffice
    >>> votes = {"first": list("aabb"), "second": list("abbb"), "third": list("aaba")}
    >>> result = suffice.labels(votes, raters="*")
    >>> round(result.alpha, 3), result.table["majority"].to_list()
    (0.389, ['a', 'a', 'b', 'b'])
    """
    from suffice.validity._labels.budget import BudgetOptions
    from suffice.validity._labels.read import LabelsOptions, read_votes
    from suffice.validity._labels.run import run_labels

    budget_options = None
    if budget is not None:
        budget_options = BudgetOptions(
            total=budget, item_cost=item_cost, vote_cost=vote_cost, gap=gap, disagreement=disagreement
        )
    options = LabelsOptions(
        raters=raters,
        counts=counts,
        classes=classes,
        item=item,
        rater=rater,
        label=label,
        level=level,
        truth=truth,
        models=models,
        cluster=cluster,
        where=where,
        id=id,
    )
    return run_labels(read_votes(table, options), budget_options, common["confidence"], common["seed"])
