"""From labelled rows and a batch to a list."""

import math
from dataclasses import replace
from functools import cache, partial

import numpy as np
import polars as pl
from scipy import special

from suffice._base._findings import Finding
from suffice._base._format import format_value
from suffice.completeness._candidates import Candidates
from suffice.completeness._decide.evidence import evidence_frame
from suffice.completeness._labelled import LabelledData, LoadResult, load_labelled
from suffice.completeness._reference import reference_of
from suffice.completeness._risks import action_code
from suffice.completeness._sampling_checks import replicate_findings
from suffice.completeness._shortlist.result import ListSize, ShortlistResult
from suffice.completeness._shortlist.score import Scores, score_rows
from suffice.stats._arrays import Floats, Integers
from suffice.stats._conformal_selection import conformal_p_values, q_values, selection_order
from suffice.tables._open import reading_errors
from suffice.tables._passthrough import Passthrough
from suffice.tables._table import Table

_RATES_SHOWN = tuple(step / 20 for step in range(1, 13))
_ROUNDING = 1 + 1e-12
_LUCK = 0.2
_LABELS_TO_BLAME_THE_EVIDENCE = 100
_ASSUMPTIONS = (
    "The labelled rows and the batch are independent draws from one population: neither was picked by its score.",
    "The labels are right, and the evidence was not fitted to the labelled rows.",
    "The evidence, rate and seed were not picked by trying several.",
    "The rate is a mean over lists, in which an empty list counts as 0. Single lists often exceed it.",
    "It is the whole list's rate. A part of it, such as its top, has no promise of its own.",
)


def run_shortlist(
    candidates: Candidates, batch: Table, hit: str | float | None, fdr: float, seed: int
) -> ShortlistResult:
    loaded = load_labelled(candidates)
    rows, rng = loaded.rows, np.random.default_rng(seed)
    code = action_code(
        "1" if hit is None else str(hit), rows.actions, "--hit, which is 1 by default," if hit is None else "--hit"
    )
    is_hit = rows.codes == code
    with reading_errors(batch.name):
        batch = replace(batch, frame=batch.frame.collect(engine="in-memory").lazy())
    read = cache(partial(_evidence, batch, rows))
    scores = score_rows(rows, is_hit, lambda positions: read(positions)[0], rng)
    evidence, typing = read(scores.positions)
    ranks, ahead = selection_order(scores.nulls, scores.batch, rng)
    p_values = conformal_p_values(ahead, len(scores.nulls), int((~is_hit).sum()), len(rows))
    lowest_rates = q_values(p_values) / _ROUNDING
    selected = lowest_rates <= fdr
    added = pl.DataFrame({"selected": selected, "rank": ranks, "p_value": p_values})
    listing = batch.frame.collect(engine="in-memory").hstack(added).lazy()
    table = Passthrough("shortlist", batch, listing, {name: pl.col(name) for name in added.columns})
    broken = _assumption_findings(loaded.with_inputs(scores.positions), evidence)
    is_empty = len(selected) > 0 and not selected.any()
    return ShortlistResult(
        listed=int(selected.sum()),
        fdr=fdr,
        hit=rows.actions[code],
        guarantee=(
            f"On average over labelled samples and batches, at most {100 * fdr:.10g}% of the list are not hits. "
            f"A hit is a candidate whose {candidates.action.text} is {format_value(rows.actions[code])}."
        ),
        assumptions=_ASSUMPTIONS,
        shifted=any(finding.code == "distribution-shift" for finding in broken),
        ranked_by=scores.description,
        labelled_rows=len(rows),
        labelled_hits=int(is_hit.sum()),
        labelled_dropped=loaded.dropped,
        fdr_needed=_fdr_needed(lowest_rates) if is_empty else None,
        labels_needed=_labels_needed(scores, ahead, p_values, len(rows), fdr) if is_empty else None,
        curve=tuple(ListSize(rate, int((lowest_rates <= rate).sum())) for rate in sorted({*_RATES_SHOWN, fdr})),
        findings=tuple(
            {f.message: f for f in (*broken, *loaded.findings, *batch.findings, *typing, *table.findings)}.values()
        ),
        settings=candidates.settings,
        used=evidence.height,
        dropped_reasons=dict(batch.dropped),
        _source=batch.name,
        _tables=table,
    )


def _evidence(batch: Table, rows: LabelledData, positions: tuple[int, ...]) -> tuple[pl.DataFrame, list[Finding]]:
    rows = rows.with_inputs(positions)
    known = [
        () if given.kind == "continuous" else values.unique().sort().to_list()
        for given, values in zip(rows.inputs, rows.evidence, strict=True)
    ]
    return evidence_frame(batch, rows.inputs, known)


def _assumption_findings(loaded: LoadResult, evidence: pl.DataFrame) -> list[Finding]:
    rows = loaded.rows
    findings = replicate_findings(loaded, "keep one random row of each candidate")
    reference = reference_of(rows.inputs, rows.evidence, None, loaded)
    if shift := reference.shift(rows.inputs, reference.count(rows.inputs, evidence), evidence.height):
        message = (
            f"The batch does not look like the labelled rows: {shift}. The rate may not hold for it. Label a random "
            "sample of this batch, and list from the rest."
        )
        findings.insert(0, shift.finding(message))
    if fingerprint := reference.fingerprint:
        counts = fingerprint.count(evidence, np.ones(evidence.height, dtype=np.int64))
        findings += fingerprint.findings(counts, evidence.height)
    return findings


def _fdr_needed(lowest_rates: Floats) -> float | None:
    rate = math.ceil(100 * float(lowest_rates.min())) / 100
    return rate if rate < 1 else None


def _labels_needed(scores: Scores, ahead: Integers, p_values: Floats, labelled: int, fdr: float) -> int | None:
    """How many labels would list the best rows, if non-hits kept coming as often as so far; None if none would.

    A p-value is 1 + ahead steps, and more labels shrink only the 1.
    """
    ahead = np.sort(ahead)
    step = float(p_values.min() / (1 + ahead[0]))
    sizes = np.arange(1, len(ahead) + 1)
    room = fdr * sizes / len(ahead) - step * ahead
    best = int(room.argmax())
    # Even under a useless score, some rows lead every labelled non-hit by luck.
    by_luck = special.bdtr(ahead[best], ahead[best] + sizes[best], len(scores.nulls) / (len(scores.nulls) + len(ahead)))
    if room[best] <= 0 or (by_luck > _LUCK and labelled >= _LABELS_TO_BLAME_THE_EVIDENCE):
        return None
    needed = max(step / float(room[best]), 1.5) * labelled
    unit = 10 ** max(0, math.floor(math.log10(needed)) - 1)
    return int(math.ceil(needed / unit) * unit)
