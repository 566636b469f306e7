"""Replicates, labels that are no random sample, reused rows and shift: seen when they are there, and only then."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import suffice
from suffice.completeness._decide import tally
from suffice.completeness._fingerprint import Fingerprint
from suffice.completeness._reference import reference_of, shift_between
from suffice.completeness._rules.base import Input
from suffice.stats._drift import levels_differ
from suffice.stats._replicates import copies_of_each, labels_agree_within, near_copy_share

LEVELS = [Input(name="site", kind="text")]
SCORE = [Input(name="score", kind="continuous")]


def codes(result):
    return {finding.code for finding in result.findings}


def labels_of(rng, points):
    return (rng.random(len(points)) < expit(3 * points[:, 0])).astype(int)


def assays(rows, seed=0):
    """An assay of 0 or 1 settles the action, and the others are a coin."""
    rng = np.random.default_rng(seed)
    assay = rng.integers(0, 4, rows)
    return pl.DataFrame(
        {"assay": assay, "lab": rng.integers(0, 3, rows), "y": np.where(assay < 2, assay, rng.integers(0, 2, rows))}
    )


def certify(table, **options):
    return suffice.certify(table, evidence="assay,lab", action="y", risk=0.05, **options)


@pytest.mark.parametrize(
    ("columns", "copies", "noise", "shuffled"),
    [(3, 3, 0.02, True), (10, 2, 0.2, True), (1, 4, 0.0, True), (3, 20, 0.01, True), (3, 3, 0.15, False)],
)
def test_noisy_replicates_are_seen(columns, copies, noise, shuffled):
    rng, seen = np.random.default_rng(0), 0
    for _ in range(5):
        points = rng.normal(size=(1200 // copies, columns))
        rows = np.repeat(np.arange(len(points)), copies)
        rows = rng.permutation(rows) if shuffled else rows
        measured = points[rows] + noise * rng.normal(size=(len(rows), columns))
        seen += near_copy_share(measured, labels_of(rng, points)[rows], rng) is not None
    assert seen >= 4


@pytest.mark.parametrize(
    "distort",
    [
        lambda x: x,
        lambda x: x[:, :1],
        lambda x: x[:, :2].round(1),
        lambda x: np.sinh(3 * x),
        lambda x: np.maximum(x, 0),
        lambda x: x[np.argsort(x[:, 0])],
    ],
    ids=["plain", "one column", "rounded", "heavy tails", "many zeros", "sorted"],
)
def test_independent_rows_are_not_taken_for_replicates(distort):
    rng = np.random.default_rng(1)
    for _ in range(8):
        points = distort(rng.normal(size=(500, 3)))
        assert near_copy_share(points, labels_of(rng, points), rng) is None
        assert near_copy_share(points, (points[:, 0] > 0.5).astype(int), rng) is None


def test_copies_of_discrete_rows_are_told_from_chance():
    rng = np.random.default_rng(2)
    tables = [counts[counts > 0] for counts in rng.poisson(rng.gamma(0.7, 20, (1000, 16)))]
    assert sum(copies_of_each(counts) is not None for counts in tables) <= 3
    assert np.mean([copies_of_each(4 * counts) == 4 for counts in tables]) > 0.97


def test_repeated_ids_matter_only_if_they_share_their_labels():
    rng, ids = np.random.default_rng(3), np.repeat(np.arange(200), 3)
    assert sum(labels_agree_within(ids, rng.integers(0, 2, 600), rng) for _ in range(300)) <= 1
    assert all(labels_agree_within(ids, (rng.random(200) < 0.2).astype(int)[ids], rng) for _ in range(50))


def test_replicates_void_a_gate_until_they_are_clusters_or_accepted():
    copies = pl.concat([assays(900).with_row_index("plate")] * 4)
    gate = {"require": "status == 'guaranteed'"}
    result = certify(copies, **gate)
    assert ("repeated-rows" in codes(result), result.gate) == (True, "inconclusive")
    assert certify(copies, accept="repeated-rows", **gate).gate == "pass"
    assert certify(copies, cluster="plate", **gate).gate == "pass"


def test_an_id_column_shows_replicates_whose_evidence_differs():
    rng = np.random.default_rng(4)
    rows = (
        assays(400).with_row_index("compound_id")[rng.integers(0, 400, 1200)].with_columns(lab=rng.integers(0, 3, 1200))
    )
    assert "'compound_id'" in next(f.message for f in certify(rows).findings if f.code == "repeated-rows")
    assert "repeated-rows" not in codes(certify(rows.with_columns(compound_id=rng.integers(0, 400, 1200))))


def test_easy_rows_labelled_more_often_are_seen():
    rng, biased, fair = np.random.default_rng(5), 0, 0
    for _ in range(80):
        rows = pl.DataFrame({"e0": rng.normal(size=2000)})
        easy = rng.random(2000) < np.where(rows["e0"].abs() > 0.7, 0.6, 0.3)
        biased += shift_between(SCORE, rows.filter(easy), rows.filter(~easy)) is not None
        fair += shift_between(SCORE, rows[:900], rows[900:]) is not None
    assert biased == 80
    assert fair <= 3


@pytest.mark.parametrize(
    ("easy", "hard", "found", "gate"),
    [
        (0.2, 0.7, {"distribution-shift"}, "inconclusive"),
        (0, 0.2, {"unlabelled-rows-differ"}, "pass"),
        (0.5, 0.5, set(), "pass"),
    ],
)
def test_certify_compares_the_unlabelled_rows(easy, hard, found, gate):
    rows = assays(4000)
    unlabelled = pl.Series(np.random.default_rng(6).random(4000) < np.where(rows["assay"] < 2, easy, hard))
    result = certify(rows.with_columns(y=pl.when(~unlabelled).then("y")), require="status == 'guaranteed'")
    assert (codes(result) & {"distribution-shift", "unlabelled-rows-differ"}, result.gate) == (found, gate)


@pytest.mark.parametrize("is_discrete", [False, True])
def test_labelled_rows_are_recognised_among_new_ones(is_discrete):
    rng = np.random.default_rng(7)

    def draw(rows):
        return pl.DataFrame(rng.poisson(0.6, (rows, 8)) * 1.0 if is_discrete else rng.normal(size=(rows, 2)))

    def warns(fingerprint, rows):
        return bool(fingerprint.findings(fingerprint.count(rows, np.ones(rows.height, dtype=int)), rows.height))

    seen = np.zeros(4)
    for _ in range(40):
        labelled = draw(1000)
        fingerprint = Fingerprint.of(labelled, labelled.clear())
        batches = labelled.reverse(), labelled[:300], pl.concat([labelled, draw(1000)]), draw(1000)
        seen += [warns(fingerprint, batch) for batch in batches]
    assert seen.tolist() == [40, 40, 40, 0]


def test_deciding_the_labelled_rows_is_no_pass(tmp_path):
    certify(assays(2000), output=tmp_path / "c.json")
    again = suffice.decide(tmp_path / "c.json", assays(2000).reverse(), require="status == 'guaranteed'")
    assert ("same-rows" in codes(again), again.gate) == (True, "inconclusive")
    assert suffice.decide(tmp_path / "c.json", assays(2000, 1), require="status == 'guaranteed'").gate == "pass"


def sites(rng, rows, chances):
    return pl.DataFrame({"e0": pl.Series(rng.choice(len(chances), rows, p=chances / chances.sum())).cast(pl.String)})


def test_shift_among_many_levels_is_seen():
    rng, even, tilted = np.random.default_rng(8), np.ones(200), np.repeat([1.5, 0.5], 100)
    assert all(shift_between(LEVELS, sites(rng, 1500, even), sites(rng, 1500, tilted)) for _ in range(25))
    for chances in (even, np.ones(100_000)):
        assert (
            sum(
                shift_between(LEVELS, sites(rng, 1500, chances), sites(rng, 700, chances)) is not None
                for _ in range(25)
            )
            <= 1
        )


def test_a_slight_shift_among_many_levels_is_under_the_floor():
    rng = np.random.default_rng(9)
    reference = reference_of(LEVELS, sites(rng, 200_000, np.ones(200)), None)
    counts = reference.count(LEVELS, sites(rng, 200_000, np.repeat([1.04, 0.96], 100)))
    assert levels_differ(counts[-512:], np.array(reference.profiles[0].buckets))[0] < 1e-4
    assert reference.shift(LEVELS, counts, 200_000) is None


@pytest.mark.parametrize(
    ("levels", "rows", "other_rows"), [(200, 1500, 1500), (200, 30, 1500), (500, 300, 300), (10, 20, 500)]
)
def test_the_test_of_many_levels_keeps_its_level(levels, rows, other_rows):
    rng, chances = np.random.default_rng(10), 1 / np.arange(1, levels + 1)
    samples = (rng.multinomial(size, chances / chances.sum(), 1500) for size in (rows, other_rows))
    assert np.mean([levels_differ(*pair)[0] < 0.01 for pair in zip(*samples, strict=True)]) <= 0.018


def families(seed, count=300):
    """Large families have other evidence than small ones, and a family's rows are alike."""
    rows = assays(count, seed).with_row_index("family")
    return rows[np.repeat(np.arange(count), np.where(rows["assay"] == 0, 30, 5))]


def test_a_clustered_certificate_compares_one_row_a_cluster(monkeypatch):
    certificate = certify(families(0, 1000), cluster="family")
    assert sum(suffice.decide(certificate, families(seed)).shifted for seed in range(1, 21)) <= 1
    monkeypatch.setattr(tally, "_MOST_CLUSTERS", 150)
    assert suffice.decide(certificate, families(1).filter(pl.col("assay") > 1)).shifted


def test_without_its_clusters_a_batch_counts_for_fewer_rows():
    def batch(seed, count):
        return assays(count, seed).with_row_index("family")[np.repeat(np.arange(count), 20)]

    certificate = certify(batch(0, 1000), cluster="family")
    assert sum(suffice.decide(certificate, batch(seed, 60).drop("family")).shifted for seed in range(1, 21)) <= 1
