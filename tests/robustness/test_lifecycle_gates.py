"""What gates on `lifecycle` let through, and its two uses of --accept."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import signal, stats
from statsmodels.stats.sandwich_covariance import S_hac_simple

import suffice
from suffice._base._findings import Finding
from suffice._core._gate import Requirement
from suffice._core._options import Common
from suffice.robustness._lifecycle import _CommonButAccept
from suffice.robustness._lifecycle.choice import could_be_cheapest, has_changed
from suffice.stats._autocorrelation import newey_west_variance


def noisy(rng, rows=1200, turn_at=None):
    """The sign of x is wrong on a fifth of the rows, and from `turn_at` on right on a fifth."""
    x = rng.normal(size=rows)
    y = (x > 0) ^ (rng.random(rows) < 0.2) ^ (np.arange(rows) >= (turn_at or rows))
    return pl.DataFrame({"x": x, "y": y.astype(int)})


def fit_sign(inputs, targets):
    direction = np.mean(inputs["x"].to_numpy() * (2 * targets - 1))
    return lambda rows: (rows["x"].to_numpy() * direction > 0).astype(int)


def life(table, **options):
    return suffice.lifecycle(fit_sign, table, target="y", period=100, cadence=100, data="window", **options)


def gate(result, requirement):
    return Requirement(requirement).apply(result, 0.95).gate


def runs_of(rng, rho, shape):
    return signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=shape))


@pytest.mark.parametrize("lags", [0, 1, 7, 60])
def test_newey_west_variance_is_that_of_statsmodels(lags):
    residuals = runs_of(np.random.default_rng(lags), 0.7, 200)
    assert newey_west_variance(residuals, lags) == pytest.approx(S_hac_simple(residuals, lags).item() / 200)


@pytest.mark.parametrize("rho", [0, 0.5, 0.9, 0.95])
@pytest.mark.parametrize("loss", [np.abs, lambda error: 1.0 * (error > 0.8)])
def test_losses_in_runs_are_no_change(rho, loss):
    streams = loss(runs_of(np.random.default_rng(0), rho, (600, 4000)))
    alarms = sum(has_changed(losses[600:], losses[:600]) for losses in streams)
    assert alarms <= stats.binom.ppf(0.99, 600, 0.01)


@pytest.mark.parametrize(("rho", "rise"), [(0, 0.3), (0.9, 1.2)])
def test_a_change_is_still_seen(rho, rise):
    streams = runs_of(np.random.default_rng(1), rho, (100, 4000)) + rise * (np.arange(4000) > 2100)
    assert sum(has_changed(losses[600:], losses[:600]) for losses in streams) >= 90


def test_gates_false_by_a_hair_rarely_pass():
    rng = np.random.default_rng(2)
    results = [life(noisy(rng)) for _ in range(40)]
    for requirement in ("loss < 0.199", "policies.never.accuracy > 0.801", "recommendation.saving > 0.301"):
        assert sum(gate(result, requirement) == "pass" for result in results) <= stats.binom.ppf(0.95, 40, 0.05)
    assert all(gate(result, "loss < 0.4") == "pass" for result in results)


def test_the_cheapest_policy_is_rarely_ruled_out():
    costs = np.random.default_rng(3).normal(size=(300, 2, 400)) + np.array([[0.001], [0]])
    assert np.mean([1 not in could_be_cheapest(list(later), 0, 0.95) for later in costs]) <= 0.05


def test_no_detected_change_proves_nothing():
    table = noisy(np.random.default_rng(4), 3000)
    free = life(table, require="not changed")
    assert (free.changed, free.gate, free.recommendation.check) == (False, "inconclusive", "confirmed")
    assert "Not detected" in free.gate_reason
    keep = "recommendation.action == 'keep' and recommendation.check == 'confirmed'"
    assert gate(free, keep) == gate(free, "recommendation.check != 'refuted'") == "inconclusive"
    assert life(table, retrain_cost=5, require=keep).gate == "pass"


def test_a_clear_case_for_retraining_passes():
    result = life(noisy(np.random.default_rng(5), 3000, 900), window=200)
    assert gate(result, "changed and recommendation.action == 'retrain' and recommendation.saving > 0.3") == "pass"


def test_accept_takes_a_label_and_codes(monkeypatch):
    monkeypatch.setattr(
        "suffice.robustness._lifecycle.summary._more_data", lambda _: [Finding("unbalanced", "Planted.", "warning")]
    )
    table, options = noisy(np.random.default_rng(6)), {"feedback": "selective", "require": "loss < 0.5"}
    label, both = life(table, accept=0, **options), life(table, accept=["unbalanced,infeasible", "0"], **options)
    code = life(table, accept="unbalanced", **options)
    assert (label.gate, both.gate, code.gate) == ("inconclusive", "pass", "pass")
    assert both.gate_waived == ("unbalanced",)
    assert label.selective == both.selective != code.selective == life(table, feedback="selective").selective
    assert (label.settings["accept"], both.settings["accept"]) == ("0", "0")


def test_a_label_that_is_spelled_like_a_code_is_still_accepted():
    table = noisy(np.random.default_rng(9), 400)
    options = {"target": "y", "period": 40, "cadence": 200, "data": "all", "feedback": "selective"}
    shares = [
        suffice.lifecycle(
            "linear", table.with_columns(pl.col("y").replace_strict([0, 1], [label, "sound"])), accept=label, **options
        )
        .selective.runs[0]
        .labelled_share
        for label in ("infeasible", "poor")
    ]
    assert shares[0] == shares[1]


def test_accept_on_the_command_line(cli, tmp_path):
    noisy(np.random.default_rng(7), 400).write_csv(path := tmp_path / "stream.csv")
    command = ["lifecycle", "linear", path, "--target", "y", "--period", "40", "--cadence", "200", "--data", "all"]
    done = cli(*command, "--feedback", "selective", "--accept", "0", "--accept", "unbalanced", "--json")
    assert json.loads(done.out)["settings"]["accept"] == "0"


@pytest.mark.parametrize(("accept", "cause"), [(["0", "1"], "one decision"), ("unbalancd", "Did you mean")])
def test_accept_names_what_is_wrong(accept, cause):
    with pytest.raises(suffice.InputError, match=cause):
        life(noisy(np.random.default_rng(8)), accept=accept)


def test_lifecycle_is_typed_with_every_other_common_option():
    assert _CommonButAccept.__optional_keys__ == Common.__optional_keys__ - {"accept"}
