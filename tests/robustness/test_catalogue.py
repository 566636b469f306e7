import hashlib
import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from joblib import wrap_non_picklable_objects
from scipy import ndimage, stats

from suffice import InputError
from suffice._base._source import Source
from suffice.robustness._catalogue.base import GRID, VERSION
from suffice.robustness._catalogue.missing import intercept
from suffice.robustness._catalogue.select import CATALOGUE, select
from suffice.robustness._columns import DatasetColumns
from suffice.robustness._dataset import load_dataset
from suffice.robustness._sample import Texts, cells_differ

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FOR_IMAGES = [name for name, entry in CATALOGUE.items() if entry.family == "image"]
FOR_TABLES = [name for name, entry in CATALOGUE.items() if entry.family not in ("image", "text")]


def loaded(columns, /, target="y", **roles):
    return load_dataset(Source(pl.DataFrame(columns)), DatasetColumns(target=target, **roles))


def made(rows, **roles):
    rng = np.random.default_rng(1)
    columns = {name: rng.normal(5, 2, rows) for name in "abc"}
    columns |= {"k": rng.integers(4, size=rows), "t": rng.choice(["red", "green", "blue"], rows, p=[0.6, 0.3, 0.1])}
    return loaded(columns | {"s": rng.integers(30, size=rows), "y": (columns["a"] > 6).astype(int)}, **roles)


@pytest.fixture(scope="module")
def table():
    return made(10_000, site=["s"])


@pytest.fixture(scope="module")
def pictures():
    images = np.random.default_rng(2).uniform(0.4, 0.6, (60, 20, 20, 3))
    images[0, 0, 0] = 0, 1, 1
    return load_dataset(Source(images), DatasetColumns(target=np.arange(60) % 2))


def run(name, sample, severity, seed=0):
    return CATALOGUE[name].apply(sample, severity, np.random.default_rng(seed))


def arrays(sample):
    cells = [cells.codes if isinstance(cells, Texts) else cells for cells in sample.columns.values()]
    return [array for array in (*cells, sample.truth, sample.kept, sample.images) if array is not None]


@pytest.mark.parametrize("name", FOR_TABLES + FOR_IMAGES)
def test_the_realised_severity_is_the_one_asked_for_and_inputs_stay(name, table, pictures):
    clean = (pictures if name in FOR_IMAGES else table).clean
    before = pickle.dumps(clean)
    for severity in CATALOGUE[name].severities:
        slack = {"missing-column": 1 / 5, "image-noise": 0.25 * severity}.get(name, 0.004 + 0.1 * severity)
        after = run(name, clean, severity)
        assert after.realised == pytest.approx(severity, abs=slack)
        assert after.sample.changed <= set(clean.targets)
    assert pickle.dumps(clean) == before
    untouched = run(name, clean, 0.0)
    assert untouched.realised == 0
    assert not untouched.sample.differs_from(clean).any()


@pytest.mark.parametrize("name", [name for name in FOR_TABLES if CATALOGUE[name].family == "missing"])
def test_missing_counts_cells_and_harsher_adds_to_milder(name, table):
    mild, harsh = (run(name, table.clean, severity) for severity in (0.2, 0.4))
    frame = table.build(harsh.sample).select(table.clean.targets).fill_nan(None)
    assert frame.null_count().sum_horizontal().item() / frame.height / frame.width == pytest.approx(harsh.realised)
    assert not any((mild.sample.empty(target) & ~harsh.sample.empty(target)).any() for target in table.clean.targets)


def test_noise_is_measured_after_rounding():
    dataset = loaded({"n": np.arange(500) % 4, "y": np.arange(500) % 2}, continuous=["n"])
    assert run("gaussian", dataset.clean, 0.05).realised == run("bias", dataset.clean, 0.1).realised == 0


def test_the_intercept_for_a_normal_score():
    assert intercept(stats.norm.pdf(GRID), 0.3) == pytest.approx(-1.018, abs=5e-4)


@pytest.mark.parametrize(("name", "causes"), [("mcar", ""), ("mar", "b"), ("mnar", "a")])
def test_a_mechanism_depends_on_just_what_it_should(name, causes):
    clean = made(10_000, features=["a", "b"], columns=["a"]).clean
    gone = run(name, clean, 0.3).sample.empty("a")
    for column in "ab":
        link = np.corrcoef(gone, clean.numbers(column))[0, 1]
        assert link > 0.3 if column in causes else abs(link) < 0.04


def test_mar_ignores_the_values_that_it_removes():
    clean = made(10_000, features=["a", "b", "c"]).clean
    first = run("mar", clean, 0.3).sample
    mirrored = {name: np.where(first.empty(name), 10 - clean.numbers(name), clean.numbers(name)) for name in "abc"}
    second = run("mar", clean.with_columns(mirrored), 0.3).sample
    assert all(first.empty(name).any() and (first.empty(name) == second.empty(name)).all() for name in "abc")


def test_outages_follow_time_and_site(table):
    time = np.random.default_rng(3).permutation(10_000).astype(float)
    gone = run("outage", replace(table.clean, time=time), 0.3).sample.empty("a")
    assert 0 < np.count_nonzero(np.diff(gone[np.argsort(time)])) <= 12
    gone = run("device-outage", table.clean, 0.3).sample.empty("a")
    assert {gone[table.clean.site == site].mean() for site in range(30)} == {0, 1}


def test_a_stuck_sensor_repeats_its_last_reading():
    clean = made(1000).clean
    after = run("stuck", clean, 0.3).sample.numbers("a")
    held = np.flatnonzero(after != clean.numbers("a"))
    assert len(held) == pytest.approx(300, abs=1)
    assert (after[held] == after[held - 1]).all()


@pytest.mark.parametrize("name", ["unseen", "typos"])
def test_new_labels_are_new(name, table):
    after = table.build(run(name, table.clean, 0.3).sample)["t"]
    assert (~after.is_in(["red", "green", "blue"])).mean() == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("name", ["covariate-shift", "label-shift"])
@pytest.mark.parametrize("target", ["y", "a"])
def test_a_change_of_population_keeps_a_fifth_and_changes_no_cell(name, target):
    clean = made(5000, target=target).clean
    after = run(name, run(name, clean, 1.0).sample, 1.0, seed=1).sample
    assert 0.18 < after.kept.mean() < 0.7
    assert not after.inputs_changed


def test_each_shift_leaves_alone_what_it_should(table):
    clean = table.clean
    relabelled, redrawn = replace(clean, truth=1 - clean.truth), run("gaussian", clean, 3).sample
    assert (run("covariate-shift", clean, 0.4).sample.kept == run("covariate-shift", relabelled, 0.4).sample.kept).all()
    assert (run("label-shift", clean, 0.2).sample.kept == run("label-shift", redrawn, 0.2).sample.kept).all()
    one, other = (run("concept-shift", clean, 0.1, seed).sample for seed in (0, 1))
    assert (one.truth == other.truth).all()
    assert not one.inputs_changed
    shuffled = run("broken-correlation", clean, 1.0).sample.numbers("a")
    assert (np.sort(shuffled) == np.sort(clean.numbers("a"))).all()
    assert abs(np.corrcoef(shuffled, clean.truth)[0, 1]) < 0.04


def test_images_against_scipy_and_a_count_of_pixels(pictures):
    clean = pictures.clean
    assert run("blur", clean, 1.0).sample.images == pytest.approx(ndimage.gaussian_filter(clean.images, (0, 1, 1, 0)))
    for name in ("occlusion", "image-shift"):
        after = run(name, clean, 0.25)
        assert (after.sample.images[1:] == 0).mean() == after.realised == 0.25


AWKWARD = {
    "gaps": [1.5, None, np.inf, -np.inf, 2.5, 0.0],
    "constant": [1.5] * 6,
    "nothing": [np.nan] * 6,
    "text": ["", " ", None, "a", "aa", "unseen"],
    "flag": [True, False] * 3,
}


@pytest.mark.parametrize("rows", [1, 2, 6])
@pytest.mark.parametrize("names", [*([name] for name in AWKWARD), list(AWKWARD)])
def test_awkward_tables_and_chains(names, rows):
    dataset = loaded({name: AWKWARD[name] for name in names} | {"y": [0, 1] * 3})
    clean = replace(dataset.clean, site=np.arange(6) % 2).take(slice(rows))
    entries = [entry for entry in CATALOGUE.values() if not entry.lacks(clean)]
    for first in entries:
        between = run(first.name, clean, 1.0).sample
        for second in entries:
            after = run(second.name, between, 0.5)
            assert np.isfinite(after.realised)
            assert after.sample.kept is None or after.sample.kept.any()
        assert len(dataset.build(between)) == rows


def test_the_version_pins_the_rows(pictures):
    digest, clean = hashlib.sha256(), made(200, site=["s"]).clean
    for name in FOR_TABLES + FOR_IMAGES[:4]:  # Those of the first release. The others depend on Pillow and on FFTs.
        entry = CATALOGUE[name]
        after = run(name, pictures.clean.take(slice(2)) if name in FOR_IMAGES else clean, entry.severities[-1]).sample
        digest.update(repr((name, entry.severities, getattr(after.columns.get("t"), "labels", ()))).encode())
        for values in arrays(after):
            digest.update(np.rint(np.nan_to_num(values.astype(float), nan=-7) * 1000).astype("<i8").tobytes())
    assert (VERSION, digest.hexdigest()[:16]) == (1, "cdfef6d7ecf1cef2")


def test_by_default_all_that_apply():
    chosen, (finding,) = select(None, None, made(100))
    assert set(FOR_TABLES) ^ {entry.name for entry in chosen} == {"device-outage"}
    assert "device-outage" in finding.message


@pytest.mark.parametrize(
    ("given", "severities", "expected"),
    [
        (["mcar=0.3,gaussian", "mcar=0.1"], [2], {"mcar": (0.1, 0.3), "gaussian": (2,)}),
        ({"bias": [2, 1], "gain": 0.5, "mar": None}, [0.2], {"bias": (1, 2), "gain": (0.5,), "mar": (0.2,)}),
        (
            [("gaussian", "mcar"), "gaussian=1e+1+mcar=0.5"],
            None,
            {"gaussian+mcar": (1, 2, 3, 4), "gaussian=10+mcar=0.5": (1,)},
        ),
        ("gaussian+mcar", [0.2], {"gaussian+mcar": (0.2,)}),
        ([lambda t: t, lambda t, s: t], [0.2], {"own": (1,), "own (2)": (0.2,)}),
    ],
)
def test_ways_to_choose(given, severities, expected, table):
    assert {entry.name: entry.severities for entry in select(given, severities, table)[0]} == expected


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("gausian", "'gaussian'"),
        ("mcar=1.5", "at most 1"),
        ({"gaussian+mcar": 2}, "at most 1"),
        ("mcar=lots", "must be a number"),
        ("blur", "needs images"),
        ("image", "needs images"),
        ("noise+mcar", "family"),
        ([3], "neither"),
        ([lambda: None], "must take"),
        ({lambda t: t: 0.5}, "takes no severity"),
    ],
)
def test_bad_choices(given, words, table):
    with pytest.raises(InputError, match=words):
        select(given, None, table)


def test_a_chain_runs_each_part_at_its_step(table):
    (chain,), _ = select("bias+mcar", None, table)
    after = chain.apply(table.clean, 2.0, np.random.default_rng(0)).sample
    assert "2 is 0.25 + 0.15" in chain.meaning
    assert after.empty("a").mean() == pytest.approx(0.15, abs=0.02)
    assert np.nanmean(after.numbers("a") - table.clean.numbers("a")) == pytest.approx(0.5, abs=0.02)


def test_own_functions(tmp_path):
    values = np.arange(200.0).reshape(100, 2)
    dataset = load_dataset(Source(values), DatasetColumns(target=np.arange(100) % 2))
    (tmp_path / "mine.py").write_text("def top(x, severity):\n    x[: int(100 * severity)] = -1\n")

    def broken(x):
        raise KeyError("age")

    (top, raising, short), _ = select([f"{tmp_path}/mine.py:top=0.25", broken, lambda x: x[:3]], None, dataset)
    rng = np.random.default_rng(0)
    after = pickle.loads(pickle.dumps(wrap_non_picklable_objects(top))).apply(dataset.clean, 0.25, rng)
    assert after.realised == top.apply(dataset.clean, 0.25, rng).realised == 0.25
    assert (dataset.build(after.sample)[:25] == -1).all()
    assert values.min() == 0
    assert all(
        cells_differ(cells, dataset.clean.columns[name]).sum() == 25 for name, cells in after.sample.columns.items()
    )
    for perturbation, words in ((raising, "'broken' raised KeyError"), (short, "3 rows for 100")):
        with pytest.raises(InputError, match=words):
            perturbation.apply(dataset.clean, 1.0, rng)
