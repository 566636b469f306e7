from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, stats

from suffice.robustness._drift import Drift, DriftCheck
from suffice.robustness._sample import Sample, Texts
from suffice.stats._drift import log_share_p_values

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
IDS = tuple(map(str, range(5000)))


def sample_of(rows, **columns):
    return Sample({}, columns, tuple(columns), np.zeros(rows), 0, np.arange(rows))


def drawn(rng, rows):
    columns = {f"x{at}": rng.normal(size=rows) for at in range(7)}
    return sample_of(
        rows,
        **columns,
        skewed=rng.lognormal(size=rows) * (rng.random(rows) < 0.2),
        count=rng.poisson(2, rows).astype(float),
        gaps=np.where(rng.random(rows) < 0.3, np.nan, rng.random(rows)),
        colour=Texts(rng.integers(-1, 3, rows), ("red", "green", "blue")),
        id=Texts(rng.integers(5000, size=rows), IDS),
    )


def test_tails_against_scipy():
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 2000, (2, 500))
    hits = rng.binomial(sizes, np.clip(rng.random(500) + rng.normal(0, 0.03, (2, 500)), 0, 1))
    law = stats.hypergeom(sizes.sum(axis=0), hits.sum(axis=0), sizes[0])
    exact = np.minimum(1, 2 * np.minimum(law.cdf(hits[0]), law.sf(hits[0] - 1)))
    ours = np.exp(log_share_p_values(hits[0], sizes[0], hits[1], sizes[1]))
    assert (ours >= exact * (1 - 1e-6)).all()
    assert ours[exact < 0.01] == pytest.approx(exact[exact < 0.01], rel=0.02)


@pytest.mark.parametrize(("reference", "batch"), [(100, 100), (1000, 100), (1000, 5), (20, 500)])
def test_false_alarms(reference, batch):
    rng = np.random.default_rng(1)
    alarms = [DriftCheck.fit(drawn(rng, reference)).check(drawn(rng, batch)).noticed() for _ in range(250)]
    assert np.mean(alarms) <= 0.05


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("x0", lambda x: np.where(np.arange(100) < 50, np.nan, x)),
        ("x1", lambda x: x + 1),
        ("x2", lambda x: x * 4),
        ("x3", lambda x: np.where(np.arange(100) < 20, np.inf, x)),
        ("colour", lambda x: Texts(np.where(np.arange(100) < 30, 3, x.codes), (*x.labels, "pink"))),
        ("colour", lambda x: Texts(np.where(np.arange(100) < 40, np.arange(100) + 3, x.codes), (*x.labels, *IDS))),
    ],
)
def test_a_change_is_noticed_and_named(name, change):
    rng = np.random.default_rng(2)
    check, batch = DriftCheck.fit(drawn(rng, 100)), drawn(rng, 100)
    drift = check.check(replace(batch, columns={**batch.columns, name: change(batch.columns[name])}))
    assert (drift.noticed(), drift.column) == (True, name)


def test_only_kept_rows_count():
    sample = drawn(np.random.default_rng(3), 500)
    check = DriftCheck.fit(sample)
    assert check.check(sample) == check.check(sample.keeping(np.zeros(500, bool))) == Drift(1.0, None)
    assert check.check(sample.keeping(sample.numbers("x4") > 0)).column == "x4"


def test_labels_are_matched_by_name():
    codes = (np.arange(200) < 20).astype(int)
    check = DriftCheck.fit(sample_of(200, t=Texts(codes, ("a", "b"))))
    assert not check.check(sample_of(200, t=Texts(1 - codes, ("b", "a")))).noticed()
    assert check.check(sample_of(200, t=Texts(codes, ("b", "a")))).noticed()


def test_images():
    one, other = (replace(sample_of(80), images=images) for images in np.random.default_rng(4).random((2, 80, 8, 8)))
    check = DriftCheck.fit(one)
    assert not check.check(other).noticed()
    assert check.check(other.with_images(ndimage.gaussian_filter(other.images, (0, 1, 1)))).noticed()
