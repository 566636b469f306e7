"""Signs that the labelled rows are not the independent, random sample that a guarantee assumes."""

import numpy as np

from suffice._base._findings import Finding
from suffice._base._format import percent, pluralize, quoted
from suffice.completeness._fingerprint import row_hashes
from suffice.completeness._labelled import LoadResult
from suffice.completeness._reference import shift_between
from suffice.stats._replicates import copies_of_each, labels_agree_within, near_copy_share
from suffice.stats._splitting import independent_rows

_MOST_COLUMNS = 32
_REPEATS_THAT_MATTER = 0.1
_LARGEST_SET_OF_REPLICATES = 50
_UNLABELLED_THAT_VOID = 0.2


def sampling_findings(loaded: LoadResult) -> list[Finding]:
    return [*replicate_findings(loaded, "name what they share with --cluster"), *_unlabelled_findings(loaded)]


def replicate_findings(loaded: LoadResult, remedy: str) -> list[Finding]:
    sign = None if loaded.rows.clusters is not None else _sign_of_replicates(loaded)
    message = f"{sign}. If they are copies or repeated measurements, the guarantee does not hold: {remedy}."
    return [Finding("repeated-rows", message, "warning")] if sign else []


def _sign_of_replicates(loaded: LoadResult) -> str | None:
    rows, rng = loaded.rows, np.random.default_rng(0)  # The warning must not go away with another --seed.
    for name, ids in loaded.ids.items():
        distinct = int(ids.max()) + 1
        names_units = len(rows) / _LARGEST_SET_OF_REPLICATES <= distinct <= (1 - _REPEATS_THAT_MATTER) * len(rows)
        if names_units and labels_agree_within(ids, rows.codes, rng):
            return (
                f"The {len(rows):,} labelled rows have only {distinct:,} values of {quoted(name)}, and those that "
                "share one tend to share their action"
            )
    counts = np.unique(row_hashes(rows.evidence) + rows.codes, return_counts=True)[1]
    if copies := copies_of_each(counts):
        return f"The labelled rows come in sets of {copies} with the same evidence and action"
    measured = [position for position, given in enumerate(rows.inputs) if given.kind == "continuous"]
    measured = measured[:: len(measured) // (_MOST_COLUMNS + 1) + 1]
    if measured and (share := near_copy_share(rows.evidence[:, measured].to_numpy(), rows.codes, rng)):
        return f"At least {percent(share)} of the labelled rows have a near copy, and tend to share its action"
    return None


def _unlabelled_findings(loaded: LoadResult) -> list[Finding]:
    """Rows of the same table that were not labelled show whether the labelled ones were drawn at random."""
    rows, unlabelled, rng = loaded.rows, loaded.unlabelled, np.random.default_rng(0)
    if unlabelled.is_empty():
        return []
    others = unlabelled[independent_rows(unlabelled.height, loaded.unlabelled_clusters, rng)]
    shift = shift_between(rows.inputs, rows.evidence[rows.independent_rows(rng)], others)
    if shift is None:
        return []
    message = (
        f"The table's {pluralize(unlabelled.height, 'unlabelled row')} do not look like the labelled ones: {shift}. "
        "So the labels are no random sample of this table, and a guarantee may not hold for the rest of it. Label a "
        "random sample, or decide the rest with `suffice campaign init --rounds 0`, which needs none."
    )
    is_large_part = unlabelled.height >= _UNLABELLED_THAT_VOID * (unlabelled.height + len(rows))
    return [shift.finding(message) if is_large_part else shift.finding(message, "unlabelled-rows-differ")]
