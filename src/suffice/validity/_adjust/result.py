"""What `adjust` returns, and how it is put in words."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import polars as pl

from suffice._base._format import UNKNOWN, format_interval, join_names, pluralize
from suffice._core._figures import Estimated, Exact, FigurePath
from suffice._core._result import Interval, Result

Status = Literal["explained", "shrinks", "persists", "unsettled", "no-lead-shown", "not-estimable", "no-after"]
NO_AFTER = (
    "Nothing can be concluded about training on the test task: that takes each model's scores after equal "
    "fine-tuning (--after)."
)
_MEANINGS = {
    "explained": "is mostly due to training on the test task",
    "shrinks": "is partly due to training on the test task",
    "persists": "mostly survives equal fine-tuning",
    "unsettled": "may or may not be due to training on the test task",
    "no-lead-shown": "is neither shown nor ruled out",
    "not-estimable": "cannot be judged from so few families",
    "no-after": "cannot be judged without tuned scores",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Lead:
    """Theta: how far newer models lead older ones of equal compute. On a loss, too, a lead is positive."""

    status: Estimated[Status]
    models: Exact[int]
    newer: Exact[int]
    chance: Exact[float]
    before: Interval
    after: Interval | None = None
    change: Interval | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Agreement:
    """Mean Kendall tau-b between pairs of benchmarks, on the scores as recorded."""

    benchmarks: Exact[int]
    before: Interval
    after: Interval | None = None
    change: Interval | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class AdjustResult(Result):
    """The newer models' lead, and the agreement between benchmarks, before and after equal fine-tuning."""

    kind: ClassVar[str] = "adjust"
    _aggregates = ("leads",)

    models: Exact[int]
    families: Exact[int]
    has_after: Exact[bool]
    leads: Mapping[str, Lead]
    """By benchmark. Empty without compute."""
    agreement: Agreement | None

    @property
    def table(self) -> pl.DataFrame:
        """Each model's scores on each benchmark, and with compute the older models' curve at that model."""
        return self._table("scores")

    def _rests_on(self, code: str, path: FigurePath) -> bool:
        if code in ("compute-differs", "chance-doubtful"):
            doubted = [("leads", *finding.examples) for finding in self.findings if finding.code == code]
            return path[0] != "agreement" and (path[0] != "leads" or path[:2] in doubted)
        return True

    def _verdict(self) -> str:
        if not self.has_after:
            return NO_AFTER
        if self.leads:
            return _verdict_on_leads(list(self.leads.values()))
        assert self.agreement is not None
        return _verdict_on_agreement(self.agreement)

    def _next_steps(self) -> Iterator[str]:
        if not self.has_after:
            yield "Fine-tune every model on the same task data with the same budget, and give those scores as --after."
            return
        yield "To choose a model to fine-tune, rank by the tuned scores. To use one as shipped, rank by the others."
        if not self.leads:
            yield "Give --compute, --newer and --chance to measure one group's lead at equal compute."
        if any(lead.status not in ("explained", "persists") for lead in self.leads.values()):
            yield "Add models from other families, newer and older, of like compute, to narrow the intervals."


def format_estimate(figure: Interval | None) -> str:
    """To three decimals, so that leads and taus line up."""
    if figure is None or figure.value is None:
        return UNKNOWN
    if figure.low is None:
        return f"{figure.value:.3f}"
    return f"{figure.value:.3f} ({format_interval(figure.low, figure.high, '{:.3f}'.format)})"


def _verdict_on_agreement(agreement: Agreement) -> str:
    assert agreement.change is not None
    moves = f"mean Kendall tau goes from {agreement.before.value:.3f} to {format_estimate(agreement.after)}"
    if (agreement.change.low or 0) > 0:
        return f"Benchmarks agree more after equal fine-tuning, so the rankings partly reflect preparation: {moves}."
    if (agreement.change.high or 0) < 0:
        return f"Benchmarks agree less after fine-tuning: {moves}."
    return f"These models do not settle whether fine-tuning changes how well benchmarks agree: {moves}."


def _meaning(lead: Lead) -> str:
    trails = lead.status == "no-lead-shown" and (lead.before.high or 0) < 0
    return "is a deficit before fine-tuning" if trails else _MEANINGS[lead.status]


def _verdict_on_leads(leads: list[Lead]) -> str:
    if len(leads) == 1:
        moves = f"it goes from {leads[0].before.value:.3f} to {format_estimate(leads[0].after)}"
        return f"The newer models' lead at equal compute {_meaning(leads[0])}: {moves}."
    parts = [f"{words} on {pluralize(count, 'benchmark')}" for words, count in Counter(map(_meaning, leads)).items()]
    highs = [lead.after.high for lead in leads if lead.after and lead.after.high is not None]
    rest = f"; up to {max(highs):.3f} may remain" if len(highs) == len(leads) and max(highs) > 0 else ""
    return f"The newer models' lead at equal compute {join_names(parts)}{rest}."
