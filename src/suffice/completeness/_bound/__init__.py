"""The `bound` verb."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from suffice._base._files import PathLike
from suffice._core import _option_types as option_types
from suffice._core._options import Common, Id, Names
from suffice._core._verb import Question, verb
from suffice.completeness._bound.options import BoundOptions, prices_kind, quantity

if TYPE_CHECKING:
    from suffice.completeness._bound.result import BoundResult


@verb(
    Question.COMPLETENESS,
    example="suffice bound cells.csv --measured lab.csv --deployment field.csv --radius 0.2 --threshold 1",
    main=("error", "pool"),
)
def bound(
    table: Annotated[
        Any, option_types.table("The candidates, one a row. Without it, only the probes are compared.")
    ] = None,
    *,
    threshold: Annotated[Any, quantity("The action changes where a response crosses this.")] = None,
    measured: Annotated[
        Any,
        option_types.table(
            "The probes measured so far: a row each, named in `probe`, and a column for each coordinate."
        ),
    ] = None,
    deployment: Annotated[
        Any, option_types.table("The probes whose responses matter, laid out like --measured.")
    ] = None,
    radius: Annotated[Any, quantity("The greatest length of the part of a candidate that no probe measures.")] = None,
    readings: Annotated[
        Any, quantity("What the measured probes read. By default, the columns named like them.", "COLUMN")
    ] = None,
    estimate: Annotated[
        Any, quantity("In place of readings: the response of each candidate's measured part.", "COLUMN")
    ] = None,
    error: Annotated[Any, quantity("The most by which a reading, or else the estimate, is off. Default: 0.")] = None,
    curvature: Annotated[
        Any, quantity("For a nonlinear response, whose probe is its gradient: a bound on its second derivative.")
    ] = None,
    gradient: Annotated[
        Any, quantity("In place of --deployment: each candidate's own gradient, such as 'slope_*'.", "COLUMN")
    ] = None,
    pool: Annotated[
        Any, option_types.table("Probes that could be added, laid out like --measured, perhaps with a `price` column.")
    ] = None,
    prices: Annotated[
        Mapping[str, float] | Sequence[float] | str | None, prices_kind("The pool's prices. Default: 1 each.")
    ] = None,
    budget: Annotated[float | None, option_types.amount("The most to spend on probes from the pool.")] = None,
    response: Annotated[
        Names | None,
        option_types.texts("In place of probes: a formula, linear in the unknowns, such as 'b + 0.9*h'.", "EXPRESSION"),
    ] = None,
    unknown: Annotated[
        Names | None, option_types.texts("The names in --response that are not measured.", "NAMES")
    ] = None,
    constraint: Annotated[
        Names | None,
        option_types.texts(
            "What is known of the unknowns, such as 'abs(h - centre) <= 0.12'. Repeatable.", "EXPRESSION"
        ),
    ] = None,
    truth: Annotated[Any, quantity("True responses, where known, to test the assumptions on.", "COLUMN")] = None,
    id: Id = None,
    output: Annotated[
        PathLike | None, option_types.output("Write each candidate's status and interval as a table.")
    ] = None,
    **common: Unpack[Common],
) -> "BoundResult":
    """Certify candidates without labels, from declared assumptions about what was not measured.

    Each response gets an interval, and a candidate is certified if none of its intervals reaches the
    threshold. Declare the assumptions in one of two ways. With probes, which are vectors: --measured,
    --deployment and --radius; --pool then says what to measure next. Or with formulas: --response,
    --unknown and --constraint. A VALUE is a number or a column. Where it differs between probes, write
    'a=0.1,b=0.2', or 'error_*' with * for the probe's name. In Python, NumPy arrays can stand for either.

    Returns
    -------
    BoundResult
        `certified_fraction` holds if the `assumptions` do. `table` has each candidate's status and intervals,
        `residual_size` says how much of a deployment probe is unmeasured, and `plan` what to measure next.

    Examples
    --------
    >>> import suffice
    >>> cells = {"base": [2.0, 1.1, 0.2]}
    >>> result = suffice.bound(cells, response="base + h", unknown="h", constraint="abs(h) <= 0.5", threshold=1)
    >>> result.table["side"].to_list()
    ['above', None, 'below']
    """
    from suffice.completeness._bound.run import run_bound

    options = BoundOptions(
        table=table,
        id=id,
        threshold=threshold,
        truth=truth,
        measured=measured,
        deployment=deployment,
        radius=radius,
        readings=readings,
        estimate=estimate,
        error=error,
        curvature=curvature,
        gradient=gradient,
        pool=pool,
        prices=prices,
        budget=budget,
        response=response,
        unknown=unknown,
        constraint=constraint,
    )
    return run_bound(options)
