"""The limits that a user asks for, as options and in a certificate, and the guarantee in words."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Self

from pydantic import Field

from suffice._base._errors import InputError
from suffice._base._format import exact_percent, format_value, join_names, quoted
from suffice.completeness._rules.base import Extensible
from suffice.stats._risks import RISKS, Risk, RiskTargets
from suffice.tables._labels import label_key

DEFAULT_RISK = 0.05
_Rate = Annotated[float, Field(gt=0, lt=1)]


class AskedLimits(Extensible):
    """A field for each of `RISKS`, with actions as they are written. They hold only if the status is 'guaranteed'."""

    risk: _Rate | None = None
    false_rate: _Rate | None = None
    miss: dict[str, _Rate] = Field(default_factory=dict)
    precision: dict[str, _Rate] = Field(default_factory=dict)
    confidence: _Rate = 0.95

    _since_format_2 = ("precision",)

    def __bool__(self) -> bool:
        return any(getattr(self, name) for name in RISKS)

    @classmethod
    def given(cls, **options: Any) -> Self:
        """From a verb's options, where None means that no limit was given."""
        return cls(**{name: value for name, value in options.items() if value is not None})

    @classmethod
    def of(cls, targets: RiskTargets, actions: Sequence[Any]) -> Self:
        limits: dict[str, Any] = {}
        for risk in targets.risks:
            if risk.action is None:
                limits[risk.name] = risk.limit
            else:
                limits.setdefault(risk.name, {})[format_value(actions[risk.action])] = risk.as_asked(risk.limit)
        return cls(**limits, confidence=targets.confidence)

    def resolve(self, actions: Sequence[Any], source: str | None = None) -> RiskTargets:
        """The risks, with actions as positions in `actions`. Errors blame `source`, or else the option."""
        risks: list[Risk] = []
        for name, kind in RISKS.items():
            asked, option = getattr(self, name), source or "--" + name.replace("_", "-")
            if kind.per_action:
                by_code = {action_code(value, actions, option): rate for value, rate in asked.items()}
                if len(by_code) < len(asked):
                    raise InputError(f"{option} names the same action twice. Give one rate for each.")
                risks += [kind(kind.as_asked(rate), code) for code, rate in by_code.items()]
            elif asked is not None:
                risks.append(kind(asked))
        return RiskTargets(tuple(risks), self.confidence)


def action_code(written: str, actions: Sequence[Any], option: str) -> int:
    """The position of the action that the user means: as written, or in another spelling of it."""
    for form in (format_value, partial(label_key, fold_case=True)):
        if len(found := [code for code, action in enumerate(actions) if form(action) == form(written)]) == 1:
            return found[0]
    known = join_names([quoted(format_value(action)) for action in actions], 12)
    raise InputError(f"{option} names the action {quoted(written)}, which no usable row has. The actions are {known}.")


def guarantee_text(limits: RiskTargets, action: str, actions: Sequence[Any], by: str | None = None) -> str:
    """The guarantees as a clause, starting in lower case."""

    def clause(risk: Risk) -> str:
        value = "" if risk.action is None else format_value(actions[risk.action])
        population = risk.population.format(action=action, value=value)
        return f"at most {exact_percent(risk.limit)} of {population} {risk.failure}"

    likely = [clause(risk) for risk in limits.risks if risk.test == "binomial"]
    parts = [f"with {exact_percent(limits.confidence)} confidence, {join_names(likely, len(likely))}"] if likely else []
    parts += [f"on average over calibration sets, {clause(risk)}" for risk in limits.risks if risk.test == "mean"]
    return "; ".join(part + (f", in each group by {by}" if by else "") for part in parts)


def assumptions(
    limits: RiskTargets, cluster: Sequence[str], drops_incomplete: bool, by: str | None = None
) -> tuple[str, ...]:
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
        f"The rates are those of each group by {by}, not of each candidate, other subgroup or batch."
        if by
        else "The rates are those of the whole population, not of each candidate, subgroup or batch.",
    ]
    if any(risk.test == "mean" for risk in limits.risks):
        stated.append(
            "The bound on all candidates is a mean over calibration sets: this one certificate may exceed it."
        )
    if drops_incomplete:
        stated.append("Rows with incomplete evidence are outside the population, and are sent to acquisition.")
    return tuple(stated)
