"""Whether the rows dropped for incomplete evidence are like the ones that were kept."""

from collections.abc import Mapping
from typing import Any

from suffice._base._findings import Finding
from suffice._base._format import format_value, percent
from suffice.completeness._action import Action

_LEVEL = 0.01
_RATIO_THAT_MATTERS = 1.1


def dropped_rows_differ(action: Action, kept: Mapping[Any, int], dropped: Mapping[Any, int]) -> list[Finding]:
    """Fisher's exact test on each action's share, with a Bonferroni correction."""
    if not dropped:
        return []
    from suffice.stats._drift import share_p_values

    kept_rows, dropped_rows = sum(kept.values()), sum(dropped.values())
    values = list({**kept, **dropped})
    differences = []
    for value in values:
        lost, stayed = dropped.get(value, 0), kept.get(value, 0)
        rates = lost / dropped_rows, stayed / kept_rows
        matters = max(rates) > _RATIO_THAT_MATTERS * min(rates)
        if matters and share_p_values(lost, dropped_rows, stayed, kept_rows) < _LEVEL / (len(values) - 1):
            differences.append((abs(rates[0] - rates[1]) / sum(rates), value, *rates))
    if not differences:
        return []
    _, value, dropped_rate, kept_rate = max(differences, key=lambda difference: difference[0])
    message = (
        f"The {dropped_rows:,} rows dropped for incomplete evidence differ from the rest: {action.text} is "
        f"{format_value(action.label(value))} in {percent(dropped_rate)} of them, but in {percent(kept_rate)} of the rows "
        "kept. The result does not speak for them; --missing keep includes them."
    )
    details = {"action": action.label(value), "dropped_rate": dropped_rate, "kept_rate": kept_rate}
    return [Finding("dropped-rows-differ", message, "warning", details)]
