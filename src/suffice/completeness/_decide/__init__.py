"""The `decide` verb."""

from typing import TYPE_CHECKING, Annotated, Any, Unpack

from suffice._base._files import PathLike
from suffice._core import _option_types as option_types
from suffice._core._options import Common, Id, TableInput
from suffice._core._verb import Question, verb
from suffice.completeness._options import Engine, Master

if TYPE_CHECKING:
    from suffice.completeness._decide.result import DecideResult

_CERTIFICATE = option_types.input_file("The file that `certify` or `complete` wrote, or their result.", "CERTIFICATE")


def _as_share(value: Any) -> float:
    share = option_types.as_amount(value)
    if not 0 < share <= 1:
        raise ValueError
    return share


_SPOT_CHECK = option_types.OptionType(
    "Mark this random share of the decided rows to be measured anyway, for `monitor`.",
    "a fraction above 0 and at most 1, such as 0.05",
    _as_share,
    {"type": "number", "exclusiveMinimum": 0, "maximum": 1},
    "RATE",
)


@verb(Question.COMPLETENESS, example="suffice decide certificate.json new.csv -o decisions.csv")
def decide(
    certificate: Annotated[Any, _CERTIFICATE],
    table: TableInput,
    *,
    id: Id = None,
    spot_check: Annotated[float | None, _SPOT_CHECK] = None,
    engine: Engine = None,
    master: Master = None,
    output: Annotated[PathLike | None, option_types.output("Write the rows with their decision and reason.")] = None,
    **common: Unpack[Common],
) -> "DecideResult":
    """Apply a certificate to new candidates: decide each, or send it to be measured.

    Every row is kept, in order, with a decision and a reason. An empty decision means that the true
    action has to be acquired. It warns when the rows do not look like those behind the certificate, or
    are those very rows.

    Returns
    -------
    DecideResult
        The counts `decided` and `acquire`, whether the rows have `shifted`, and as `table` every row with its
        `decision` and `reason`.

    Examples
    --------
    >>> import suffice
    >>> import polars as pl
    >>> labelled = pl.DataFrame({"assay": ["low", "high", "mid", "mid"] * 200, "toxic": [0, 1, 0, 1] * 200})
    >>> certificate = suffice.certify(labelled, evidence="assay", action="toxic", risk=0.05)
    >>> result = suffice.decide(certificate, pl.DataFrame({"assay": ["high", "mid", "low"]}))
    >>> result.table["decision"].to_list()
    [1, None, 0]
    """
    from suffice.completeness._certificate import load_certificate
    from suffice.completeness._decide.evidence import read_for
    from suffice.completeness._decide.run import SpotChecks, decide_table
    from suffice.tables._engines.remote import open_remote
    from suffice.tables._open import open_batch

    spot_checks = None if spot_check is None else SpotChecks(spot_check, common["seed"])
    loaded = load_certificate(certificate)
    remote = open_remote(read_for(loaded, table), engine, master, id)
    if remote is None:
        batch = open_batch(read_for(loaded, table), id, [given.name for given in loaded.inputs])
        return decide_table(loaded, batch, spot_checks)

    from suffice.completeness._decide.engines import check_spark_output, decide_remotely

    if remote.query.engine == "Spark":
        remote.refuse({"--tables": common["tables"]})
        if output is not None:
            check_spark_output(output)
    return decide_remotely(loaded, remote, spot_checks)
