"""The `rank` verb."""

from typing import TYPE_CHECKING, Annotated, Unpack

from suffice._core import _option_types as option_types
from suffice._core._options import Names
from suffice._core._result_options import Average, Battle, Missing, ResultsInput, Ties, TrainingRun, WithResults
from suffice._core._verb import Question, verb

if TYPE_CHECKING:
    from suffice.leaderboards._rank.result import RankResult


@verb(
    Question.LEADERBOARDS,
    example="suffice rank results.csv --model submission --item instance_id --score resolved",
    main=("models", "truth", "metric", "cluster", "average", "cost", "margin"),
)
def rank(
    table: ResultsInput,
    *,
    missing: Missing = "keep",
    choices: Annotated[
        Names | None,
        option_types.columns(
            "Repeat a comparison for each value of these: columns such as prompt, or metric, filter, split."
        ),
    ] = None,
    compare: Annotated[
        Names | None, option_types.texts("For --choices: two models. Default: the top two.", "MODELS")
    ] = None,
    battle: Battle = None,
    ties: Ties = "outcome",
    average: Average = None,
    training_run: TrainingRun = None,
    cost: Annotated[
        Names | None, option_types.columns("A column of costs, to find the cheapest model within --margin of the best.")
    ] = None,
    margin: Annotated[
        float | None, option_types.real("For --cost: how far behind the best is good enough. Default for shares: 0.01.")
    ] = None,
    **common: Unpack[WithResults],
) -> "RankResult":
    """Rank models, and say which ranks and gaps the test set can really show.

    It reads scores for each item, predictions with labels, scores for each task, published totals, battles, or a
    harness's logs. Rank intervals hold for all models at once, and the winner's score is corrected for its selection.

    Returns
    -------
    RankResult
        `models` from best to worst, each with its score, interval and plausible ranks; `pairs`, with each gap and its
        adjusted p-value; `could_be_first`; and `winner`, with the best score corrected for selection.

    Examples
    --------
    >>> import suffice
    >>> result = suffice.rank({"new": [1] * 80 + [0] * 20, "old": [1] * 60 + [0] * 40})
    >>> result.winner.model, result.winner.score, result.could_be_first
    ('new', 0.8, 1)
    """
    from suffice.leaderboards._rank.run import RankOptions, run_rank
    from suffice.tables._results.options import Layout

    options = RankOptions(
        drop_failed=missing == "drop",
        halve_ties=ties == "half",
        choices=choices,
        compare=compare,
        cost=cost,
        margin=margin,
        require=common.get("require"),
        confidence=common["confidence"],
        seed=common["seed"],
    )
    layout = Layout.among(common, battle=battle, average=average, run=training_run, drop_failed=options.drop_failed)
    return run_rank(table, layout, options)
