"""The `power` verb."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from suffice._core import _option_types as option_types
from suffice._core._result_options import WithResults
from suffice._core._verb import Question, verb

if TYPE_CHECKING:
    from suffice.leaderboards._power.result import PowerResult


def _as_two_rates(value: Any) -> tuple[float, float]:
    first, second = (
        option_types.as_amount(rate) for part in option_types.texts("").convert(value) for rate in part.split(",")
    )
    if max(first, second) > 1:
        raise ValueError
    return first, second


_ACCURACIES = option_types.OptionType(
    "The two models' accuracies. Without --disagreement, each is taken to be tested on items of its own.",
    "two fractions, such as 0.85,0.82",
    _as_two_rates,
    {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "number"}}]},
    "A,B",
    repeatable=True,
)


@verb(
    Question.LEADERBOARDS,
    example="suffice power --gap 0.02 --disagreement 0.1 --size 500",
    main=("accuracies", "models"),
)
def power(
    table: Annotated[Any, option_types.table("Two models' results on each item: a table, dataframe or logs.")] = None,
    *,
    gap: Annotated[
        float | None, option_types.amount("The smallest true difference that matters, such as 0.02 or 2%.")
    ] = None,
    disagreement: Annotated[
        float | None, option_types.amount("The share of items that exactly one model solves.")
    ] = None,
    accuracies: Annotated[Sequence[float] | str | None, _ACCURACIES] = None,
    variance: Annotated[
        float | None, option_types.amount("The variance of the difference between models on an item.")
    ] = None,
    within_variance: Annotated[
        float | None,
        option_types.amount("With --variance: the variance between samples of an item, summed over both models."),
    ] = None,
    repeats: Annotated[
        int | None, option_types.whole("How many samples each model will give for each item.", 1)
    ] = None,
    cluster_size: Annotated[float | None, option_types.amount("With --icc: the number of items in a cluster.")] = None,
    icc: Annotated[float | None, option_types.amount("The correlation of differences within a cluster.")] = None,
    power: Annotated[float, option_types.fraction("The wanted chance of detecting the gap.")] = 0.8,
    **common: Unpack[WithResults],
) -> "PowerResult":
    """Find how many items a gap needs, and the smallest gap that a test set can detect.

    State the rates, or give two models' results to measure how much they differ from item to item. --size is the
    number of items at hand. The gap is always the one you state, never the one observed.

    Returns
    -------
    PowerResult
        `items` needed for the gap, the `detectable_gap` and `power` at the size at hand, and whether that size
        `suffices`. `exact` has the same figures for McNemar's exact test.

    Examples
    --------
    >>> import suffice
    >>> suffice.power(gap=0.02, disagreement=0.1).items
    1955
    """
    from suffice.leaderboards._power.run import run_power
    from suffice.leaderboards._power.variance import PowerOptions, measured_variance, stated_variance
    from suffice.tables._results.options import Layout

    options = PowerOptions(
        gap=gap,
        disagreement=disagreement,
        accuracies=accuracies,
        variance=variance,
        within_variance=within_variance,
        repeats=repeats,
        cluster_size=cluster_size,
        icc=icc,
        power=power,
        confidence=common["confidence"],
    )
    layout = Layout.among(common)
    basis = stated_variance(options, layout) if table is None else measured_variance(table, options, layout)
    return run_power(basis, options)
