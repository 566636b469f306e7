import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import signal, stats
from sklearn.linear_model import LinearRegression, LogisticRegression

import suffice
from suffice.robustness._columns import DatasetColumns
from suffice.robustness._context import set_up
from suffice.robustness._lifecycle.learner import built_in
from suffice.robustness._lifecycle.stream import mean_over_time


def stream(rows=6000, turn_at=None, seed=0):
    """The label follows x, and from `turn_at` follows z instead."""
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, rows))
    cause = np.where(np.arange(rows) < (turn_at or rows), x, z)
    return pl.DataFrame({"x": x, "z": z, "y": (cause + 0.2 * noise > 0).astype(int)})


def fit_means(inputs, targets, sample_weight=None):
    """A quick linear classifier."""
    columns = inputs.select("x", "z").to_numpy()
    direction = np.average(columns * (2 * targets - 1)[:, None], axis=0, weights=sample_weight)
    return lambda rows: (rows.select("x", "z").to_numpy() @ direction > 0).astype(int)


def life(table, model=fit_means, **options):
    return suffice.lifecycle(model, table, **{"target": "y"} | options)


def named(result):
    return {each.policy: each for each in (*result.policies, *result.baselines)}


def codes(result):
    return {finding.code for finding in result.findings}


def test_a_steady_stream_needs_no_retraining():
    results = [life(stream(2000, seed=seed), data="all,window", period=100) for seed in range(20)]
    assert sum(each.recommendation.action != "keep" for each in results) <= 1
    assert "No retraining is recommended" in results[0].verdict


@pytest.mark.parametrize("window", [1000, 3000])
def test_recovery_from_a_concept_shift_takes_the_window(window):
    result = life(stream(20_000, 6000), window=window, start=3000, period=200, cadence=200, data="window,all")
    policies = named(result)
    assert abs(result.shock - 6000) < 50
    assert 0.75 * window <= policies["every-200/window"].recovery <= window + 200
    assert policies["never"].recovery is None
    assert policies["never"].depth == pytest.approx(0.5, abs=0.1)
    assert (result.recommendation.action, result.recommendation.check) == ("retrain", "confirmed")


def test_late_labels_delay_the_recovery():
    options = {"window": 1000, "period": 200, "cadence": 200, "data": "window"}
    prompt, late = (life(stream(12_000, 4000), delay=delay, **options).policies[1].recovery for delay in (0, 1000))
    assert late - prompt == pytest.approx(1000, abs=200)


@pytest.mark.parametrize("delay", [0, 130])
def test_no_row_is_scored_by_a_model_that_has_seen_it_or_its_moment(delay):
    table = stream(2000, 800).with_columns(t=pl.int_range(2000) // 7, row=pl.int_range(2000))
    leads = []

    def spy(inputs, targets):
        model, seen, last = fit_means(inputs, targets), set(inputs["row"]), inputs["t"].max()

        def predict(rows):
            # The first call, on its own rows, only shows the form of its answers; folds of the first rows are random.
            if not set(rows["row"]) <= seen and rows["row"].min() >= 300:
                leads.append((rows["t"].min() - last, rows["row"].min() - max(seen) if max(seen) > 310 else np.inf))
            return model(rows)

        return predict

    life(table.sample(fraction=1, shuffle=True, seed=0), spy, time="t", features="x,z,t,row", delay=delay)
    moments, rows = np.array(leads).min(axis=0)
    assert (moments >= 1, rows > delay - 7) == (True, True)


def test_a_change_after_the_choice_refutes_it():
    result = life(stream(8000, 5800), window=500, require="recommendation.action == 'keep'")
    assert (result.recommendation.action, result.recommendation.check, result.gate) == (
        "keep",
        "refuted",
        "inconclusive",
    )
    assert "does not suffice" in result.verdict


@pytest.mark.parametrize(("period", "check"), [(None, "open"), (50, "refuted")])
def test_retirement_is_not_confirmed_when_retraining_wins_later(period, check):
    """Labels come in runs. From row 2650 the runs are short and z gives them away, which only a refit learns."""
    rows, (x, z) = np.arange(4000), np.random.default_rng(0).normal(size=(2, 4000))
    y = np.where(rows < 2650, rows // 40, rows // 4) % 2
    table = pl.DataFrame({"x": x, "z": np.where(rows < 2650, 0, 6 * y - 3 + z), "y": y})
    advice = life(table, data="window", window=100, period=period).recommendation
    assert (advice.action, advice.saving_low > 0, advice.check) == ("retire", True, check)


def test_a_function_that_refits_one_shared_model_is_refused():
    with pytest.raises(suffice.InputError, match="changed the earlier model"):
        life(stream(1000, 400), LogisticRegression().fit)


def test_probabilities_that_are_certain_on_the_training_rows_are_not_labels():
    def fit(inputs, targets):
        seen, decide = inputs["x"].to_numpy(), fit_means(inputs, targets)
        return lambda rows: np.where(np.isin(rows["x"].to_numpy(), seen), decide(rows), 0.1 + 0.8 * decide(rows))

    soft, hard = (life(stream(1000), model, data="window", period=100) for model in (fit, fit_means))
    assert soft.policies == hard.policies


def test_a_refit_whose_output_cannot_be_read_leaves_the_earlier_model():
    def fit(inputs, targets):
        return fit_means(inputs, targets) if len(inputs) < 500 else lambda rows: np.zeros(3)

    assert "refit-failed" in codes(life(stream(1000), fit, data="all", period=100))
    with pytest.raises(suffice.InputError, match=r"^The model .* returned the shape"):
        life(stream(1000), fit, start=600)


def test_one_own_change_needs_no_list():
    change = ("sudden at 0.4", lambda rows: rows.with_columns(x=-pl.col("x")))
    assert life(stream(1000), schedule=change, data="window", period=100).shock == 400


def test_boosting_learns_from_columns_that_need_no_weighted_binning():
    dataset = set_up(lambda rows: np.zeros(len(rows), int), stream(2000), DatasetColumns(target="y")).dataset
    inputs = dataset.build(dataset.clean)
    model = built_in("boosting", dataset).fit(inputs, dataset.clean.truth)
    assert len(np.unique(model[0].transform(inputs))) <= model[-1].max_bins
    assert model.score(inputs, dataset.clean.truth) > 0.9


def test_prices_add_up_and_move_the_choice():
    table, options = (
        stream(turn_at=2000),
        {"start": 1000, "period": 100, "cadence": 500, "window": 200, "data": "window"},
    )
    priced = named(life(table, error_cost=3, label_cost=0.5, retrain_cost=7, **options))["every-500/window"]
    assert (priced.retrainings, priced.labels) == (9, 9 * 200)
    assert priced.total_cost == pytest.approx(3 * priced.loss * 5000 + 0.5 * 1800 + 7 * 9)
    assert life(table, retrain_cost=1e6, **options).recommendation.action != "retrain"


@pytest.mark.parametrize("alarm", ["loss", "inputs"])
def test_alarms_ring_after_a_change_and_not_before(alarm):
    result = life(stream(), schedule="sudden bias=2 at 0.5", alarm=alarm, data="window", cadence=3000)
    rung = result.table.filter(pl.col("alarm"))["row"]
    assert 3000 < rung.min() < 3300


@pytest.mark.parametrize(
    ("entry", "levels"),
    [
        ("sudden concept-shift=0.4 at 0.5", [0, 0, 1, 1]),
        ("passing concept-shift=0.4 from 0.5 to 0.7", [0, 0, 1, 0]),
        ("gradual concept-shift=0.4 from 0.2 to 1", [0, 0.25, 0.5, 0.75]),
        ("seasonal concept-shift=0.4 from 0.2 every 0.4", [0, 1, 0, 1]),
    ],
)
def test_schedules_follow_their_shapes(entry, levels):
    table = stream(30_000).with_columns(y=(pl.col("x") > 0).cast(int))
    result = life(table, schedule=entry, start=2000, period=1000, data="window", cadence=20_000)
    never = result.table.filter(pl.col("policy") == "never", pl.col("row").is_in([5000, 12_000, 18_000, 24_000]))
    assert never["loss"].to_list() == pytest.approx([0.4 * level for level in levels], abs=0.06)


def test_odd_times_one_class_and_failed_refits_are_reported():
    table = stream(3000).with_columns(
        t=pl.int_range(3000) // 2, y=pl.when(pl.int_range(3000).is_between(1000, 1600)).then(1).otherwise("y")
    )

    def fussy(inputs, targets):
        if len(inputs) > 2000:
            raise MemoryError("too many rows")
        return fit_means(inputs, targets)

    result = life(table.reverse(), fussy, time="t", window=200, data="window,all")
    assert {"unsorted-times", "repeated-times", "one-class", "refit-failed"} <= codes(result)
    assert result.table["not_retrained"].any()
    assert "Loss over time" in result.to_html()


def test_estimators_are_copied_and_jobs_change_nothing():
    model, table = LogisticRegression(), stream(1500, 600)
    one, two = (life(table, model, period=100, jobs=jobs) for jobs in (1, 2))
    assert one.to_json() == two.to_json()
    assert not hasattr(model, "coef_")
    measured = life(table.with_columns(y=2 * pl.col("x") + 0.5), LinearRegression(), period=100, data="all")
    assert measured.loss == pytest.approx(0, abs=1e-9)


def test_intervals_cover_where_neighbours_are_alike():
    runs = signal.lfilter([1], [1, -0.95], np.random.default_rng(0).normal(size=(300, 3000)))
    misses = sum(not low <= 0 <= high for low, high in (mean_over_time(run).interval(0.95) for run in runs))
    assert (
        misses <= stats.binom.isf(0.001, 300, 0.05) < (np.abs(runs.mean(axis=1)) > 1.96 * stats.sem(runs, axis=1)).sum()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"schedule": "sometimes noise"}, "cannot read"),
        ({"schedule": "passing bias=1 from 0.6 to 0.5"}, "start before it ends"),
        ({"period": 5000}, "periods"),
        ({"data": "recent"}, "no 'recent'"),
        ({"model": lambda rows: rows}, "cannot be retrained"),
        ({"model": lambda inputs, targets: 1 / 0}, "ZeroDivisionError"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(suffice.InputError, match=message):
        life(stream(1000), **options)


def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / f"examples/lifecycle/{name}.py"))["example"]


def test_on_elec2_repeating_the_last_label_beats_the_model(data):
    result = example("elec2")(data, 0)
    assert result.repeat_rate == pytest.approx(0.8533, abs=5e-5)
    assert (result.recommendation.action, result.recommendation.policy) == ("retire", "last-label")


def test_bike_demand_needs_retraining(data):
    result = example("bikes")(data, period=720, data="window")
    assert (result.recommendation.action, result.recommendation.check) == ("retrain", "confirmed")


def test_a_built_in_model_works_in_a_study_and_recomputes_without_running_code(tmp_path):
    stream(600).write_csv(tmp_path / "t.csv")
    step = 'run = "lifecycle"\nmodel = "linear"\ntable = "t.csv"\ntarget = "y"\nperiod = 60\ndata = "all"'
    (tmp_path / "s.toml").write_text(f"[[step]]\n{step}\n")
    suffice.run(tmp_path / "s.toml", output=tmp_path / "package", redact=True)
    suffice.verify(tmp_path / "package", recompute=True, inputs=tmp_path).assert_passes()


@pytest.mark.parametrize("model", ["linear", "boosting"])
def test_a_built_in_model_reads_a_dict_as_it_does_a_frame(model):
    table = stream(600).with_columns(
        z=pl.when(pl.col("z") < 1).then("z"), word=pl.when(pl.col("x") > -1).then(pl.col("z").round().cast(str) + "w")
    )
    losses = [
        [policy.loss for policy in life(given, model, period=60, cadence=240, data="reweight").policies]
        for given in (table, table.to_dict(as_series=False))
    ]
    assert losses[1] == pytest.approx(losses[0])


def test_scikit_learns_names_give_the_same_replay():
    table, options = stream(400).with_columns(y=pl.col("x") ** 2), {"period": 40, "cadence": 160, "data": "all"}
    ours, theirs = (life(table, "linear", metric=name, **options) for name in ("mse", "neg_mean_squared_error"))
    assert (theirs.metric, theirs.policies) == ("mean squared error", ours.policies)
    assert codes(theirs) - codes(ours) == {"loss-not-negated"}
    with pytest.raises(suffice.InputError, match="must be accuracy, mae or mse"):
        life(table, "linear", metric="roc_auc")
