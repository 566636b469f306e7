"""How the columns of another domain differ from those of the clean table."""

from dataclasses import replace

import numpy as np

from suffice._base._findings import Finding
from suffice._base._format import join_names, quoted
from suffice.robustness._sample import Sample, Texts, recoded


def _unlike(other: Sample, clean: Sample) -> list[str]:
    """The columns that are absent, or text in one table and numbers in the other."""
    return [
        name
        for name, cells in clean.columns.items()
        if name not in other.columns or isinstance(cells, Texts) != isinstance(other.columns[name], Texts)
    ]


def aligned(other: Sample, clean: Sample) -> Sample | None:
    """`other` with the clean table's codes for categories, or None if the two cannot be compared."""
    if _unlike(other, clean) or np.shape(other.images)[1:] != np.shape(clean.images)[1:]:
        return None
    columns = {name: other.columns[name] for name in clean.columns}
    for name, cells in columns.items():
        if isinstance(cells, Texts) and isinstance(own := clean.columns[name], Texts):
            columns[name] = recoded(cells, own.labels)
    return replace(other, columns=columns, features=clean.features, changed=frozenset(columns))


def schema_findings(domain: str, other: Sample, clean: Sample) -> list[Finding]:
    unlike = _unlike(other, clean)
    shared = [name for name in clean.columns if name not in unlike]
    unseen = {name: new for name in shared if (new := _unseen(other, clean, name))}
    differences = {
        "another type or no column for": unlike,
        "unseen categories in": list(unseen),
        "empty cells, which the table has not, in": [
            name for name in shared if other.empty(name).any() and not clean.empty(name).any()
        ],
    }
    parts = [f"{what} {join_names([quoted(name) for name in names])}" for what, names in differences.items() if names]
    examples = tuple(f"{name.strip()}: {quoted(labels[0])}" for name, labels in unseen.items())[:5]
    message = f"The domain {quoted(domain)} has {'; '.join(parts)}."
    return [Finding("domain-schema", message, "warning", examples=examples)] if parts else []


def _unseen(other: Sample, clean: Sample, name: str) -> list[object]:
    theirs, ours = other.columns[name], clean.columns[name]
    if not isinstance(theirs, Texts) or not isinstance(ours, Texts):
        return []
    theirs = recoded(theirs, ours.labels)
    return [theirs.labels[code] for code in np.setdiff1d(theirs.codes, ours.codes) if code >= 0]
