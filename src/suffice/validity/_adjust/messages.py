"""The verdict of `adjust`."""

from collections import Counter
from collections.abc import Mapping

from suffice._base._format import join_names, pluralize
from suffice.validity._adjust.result import Agreement, Figure, Lead

NO_AFTER = (
    "Nothing can be concluded about training on the test task: that takes each model's scores after equal "
    "fine-tuning (--after)."
)
MEANINGS = {
    "explained": "is mostly due to training on the test task",
    "shrinks": "is partly due to training on the test task",
    "persists": "mostly survives equal fine-tuning",
    "unsettled": "may or may not be due to training on the test task",
    "no-lead-shown": "is neither shown nor ruled out",
    "not-estimable": "cannot be judged from so few families",
    "no-after": "cannot be judged without tuned scores",
}


def written(figure: Figure | None) -> str:
    if figure is None or figure.value is None:
        return "n/a"
    return f"{figure.value:.3f}" + ("" if figure.low is None else f" ({figure.low:.3f} to {figure.high:.3f})")


def meaning(lead: Lead) -> str:
    trails = lead.status == "no-lead-shown" and (lead.before.high or 0) < 0
    return "is a deficit before fine-tuning" if trails else MEANINGS[lead.status]


def verdict(leads: Mapping[str, Lead], agreement: Agreement | None, has_after: bool) -> str:
    if not has_after:
        return NO_AFTER
    if leads:
        return _of_leads(list(leads.values()))
    assert agreement is not None
    assert agreement.change is not None
    moves = f"mean Kendall tau goes from {agreement.before.value:.3f} to {written(agreement.after)}"
    if (agreement.change.low or 0) > 0:
        return f"Benchmarks agree more after equal fine-tuning, so the rankings partly reflect preparation: {moves}."
    if (agreement.change.high or 0) < 0:
        return f"Benchmarks agree less after fine-tuning: {moves}."
    return f"These models do not settle whether fine-tuning changes how well benchmarks agree: {moves}."


def _of_leads(leads: list[Lead]) -> str:
    if len(leads) == 1:
        moves = f"it goes from {leads[0].before.value:.3f} to {written(leads[0].after)}"
        return f"The newer models' lead at equal compute {meaning(leads[0])}: {moves}."
    parts = [f"{words} on {pluralize(count, 'benchmark')}" for words, count in Counter(map(meaning, leads)).items()]
    highs = [lead.after.high for lead in leads if lead.after and lead.after.high is not None]
    rest = f"; up to {max(highs):.3f} may remain" if len(highs) == len(leads) and max(highs) > 0 else ""
    return f"The newer models' lead at equal compute {join_names(parts)}{rest}."
