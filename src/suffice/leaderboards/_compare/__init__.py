"""The `compare` verb."""

from typing import TYPE_CHECKING, Annotated, Unpack

from suffice._core import _option_types as option_types
from suffice._core._options import Names
from suffice._core._result_options import Average, Battle, Missing, ResultsInput, Ties, TrainingRun, WithResults
from suffice._core._verb import Question, verb

if TYPE_CHECKING:
    from suffice.leaderboards._compare.result import CompareResult


@verb(
    Question.LEADERBOARDS,
    example="suffice compare logs/ --candidate new --baseline current --margin 0.01 --by language",
    main=("require_slices", "sequential", "cluster", "markdown"),
)
def compare(
    table: ResultsInput,
    *,
    candidate: Annotated[
        str | None,
        option_types.text("The new model: its name, a glob or a part of it. Default: the second of two files.", "NAME"),
    ] = None,
    baseline: Annotated[
        str | None, option_types.text("The model that it would replace. Default: the other one of two.", "NAME")
    ] = None,
    margin: Annotated[
        float,
        option_types.amount("The largest loss allowed. For a share of items, 0.01 is one point. 0 asks for a gain."),
    ] = 0.0,
    by: Annotated[
        Names | None, option_types.columns("Also compare within each value of this column. A worse slice fails.")
    ] = None,
    require_slices: Annotated[bool, option_types.flag("Pass only if every slice of --by passes too.")] = False,
    sequential: Annotated[
        bool, option_types.flag("Stay valid however often this is rerun on more items, which come in random order.")
    ] = False,
    cost: Annotated[
        Names | None, option_types.columns("Columns to set beside the score. Default: cost, latency and tokens.")
    ] = None,
    missing: Missing = "keep",
    average: Average = None,
    training_run: TrainingRun = None,
    battle: Battle = None,
    ties: Ties = "outcome",
    **common: Unpack[WithResults],
) -> "CompareResult":
    """Gate a release: is the candidate no worse than the baseline?

    It reads whatever `rank` reads. The gate passes if the candidate is shown to lose less than the margin, fails if it
    is shown to lose more, overall or in a slice, and is otherwise inconclusive. Of two files, the baseline comes first.

    Returns
    -------
    CompareResult
        `gate`; `difference`, `low` and `high`, where above 0 favours the candidate; `slices`; `items_needed`;
        `regressions`, the items that got worse; and `costs`.

    Examples
    --------
    >>> import suffice
    >>> result = suffice.compare({"new": [1] * 800 + [0] * 200, "old": [1] * 790 + [0] * 210}, margin=0.01)
    >>> result.gate, round(result.difference, 3)
    ('pass', 0.01)
    """
    from suffice.leaderboards._compare.run import CompareOptions, run_compare
    from suffice.tables._results.options import Layout

    options = CompareOptions(
        candidate=candidate,
        baseline=baseline,
        margin=margin,
        by=by,
        require_slices=require_slices,
        sequential=sequential,
        cost=cost,
        halve_ties=ties == "half",
        accept=common.get("accept") or (),
        confidence=common["confidence"],
        seed=common["seed"],
    )
    layout = Layout.among(common, battle=battle, average=average, run=training_run, drop_failed=missing == "drop")
    return run_compare(table, layout, options)
