"""Counting decided rows in one pass, and what the counts say of the certificate's assumptions.

A tally is a frame whose `rows` add up over batches. A line is an outcome, or else slot `slot` of the counter `part`.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice.completeness._candidates import NO_EVIDENCE
from suffice.completeness._certificate import Certificate
from suffice.completeness._rules.base import ACQUIRE
from suffice.completeness._sample import cluster_draws
from suffice.stats._arrays import Integers
from suffice.stats._random import splitmix64
from suffice.tables._table import WEIGHT

SPOT_CHECK = "spot_check"
CLUSTER = "cluster"
OUTCOME = {"code": pl.Int64(), "reason": pl.String(), "next_probe": pl.String()}
KEYS = OUTCOME | {"part": pl.String(), "slot": pl.Int64()}
NO_ROWS = pl.DataFrame(schema=KEYS | {"rows": pl.Int64()})
_MOST_CLUSTERS = 20_000


def tally(certificate: Certificate, batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Batches have the evidence first, then the outcome, and perhaps weights, spot checks and clusters."""
    total, seen, sample = NO_ROWS, 0, None
    fingerprint = certificate.reference and certificate.reference.fingerprint
    for rows in batches:
        parts = [total, outcome_counts(rows)]
        if CLUSTER in rows:
            sample = _one_row_a_cluster(sample, rows, seen)
        else:
            parts.append(profile_counts(certificate, rows))
        seen += int(_weights(rows).sum())
        if fingerprint and seen <= fingerprint.most_rows:
            parts.append(fingerprint_counts(certificate, rows))
        total = summed(parts)
    return total if sample is None else summed([total, profile_counts(certificate, sample)])


def summed(tallies: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([NO_ROWS, *tallies], how="diagonal").group_by(list(KEYS)).agg(pl.col("rows").sum())


def outcome_counts(rows: pl.DataFrame) -> pl.DataFrame:
    counts = rows[list(OUTCOME)].with_columns(rows=_weights(rows)).group_by(list(OUTCOME)).agg(pl.col("rows").sum())
    return summed([counts, _counter(SPOT_CHECK, np.array([rows[SPOT_CHECK].sum()]))]) if SPOT_CHECK in rows else counts


def profile_counts(certificate: Certificate, rows: pl.DataFrame) -> pl.DataFrame:
    if certificate.reference is None:
        return NO_ROWS
    # Rows that --missing drop turns away were no part of the calibration rows either.
    weights = _weights(rows) * (rows["reason"] != NO_EVIDENCE).to_numpy()
    totals = [weights.sum(), (rows["code"] != ACQUIRE).to_numpy() @ weights]
    return _counter("profiles", np.append(totals, certificate.reference.count(certificate.inputs, rows, weights)))


def fingerprint_counts(certificate: Certificate, rows: pl.DataFrame) -> pl.DataFrame:
    reference = certificate.reference
    if reference is None or reference.fingerprint is None:
        return NO_ROWS
    return _counter("fingerprint", reference.fingerprint.count(rows[:, : len(reference.profiles)], _weights(rows)))


def _weights(rows: pl.DataFrame) -> Integers:
    return rows[WEIGHT].to_numpy() if WEIGHT in rows else np.ones(rows.height, dtype=np.int64)


def _counter(part: str, counts: Integers) -> pl.DataFrame:
    return pl.DataFrame({"slot": np.arange(len(counts)), "rows": counts.astype(np.int64)}).with_columns(
        part=pl.lit(part)
    )


def counter(counts: pl.DataFrame, part: str) -> Integers:
    return counts.filter(pl.col("part") == part).sort("slot")["rows"].to_numpy()


def _one_row_a_cluster(sample: pl.DataFrame | None, rows: pl.DataFrame, start: int) -> pl.DataFrame:
    """A random row of each cluster, as in calibration; of very many clusters, a random part."""
    rows = rows.with_columns(draw=splitmix64(np.arange(start, start + rows.height), 0))
    rows = rows.filter(pl.col("reason") != NO_EVIDENCE).with_columns(
        pl.col(CLUSTER).map_batches(partial(cluster_draws, 0), pl.Float64).fill_null(pl.col("draw"))
    )
    rows = rows if sample is None else pl.concat([sample, rows])
    return rows.sort(CLUSTER, "draw").filter(pl.col(CLUSTER).is_first_distinct()).head(_MOST_CLUSTERS)


def assumption_findings(
    certificate: Certificate, counts: pl.DataFrame, total: int, has_clusters: bool
) -> list[Finding]:
    """Whether the rows are unlike the calibration rows, or are the labelled rows themselves."""
    reference, findings = certificate.reference, []
    if reference is None or not len(profiles := counter(counts, "profiles")):
        return []
    remedy = ""
    if certificate.cluster and not has_clusters:
        # Related rows that cannot be told apart are worth as much as one row of each cluster.
        profiles = np.rint(profiles / reference.cluster_size).astype(np.int64)
        remedy = " The table lacks the certificate's clusters; with them, the test would be fairer."
    if shift := reference.shift(certificate.inputs, profiles[2:], int(profiles[0]), int(profiles[1])):
        message = (
            f"The new rows do not look like the calibration rows: {shift}. Any guarantee may not hold for them. "
            f"`suffice campaign init --rounds 0` decides such a batch from a random check of its own.{remedy}"
        )
        findings.append(shift.finding(message))
    if reference.fingerprint is not None:
        findings += reference.fingerprint.findings(counter(counts, "fingerprint"), total)
    return findings
