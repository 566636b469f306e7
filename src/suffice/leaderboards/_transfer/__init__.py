"""The `transfer` verb."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from suffice._base._errors import InputError
from suffice._core import _option_types as option_types
from suffice._core._options import Id, Names
from suffice._core._result_options import ResultsInput, WithResults
from suffice._core._verb import Question, verb

if TYPE_CHECKING:
    from suffice.leaderboards._transfer.result import TransferResult


def _score(help: str, metavar: str = "SCORE") -> option_types.OptionType:
    """Text stays text, since what 85% means depends on the table's units."""

    def convert(value: Any) -> Any:
        return value if isinstance(value, str) and value else option_types.real("").convert(value)

    return option_types.OptionType(help, "a finite number or text", convert, {"type": ["number", "string"]}, metavar)


@verb(
    Question.LEADERBOARDS,
    example="suffice transfer scores.csv --benchmark public --deployment ours --predict 0.85",
    main=("goal", "by", "mix"),
)
def transfer(
    table: ResultsInput,
    *,
    benchmark: Annotated[Names | None, option_types.columns("The column of each model's benchmark score.")] = None,
    deployment: Annotated[
        Names | None, option_types.columns("The column of its score on your data, where known.")
    ] = None,
    predict: Annotated[
        float | str | None, _score("A model's name, or a new model's benchmark score.", "MODEL|SCORE")
    ] = None,
    goal: Annotated[float | str | None, _score("The score that the model must reach on your data.")] = None,
    margin: Annotated[float | str | None, _score("How closely you need to know the score. Default: 2 points.")] = None,
    id: Id = None,
    family: Annotated[
        Names | None, option_types.columns("The column that groups related models, left out together.")
    ] = None,
    family_pattern: Annotated[
        str | None,
        option_types.text("A regular expression for the part of a model's name that is its family.", "PATTERN"),
    ] = None,
    line: Annotated[
        str | None, option_types.choice("The scale of the fit. Default: probit for shares.", "probit", "linear")
    ] = None,
    by: Annotated[
        Names | None, option_types.columns("To reweight items: the column with each item's kind of case.")
    ] = None,
    mix: Annotated[
        Mapping[Any, float] | str | None,
        option_types.named_numbers(
            "The share of each kind among your cases.", example="easy=0.2,hard=0.8", metavar="KIND=SHARE"
        ),
    ] = None,
    cases: Annotated[Any, option_types.table("A sample of your own cases, without labels, in place of --mix.")] = None,
    covariates: Annotated[
        Names | None, option_types.columns("With --cases: the columns to match on, in place of --by.")
    ] = None,
    **common: Unpack[WithResults],
) -> "TransferResult":
    """Estimate what a model will score on your data, and whether the ordering of models carries over.

    With --benchmark and --deployment, a line is fitted through the models that have both scores. With --mix or
    --cases, results on each item are reweighted to your own cases. Both end with the labels that would settle it.

    Returns
    -------
    TransferResult
        `mean_drop`, `slope` and `kendall_tau` across models; the `prediction` with its interval; the `coverage` of
        such intervals on models left out; `meets_goal`; and `labels_needed`.

    Examples
    --------
    >>> import suffice
    >>> import polars as pl
    >>> scores = pl.DataFrame({"public": [0.6, 0.7, 0.75, 0.8, 0.9], "ours": [0.5, 0.62, 0.64, 0.71, 0.83]})
    >>> result = suffice.transfer(scores, benchmark="public", deployment="ours", predict=0.85)
    >>> round(result.mean_drop, 2), round(result.prediction.value, 2)
    (0.09, 0.77)
    """
    from suffice.leaderboards._transfer.sample_size import TransferOptions
    from suffice.tables._results.options import Layout

    options = TransferOptions(
        predict=predict, goal=goal, margin=margin, confidence=common["confidence"], seed=common["seed"]
    )
    of_line = {
        "benchmark": benchmark,
        "deployment": deployment,
        "family": family,
        "family-pattern": family_pattern,
        "line": line,
    }
    if mix is None and cases is None and by is None and covariates is None:
        from suffice.leaderboards._transfer.across_models import across_models
        from suffice.leaderboards._transfer.pairs import TransferColumns, read_pairs

        if benchmark is None or deployment is None:
            raise InputError(
                "Give --benchmark and --deployment, the two columns of scores; or, to reweight results on each item, "
                "--mix or --cases."
            )
        columns = TransferColumns(
            benchmark=benchmark, deployment=deployment, id=id, family=family, family_pattern=family_pattern
        )
        return across_models(read_pairs(table, columns, Layout.among(common), line), options)
    for name in filter(of_line.get, of_line):
        raise InputError(
            f"--{name} belongs to the line through models, and --mix or --cases to reweighting. Use one way."
        )
    from suffice.leaderboards._transfer.mixes import read_mix
    from suffice.leaderboards._transfer.reweighted import reweighted

    layout = Layout.among(common, item=common.get("item") or id)
    weighted = read_mix(table, layout, by=by, mix=mix, cases=cases, covariates=covariates, seed=options.seed)
    return reweighted(weighted, options)
