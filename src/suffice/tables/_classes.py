"""Classes that the user may not mean as such. It needs no NumPy, which an exact audit does without."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from suffice._base._findings import Finding
from suffice.tables._columns import PLACEHOLDERS_AMONG_NUMBERS, Column

_SET_SEPARATOR = re.compile(r"[#|;,+/&]")


def class_findings(truth: Column, predictions: Sequence[Column] = ()) -> list[Finding]:
    findings = []
    if empty := [level for level in truth.levels if level in PLACEHOLDERS_AMONG_NUMBERS]:
        message = f"{empty[0]!r} counts as a class in {truth.name!r}. If it means that none is known, give it to --na."
        # Programs write None for a gap, but 'none' is a class of many coding schemes.
        findings.append(Finding("placeholder-class", message, "info" if empty == ["none"] else "warning"))
    return findings + label_set_findings(level for column in (truth, *predictions) for level in column.levels)


def label_set_findings(labels: Iterable[str]) -> list[Finding]:
    """A warning for labels that list the same parts in another order."""
    spellings = defaultdict(list)
    for label in dict.fromkeys(labels):
        parts = [part.strip(" '\"") for part in _SET_SEPARATOR.split(label.strip("[](){}"))]
        if len(parts) > 1:
            spellings[frozenset(parts)].append(label)
    alike = [" and ".join(found[:2]) for found in spellings.values() if len(found) > 1]
    message = (
        "Some labels list the same parts in another order, and count as disagreement. If they are sets of labels, "
        "sort the parts in each cell."
    )
    return [Finding("label-sets", message, "warning", {"sets": len(alike)}, tuple(alike[:3]))] if alike else []
