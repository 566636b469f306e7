"""The `monitor` verb."""

from typing import TYPE_CHECKING, Annotated, Any, Unpack

from suffice._core import _option_types as option_types
from suffice._core._options import Common, Id
from suffice._core._verb import Question, verb

if TYPE_CHECKING:
    from suffice.completeness._monitor.result import MonitorResult

_CERTIFICATE = option_types.input_file("The file that `certify` or `complete` wrote, or their result.", "CERTIFICATE")
_OUTCOMES = option_types.table("The evidence and measured action of every row so far, in order of arrival.")
_ACTION = option_types.text("The measured action, if it is not the certificate's column or expression.", "ACTION")
_SAMPLE = option_types.choice(
    "What the measured rows are a random sample of. Only `all` can test --miss and --false-rate.", "decided", "all"
)
_FALSE_ALARMS = option_types.fraction(
    "Add a test whose power does not fade over a long life, with at most this many false alarms per 10,000 checks."
)


@verb(Question.COMPLETENESS, example="suffice monitor certificate.json outcomes.csv")
def monitor(
    certificate: Annotated[Any, _CERTIFICATE],
    outcomes: Annotated[Any, _OUTCOMES],
    *,
    action: Annotated[str | None, _ACTION] = None,
    sample: Annotated[str, _SAMPLE] = "decided",
    false_alarms: Annotated[float | None, _FALSE_ALARMS] = None,
    id: Id = None,
    **common: Unpack[Common],
) -> "MonitorResult":
    """Test a certificate in service against measured outcomes, as often as you like.

    The gate is `fail` once a limit is refuted or --false-alarms raises an alarm, and until then `inconclusive`:
    outcomes never prove that a guarantee still holds. Give the whole history each time, with new outcomes at
    the end.

    Returns
    -------
    MonitorResult
        Whether the guarantee is `refuted`, and `refuted_at` which row; `checks` has each limit's rate and standing.

    Examples
    --------
    >>> import suffice
    >>> import polars as pl
    >>> labelled = pl.DataFrame({"assay": ["low", "high", "mid", "mid"] * 200, "toxic": [0, 1, 0, 1] * 200})
    >>> certificate = suffice.certify(labelled, evidence="assay", action="toxic", risk=0.05)
    >>> outcomes = pl.DataFrame({"assay": ["low"] * 40, "toxic": [0, 1] * 20})
    >>> result = suffice.monitor(certificate, outcomes)
    >>> result.refuted, result.risk
    (True, 0.5)
    """
    from suffice.completeness._certificate import load_certificate
    from suffice.completeness._monitor.outcomes import read_outcomes
    from suffice.completeness._monitor.run import run_monitor

    loaded = load_certificate(certificate)
    history = read_outcomes(loaded, outcomes, id=id, action=action, of_all_rows=sample == "all")
    return run_monitor(loaded, history, common["confidence"], false_alarms)
