"""The guarantees that a user asks for, and their wording."""

from collections.abc import Mapping, Sequence
from typing import Any

from suffice._base._errors import InputError
from suffice._base._format import format_value, join_names, quoted
from suffice.stats._risk_control import RiskTargets
from suffice.tables._columns import TRUTH_WORDS


def limits_of(
    actions: Sequence[Any],
    risk: float | None,
    false_rate: float | None,
    miss: Mapping[str, float] | None,
    confidence: float,
) -> RiskTargets:
    by_code = {action_code(value, actions, "--miss"): rate for value, rate in (miss or {}).items()}
    if len(by_code) < len(miss or {}):
        raise InputError("--miss names the same action twice. Give one rate for each.")
    return RiskTargets(risk, false_rate, by_code, confidence)


def action_code(written: str, actions: Sequence[Any], option: str) -> int:
    """The position of the action that the user means: as written, or in another spelling of it."""
    for form in (format_value, _spelled_plainly):
        if len(found := [code for code, action in enumerate(actions) if form(action) == form(written)]) == 1:
            return found[0]
    known = join_names([quoted(format_value(action)) for action in actions], 12)
    raise InputError(f"{option} names the action {quoted(written)}, which no usable row has. The actions are {known}.")


def _spelled_plainly(value: Any) -> Any:
    text = str(value).strip().lower()
    try:
        return float(TRUTH_WORDS.get(text, text))
    except ValueError:
        return text


def _exactly(rate: float) -> str:
    """A limit is never rounded, which could promise more than was tested."""
    return f"{100 * rate:.10f}".rstrip("0").rstrip(".") + "%"


def guarantee_text(limits: RiskTargets, action: str, actions: Sequence[Any]) -> str:
    """The guarantees as a clause, starting in lower case."""
    likely = [] if limits.risk is None else [f"at most {_exactly(limits.risk)} of the decisions are wrong"]
    likely += [
        f"at most {_exactly(rate)} of the candidates whose {action} is {format_value(actions[code])} get a wrong decision"
        for code, rate in limits.miss.items()
    ]
    parts = [f"with {_exactly(limits.confidence)} confidence, {join_names(likely, len(likely))}"] if likely else []
    if limits.false_rate is not None:
        parts.append(
            f"on average over calibration sets, at most {_exactly(limits.false_rate)} of all candidates get a wrong "
            "decision"
        )
    return "; ".join(parts)


def assumptions(limits: RiskTargets, cluster: Sequence[str], drops_incomplete: bool) -> tuple[str, ...]:
    if cluster:
        sampling = (
            f"Clusters ({join_names(cluster)}) are independent and drawn from one population. The guarantee covers a "
            "random row of a new cluster, so every cluster counts equally, whatever its size."
        )
    else:
        sampling = (
            "The labelled rows and the new ones are independent draws from one population. Related rows, such as "
            "one patient's or one scaffold's, need --cluster."
        )
    stated = [
        sampling,
        "The labels are right, and evidence is measured for new candidates as it was for the labelled ones.",
        "The evidence, limits and seed were not picked by trying several on these labels, nor labels added until a "
        "try passed.",
        "The rates are those of the whole population, not of each candidate, subgroup or batch.",
    ]
    if limits.false_rate is not None:
        stated.append(
            "The bound on all candidates is a mean over calibration sets: this one certificate may exceed it."
        )
    if drops_incomplete:
        stated.append("Rows with incomplete evidence are outside the population, and are sent to acquisition.")
    return tuple(stated)
