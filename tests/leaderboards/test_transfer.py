import json

import numpy as np
import pytest
from scipy import stats

import suffice
from suffice.leaderboards._transfer.line import LineFit, agreement_intervals, order_statistic, tau_of_scores

FIVE = {"public": [0.6, 0.7, 0.75, 0.8, 0.9], "ours": [0.48, 0.57, 0.64, 0.68, 0.82]}


def transfer(table, **options):
    return suffice.transfer(table, benchmark="public", deployment="ours", **options)


def codes(result):
    return {finding.code for finding in result.findings}


def simulated(count, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0.5, 0.9, count)
    return {"model": [f"m{i}" for i in range(count)], "public": x, "ours": x - 0.1 + rng.normal(0, 0.02, count)}


@pytest.mark.parametrize("whole", [1, 100])
def test_probit_interval_in_the_units_of_the_table(whole):
    result = transfer({name: np.multiply(scores, whole) for name, scores in FIVE.items()}, predict="85%")
    guess = result.prediction
    assert np.divide([guess.value, guess.low, guess.high], whole) == pytest.approx([0.750, 0.722, 0.777], abs=5e-4)
    assert "few-models" in codes(result)


def test_cifar(data):
    result = suffice.transfer(data / "transfer/cifar10_accuracies.csv", benchmark="cifar10_test", deployment="*v6")
    assert (round(result.mean_drop, 2), round(result.slope, 3), round(result.kendall_tau, 3)) == (7.78, 1.595, 0.861)


def test_imagenet(data):
    result = suffice.transfer(data / "transfer/imagenet_accuracies.csv", benchmark="*val_top1", deployment="*cy_top1")
    assert (round(result.mean_drop, 2), round(result.slope, 3), round(result.kendall_tau, 3)) == (12.08, 1.059, 0.964)
    assert "fv_16k" in result.outliers
    assert all(name.startswith("fv_") for name in result.outliers)
    (finding,) = (found for found in result.findings if found.code == "outliers")
    rest = result.table.filter(outlier=False)
    assert finding.examples == result.outliers
    assert finding.details["slope"] == pytest.approx(stats.linregress(rest["benchmark"], rest["deployment"]).slope)


def test_outliers_are_found_and_rarely_invented():
    rng, groups, alarms = np.random.default_rng(4), np.arange(30), 0
    for _ in range(400):
        x = rng.normal(size=30)
        y = x + rng.normal(size=30)
        alarms += LineFit(x, y, groups).outliers(0.95).any()
    assert alarms / 400 < 0.075
    assert np.flatnonzero(LineFit(x, y + 20 * (groups == 7), groups).outliers(0.95)).tolist() == [7]


@pytest.mark.parametrize(
    ("name", "drop", "tau"), [("imagenetv2-matched-frequency", 10.85, 0.942), ("sketch", 46.95, 0.806)]
)
def test_timm_files_join_and_cover(data, cli, name, drop, tau):
    files = [data / f"transfer/timm/results-{test_set}.csv" for test_set in ("imagenet", name)]
    columns = ["--benchmark", "results-imagenet.top1", "--deployment", f"results-{name}.top1"]
    result = json.loads(cli("transfer", *files, "--id", "model,img_size", *columns, "--json").out)
    assert (result["used"], round(result["mean_drop"], 2), round(result["kendall_tau"], 3)) == (1556, drop, tau)
    assert 0.93 <= result["coverage"] <= 0.97


def test_the_best_models_are_covered_on_sketch(data):
    files = [data / f"transfer/timm/results-{test_set}.csv" for test_set in ("imagenet", "sketch")]
    columns = {"benchmark": "results-imagenet.top1", "deployment": "results-sketch.top1"}
    top = suffice.transfer(files, id="model,img_size", family_pattern="^[a-z]+", **columns).table.top_k(
        156, by="benchmark"
    )
    assert top["deployment"].is_between(top["low"], top["high"]).mean() >= 0.93


def test_order_statistics():
    assert order_statistic(np.arange(1.0, 20), 0.9) == 18
    assert order_statistic(np.arange(1.0, 20), 0.95) == 19
    assert order_statistic(np.arange(1.0, 19), 0.95) == np.inf


@pytest.mark.parametrize(("count", "tails"), [(6, 1000), (39, 2), (600, 2)])
def test_intervals_cover_new_models(count, tails):
    rng, inside = np.random.default_rng(count), []
    for _ in range(400):
        x = rng.normal(size=count + 20)
        y = x + rng.standard_t(tails, len(x)) * (np.exp(x / 2) if tails == 2 else 1)
        _, low, high = LineFit(x[20:], y[20:], np.arange(count)).predict(x[:20], 0.95)
        inside.append((low <= y[:20]) & (y[:20] <= high))
    assert 0.93 <= np.mean(inside) <= 0.97


def test_intervals_of_drop_slope_and_tau_cover():
    rng, hits = np.random.default_rng(3), []
    truth = {("mean_drop",): 1, ("slope",): 1, ("kendall_tau",): 0.5}
    for _ in range(300):
        x = rng.normal(size=20)
        y = x - 1 + rng.normal(size=20)
        found = agreement_intervals(LineFit(x, y, np.arange(20)), x - y, tau_of_scores(x, y))
        hits.append([found[path](0.95)[0] <= value <= found[path](0.95)[1] for path, value in truth.items()])
    assert (np.mean(hits, axis=0) >= 0.92).all()


def test_coverage_is_that_of_running_without_each_model():
    table, inside = simulated(24), []
    for row in range(24):
        rest = {name: np.delete(cells, row) for name, cells in table.items()}
        guess = transfer(rest, predict=table["public"][row], confidence=0.8).prediction
        inside.append(guess.low <= table["ours"][row] <= guess.high)
    assert transfer(table, confidence=0.8).coverage == np.mean(inside)
    named = transfer(table, predict="m23", confidence=0.8).prediction
    assert (named.low, named.high, named.observed) == (guess.low, guess.high, table["ours"][23])


def test_families_are_left_out_together():
    table = simulated(4) | {"ours": simulated(4)["public"] + np.array([-0.1, -0.15, -0.08, -0.12])}
    copies = {name: np.repeat(cells, 10) for name, cells in table.items()}
    copies |= {"kin": copies["model"], "model": [f"{name}_{i}" for i, name in enumerate(copies["model"])]}
    alone, together = (transfer(copies, predict=0.6, **options).prediction for options in ({}, {"family": "kin"}))
    assert together.high - together.low > 2 * (alone.high - alone.low)
    assert transfer(copies, predict=0.6, family_pattern="^m[0-9]").prediction == together


def test_unscored_models_are_predicted_and_extrapolation_never_passes():
    table = {"model": list("abcdefg"), "public": [*FIVE["public"], 0.99, None], "ours": [*FIVE["ours"], None, 0.5]}
    result = transfer(table, predict="f", goal=0.5, require="prediction.value > 0.5")
    assert (result.used, result.dropped, result.gate, result.meets_goal) == (6, 1, "inconclusive", None)
    assert result.table.row(5, named=True)["predicted"] == result.prediction.value
    assert "extrapolation" in codes(result)


def test_a_line_that_fails_at_one_end_passes_no_gate_there():
    table = simulated(300)
    table["ours"] += 0.15 * (table["public"] < 0.515)
    table["ours"] += 0.08 * (table["public"] > 0.89)
    widened = transfer(table, predict=0.505).prediction
    assert widened.low < 0.555 < widened.high
    table["kin"] = np.arange(300) % 60  # Too few families for a width that varies.
    options = {"family": "kin", "require": "prediction.value > 0.1"}
    low, middle = (transfer(table, predict=score, **options) for score in (0.505, 0.7))
    assert (low.gate, middle.gate) == ("inconclusive", "pass")
    assert "low-coverage" in codes(low)


def test_other_scores_get_a_straight_line():
    x, y = np.array([150, 170, 200, 260.0]), np.array([180, 195, 240, 290.0])
    result, fit = (
        transfer({"public": x, "ours": y}, predict=210, lower_is_better=True, goal=400),
        stats.linregress(x, y),
    )
    assert result.prediction.value == pytest.approx(fit.intercept + 210 * fit.slope)
    assert (result.mean_drop, result.meets_goal, result.labels_needed) == (31.25, True, None)


def test_labels_needed_settle_the_goal():
    result = transfer(FIVE, predict=0.85, goal=0.725)
    assert result.meets_goal is None
    right = stats.binom.isf(0.025, result.labels_needed, 0.725)
    assert stats.binom.sf(right, result.labels_needed, result.prediction.value) == pytest.approx(0.8, abs=0.02)
    assert transfer(FIVE, margin=0.05).labels_needed == 385


@pytest.mark.parametrize(
    "table", [{"public": [0.5] * 4, "ours": [0.1, 0.2, 0.3, 0.4]}, dict.fromkeys(FIVE, FIVE["public"])]
)
def test_no_spread_gives_no_interval(table):
    result = transfer(table, predict=0.7)
    assert (result.prediction.low, result.coverage) == (None, None)
    assert "no interval" in result.to_html()


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ({"public": [0.1, 0.2], "ours": [0.1, 0.3]}, {}, "needs 3"),
        (FIVE | {"ours": [48, 57, 64, 68, 82]}, {}, "same way"),
        ({"public": [60, 70, 80], "ours": [48, 57, 64]}, {"predict": 0.85}, "Write 85"),
        (FIVE, {"predict": 85}, "from 0 to 1"),
        (FIVE, {"predict": "nobody"}, "neither"),
        (FIVE, {"goal": 0.7}, "`predict`"),
        (FIVE, {"mix": "a=1"}, "one way"),
        (FIVE, {"family_pattern": "("}, "regular expression"),
    ],
)
def test_bad_input(table, options, cause):
    with pytest.raises(suffice.InputError, match=cause):
        transfer(table, **options)


@pytest.mark.parametrize(("models", "words"), [(3, "too few models"), (8, "ordering largely holds")])
def test_the_ordering_is_judged_only_from_enough_models(models, words):
    scores = np.linspace(0.5, 0.9, models)
    assert words in suffice.transfer({"b": scores, "d": scores**2}, benchmark="b", deployment="d").verdict
