"""The `campaign` verb."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from suffice._base._files import PathLike
from suffice._core import _option_types as option_types
from suffice._core._options import Common, Id, Names
from suffice._core._verb import Question, verb
from suffice.completeness import _options as options

if TYPE_CHECKING:
    from suffice.completeness._campaign.result import CampaignResult

_COMMAND = option_types.choice("init, submit, status or simulate.", "init", "submit", "status", "simulate")
_FILE = replace(option_types.input_file("The campaign, an SQLite file. It holds the library."), is_state=True)
_ACTION = option_types.text("For init: a column of the results, or an expression such as 'ic50 < 1'.", "ACTION")
_ROUNDS = option_types.whole("For init: the most rounds of learning. 0 goes straight to the check.")


@verb(
    Question.COMPLETENESS,
    example="suffice campaign init screen.campaign library.csv --id id --evidence 'score_*' --action hit --risk 0.01",
    main=("miss", "batch"),
)
def campaign(
    command: Annotated[Literal["init", "submit", "status", "simulate"], _COMMAND],
    file: Annotated[PathLike, _FILE],
    table: Annotated[Any, option_types.table("For init and simulate, the library. For submit, the results.")] = None,
    *,
    id: Id = None,
    evidence: Annotated[Names | None, option_types.columns("For init: what is known of every row.")] = None,
    action: Annotated[str | None, _ACTION] = None,
    risk: options.Risk = None,
    miss: options.Miss = None,
    batch: Annotated[
        int | None, option_types.whole("For init: the size of a round. Default: 2% of a large library.", 1)
    ] = None,
    rounds: Annotated[int | None, _ROUNDS] = None,
    labelled: Annotated[Any, option_types.table("For init: rows from elsewhere to learn from, however chosen.")] = None,
    expect: Annotated[str | None, option_types.text("A head that `status` once showed.", "HEAD")] = None,
    output: Annotated[PathLike | None, option_types.output("Write the library's rows to measure next.")] = None,
    **common: Unpack[Common],
) -> "CampaignResult":
    """Decide every row of a fixed library, measuring few of them.

    Says which rows to measure, learns from each round, checks itself on a random draw, and decides the rest. The
    guarantee rests on that draw alone, so shift and biased labels cannot invalidate it. The goal is --risk (by default
    0.05) or --miss. `simulate` plays a whole campaign on a library whose results are known.

    Returns
    -------
    CampaignResult
        `status`, the counts `measured` and `decided`, and the `guarantee`. `to_measure` has the rows to measure next,
        and `table` the library with `decision` and `reason`.

    Examples
    --------
    >>> import suffice
    >>> import polars as pl
    >>> truth = pl.DataFrame({"id": range(2000), "score": range(2000)}).with_columns(hit=pl.col("score") >= 1500)
    >>> state = suffice.campaign("init", "a.campaign", truth.drop("hit"), id="id", evidence="score", action="hit")
    >>> while state.status in ("learning", "checking"):
    ...     state = suffice.campaign("submit", "a.campaign", truth.join(state.to_measure, on="id", how="semi"))
    >>> state.status, state.decided > 1000
    ('certified', True)
    """
    from suffice.completeness._campaign.inputs import CampaignOptions
    from suffice.completeness._campaign.run import run_campaign

    given = CampaignOptions(
        id=id,
        evidence=evidence,
        action=action,
        risk=risk,
        miss=miss,
        batch=batch,
        rounds=rounds,
        labelled=labelled,
        expect=expect,
        seed=common["seed"],
        confidence=common["confidence"],
    )
    return run_campaign(command, file, table, given)
