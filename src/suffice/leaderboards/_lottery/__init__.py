"""The `lottery` verb."""

from typing import TYPE_CHECKING, Annotated, Unpack

from suffice._core import _option_types as option_types
from suffice._core._result_options import ResultsInput, WithResults
from suffice._core._verb import Question, verb

if TYPE_CHECKING:
    from suffice.leaderboards._lottery.result import LotteryResult

RULES = ("mean", "win-rate", "iqm", "borda", "copeland", "kemeny")
Rule = Annotated[
    str | None, option_types.choice("How tasks are combined. Default: mean, or win-rate if scores are missing.", *RULES)
]
Convention = Annotated[
    str,
    option_types.choice(
        "Whose treatment of ties and gaps; benchbench gives comparable figures.", "default", "benchbench"
    ),
]


@verb(
    Question.LEADERBOARDS,
    example="suffice lottery leaderboard.csv --rule win-rate",
    main=("model", "task", "score", "tasks"),
)
def lottery(
    table: ResultsInput,
    *,
    rule: Rule = None,
    convention: Convention = "default",
    **common: Unpack[WithResults],
) -> "LotteryResult":
    """Find out whether the choice of tasks, their weights or the rule for combining them picks the winner.

    Takes a row for each model and a column for each task, or per-item scores with tasks. Per-item scores also show
    how much of the change of winners is sampling noise.

    Returns
    -------
    LotteryResult
        `winners`, with each one's share of the subsets of tasks; `leader_share`; the tasks' `diversity`; the
        ranking's `sensitivity`; and `removal`, the fewest tasks whose removal changes the winner.

    Examples
    --------
    >>> import suffice
    >>> import polars as pl
    >>> board = pl.DataFrame({"model": ["a", "b"], "x": [0.9, 0.6], "y": [0.7, 0.6], "z": [0.5, 0.7]})
    >>> result = suffice.lottery(board)
    >>> result.leaders, round(result.leader_share, 3), result.removal.tasks
    (('a',), 0.714, ('x',))
    """
    from suffice.leaderboards._lottery.run import run_lottery
    from suffice.tables._results.options import Layout
    from suffice.tables._results.read import read_results

    results = read_results(table, Layout.among(common), prefer="board")
    return run_lottery(results, rule=rule, convention=convention, seed=common["seed"], confidence=common["confidence"])
