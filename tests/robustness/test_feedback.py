"""Feedback loops, against closed forms and simulations with a known truth."""

import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import suffice
from suffice.report._views.lifecycle_feedback import sections
from suffice.robustness._context import set_up
from suffice.robustness._dataset import DatasetColumns
from suffice.robustness._lifecycle.feedback import FeedbackOptions, run_feedback
from suffice.robustness._lifecycle.learner import Learner
from suffice.robustness._lifecycle.stream import Simulation, StreamOptions, make_stream


def feedback(recipe, table, metric="cost", seed=0, **request):
    """The feedback alone, without the cost of replaying the policies."""
    bench = set_up(lambda rows: np.zeros(len(rows)), table, DatasetColumns(target="y"), metric=[metric])
    stream = make_stream(bench.dataset, StreamOptions(), seed)
    life = Simulation(stream, Learner(recipe, bench.dataset, None, seed), bench.scorer, 0.95, seed)
    return run_feedback(life, FeedbackOptions(**request))


def loans(rows=4000, seed=0):
    """Above zero 10% are bad; below it 30% are good."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pl.DataFrame({"x": x, "y": (rng.random(rows) < np.where(x > 0, 0.9, 0.3)).astype(int)})


def line(rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pl.DataFrame({"x": x, "y": x + 0.3 * rng.normal(size=rows)})


def sign_rule(inputs, targets):
    return lambda rows: (np.asarray(rows)[:, 0] > 0).astype(int)


def least_squares(inputs, targets):
    slope, level = np.polyfit(np.asarray(inputs)[:, 0], targets, 1)
    return lambda rows: level + slope * np.asarray(rows)[:, 0]


def covers(entry, name, truth):
    return getattr(entry, f"{name}_low") <= truth <= getattr(entry, f"{name}_high")


def test_the_coin_settles_short_of_its_optimum():
    result = runpy.run_path(str(Path(__file__).parents[2] / "examples/lifecycle/coin.py"))["example"](120_000)
    response = result.response
    assert response.dynamics == "settles"
    # Three standard errors, for a quarter of the rows.
    assert response.stable_spread == pytest.approx(0.2 / 0.75, abs=0.011)
    assert response.optimum_spread == pytest.approx(0.4, abs=0.02)
    assert response.optimum_differs
    assert covers(response, "gain", 0.5 * (0.4 - 0.2 / 0.75) ** 2)


def test_own_function_gives_the_same_coin():
    def coin(table, target, predict, rng):
        chance = 0.5 + 0.2 * np.asarray(table)[:, 0] + 0.25 * (predict(table) - 0.5)
        return table, (rng.random(len(target)) < chance).astype(float)

    rng = np.random.default_rng(1)
    x = rng.choice([-1.0, 1.0], 60_000)
    table = pl.DataFrame({"x": x, "y": (rng.random(len(x)) < 0.5 + 0.2 * x).astype(float)})
    response = feedback(least_squares, table, "rmse", response=coin).fields["response"]
    assert (response.name, response.dynamics, response.optimum_differs) == ("coin", "settles", True)
    assert response.stable_spread == pytest.approx(0.2667, abs=0.015)
    assert response.optimum_spread == pytest.approx(0.4, abs=0.03)


@pytest.mark.parametrize(
    ("strength", "dynamics"),
    [
        *[(strength, "settles") for strength in (0, 0.4, -0.4)],
        *[(strength, "diverges") for strength in (1, 1.3, -1.3)],
        *[(strength, "undetermined") for strength in (0.9, -0.9)],
        (-1, "cycles"),
    ],
)
def test_dynamics_follow_the_recurrence(strength, dynamics):
    """The slope follows θ' = 1 + strength * θ."""
    for seed in range(3):
        response = feedback(least_squares, line(seed=seed), "rmse", response="outcome", strength=strength)
        entry = response.fields["response"]
        assert entry.dynamics == dynamics
        assert entry.cycle == (2 if dynamics == "cycles" else None)
        assert (entry.stable_loss is not None) == (dynamics == "settles")
        if dynamics == "settles":
            assert entry.stable_spread == pytest.approx(1 / (1 - strength), rel=0.12)


def test_response_gap_is_covered_and_no_better_point_is_invented():
    """With an added response, the squared error is least at the stable point."""
    entries = [
        feedback(least_squares, line(1000, seed), "rmse", response="outcome", strength=0.3, rounds=8).fields["response"]
        for seed in range(60)
    ]
    assert np.mean([entry.dynamics == "settles" for entry in entries]) >= 0.9
    assert np.mean([covers(entry, "gap", 0.3**2) for entry in entries]) >= 0.85
    assert np.mean([bool(entry.optimum_differs) for entry in entries]) <= 0.15


def test_a_model_that_memorises_is_not_flattered():
    table = loans(2000).with_columns(y=np.random.default_rng(5).integers(0, 2, 2000))
    fields = feedback(DecisionTreeClassifier(), table, kinds=["response,benchmark"], strength=0).fields
    assert fields["response"].dynamics == "undetermined"
    assert min(step.true_loss for step in fields["response"].steps) > 0.42
    assert min(step.untouched_loss for step in fields["rounds"].steps) > 0.42
    assert min(step.collected_loss for step in fields["rounds"].steps[1:]) > 0.2


def test_gaming_moves_the_rejected_across_the_boundary():
    table = loans(8000).with_columns(y=(pl.col("x") > 0).cast(int))
    response = feedback(sign_rule, table, response="gaming", strength=1).fields["response"]
    assert response.steps[0].seen_loss == 0
    assert response.gap == pytest.approx(0.3413, abs=0.03)  # The normal's mass from -1 to 0.


def test_selective_figures_match_a_direct_count():
    table = loans()
    entry = feedback(sign_rule, table, kinds=["selective"]).fields["selective"]
    x, y = table[600:].to_numpy().T
    wrong, run = (x > 0) != y, entry.runs[0]
    share, seen = (x > 0).mean(), wrong[x > 0].mean()
    assert (run.labelled_share, run.seen_loss, run.true_loss) == pytest.approx((share, seen, wrong.mean()))
    assert (run.least_loss, run.most_loss) == pytest.approx((share * seen, share * seen + 1 - share))
    assert run.gap == pytest.approx(wrong.mean() - seen)
    assert run.weighted_loss is None
    other = feedback(sign_rule, table, kinds=["selective"], accept="0", explore=0).fields["selective"]
    assert [run.seen_loss for run in other.runs] == pytest.approx([wrong[x <= 0].mean()])


def test_selective_intervals_cover():
    hits = []
    for seed in range(100):
        entry = feedback(sign_rule, loans(2000, seed), seed=seed, kinds=["selective"]).fields["selective"]
        plain, exploring = entry.runs
        truths = [(plain, "seen_loss", 0.1), (plain, "true_loss", 0.2), (plain, "gap", 0.1)]
        truths += [(exploring, "weighted_loss", 0.2), (entry, "exploration_cost", 0.5 * 0.05 * (0.7 - 0.3))]
        hits.append([covers(*truth) for truth in truths])
        assert all(run.least_loss <= run.true_loss <= run.most_loss for run in entry.runs)
    assert np.mean(hits, axis=0).min() >= 0.89


def test_only_exploration_finds_that_the_rejected_have_changed():
    rng = np.random.default_rng(0)
    x = rng.choice([-1.0, 1.0], 6000)
    table = pl.DataFrame({"x": x, "y": ((x > 0) | (np.arange(6000) >= 900)).astype(int)})
    entry = feedback(DecisionTreeClassifier(), table, kinds=["selective"], explore=0.5).fields["selective"]
    plain, exploring = entry.runs
    assert (plain.seen_loss, exploring.steps[-1].true_loss) == (0, 0)
    assert plain.true_loss == pytest.approx(0.5, abs=0.03)
    assert entry.exploration_cost < -0.3


def test_a_model_that_accepts_nothing_sees_nothing():
    part = feedback(lambda inputs, targets: lambda rows: np.zeros(len(rows)), loans(), kinds=["selective"])
    run = part.fields["selective"].runs[0]
    assert (run.seen_loss, run.gap, run.least_loss, run.most_loss) == (None, None, 0, 1)
    assert sections(part.fields["selective"], None, None)


def test_collected_errors_teach_a_clean_boundary_and_spoil_a_noisy_one():
    x = np.random.default_rng(0).normal(size=(8000, 2))
    clean = pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": (np.sin(4 * x[:, 0]) > x[:, 1]).astype(int)})
    taught = feedback(DecisionTreeClassifier(), clean, kinds=["benchmark"]).fields["rounds"]
    assert taught.gain_low > 0
    assert {step.collected_loss_before for step in taught.steps[1:]} == {1}
    assert feedback(DecisionTreeClassifier(), loans(8000), kinds=["benchmark"]).fields["rounds"].progress == "worsens"
    fixed = feedback(sign_rule, loans(), kinds=["benchmark"]).fields["rounds"]
    assert (fixed.progress, fixed.stalls_after, fixed.gain) == ("stalls", 0, 0)


@pytest.mark.parametrize("kind", ["selective", "response", "benchmark"])
@pytest.mark.parametrize("fits", [0, 1])
def test_failed_fits_are_reported(kind, fits):
    left = iter(range(fits))

    def tiring(inputs, targets):
        next(left)
        return sign_rule(inputs, targets)

    part = feedback(tiring, loans(), kinds=[kind])
    assert "feedback-refit-failed" in [finding.code for finding in part.findings]
    assert len(part.fields) == fits
    for entry in part.fields.values():
        assert getattr(entry, "dynamics", getattr(entry, "progress", "undetermined")) == "undetermined"


def test_a_response_that_leaves_one_class_does_not_count_as_settled():
    part = feedback(sign_rule, loans(), response=lambda table, target, predict, rng: (table, target * 0))
    assert part.fields["response"].dynamics == "undetermined"
    assert "feedback-one-class" in [finding.code for finding in part.findings]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": ["selectve"]}, "Did you mean 'selective'"),
        ({"kinds": ["selective"], "accept": "maybe"}, "no item has the label"),
        ({"kinds": ["selective"], "explore": 1}, "--explore"),
        ({"kinds": ["benchmark"], "rounds": 0}, "--rounds"),
        ({"strength": 1}, "needs --feedback response"),
        ({"response": "gamin"}, "Did you mean 'gaming'"),
        ({"response": "outcome", "strength": float("nan")}, "--strength"),
        ({"response": lambda table, *_: table}, "Return a pair"),
        ({"response": lambda table, target, *_: (table, target + 5)}, "only the labels"),
        ({"response": lambda table, target, *_: (table[:5], target)}, "Keep every row"),
        ({"response": lambda: None}, "TypeError"),
    ],
)
def test_bad_options_name_their_remedy(options, message):
    with pytest.raises(suffice.InputError, match=message):
        feedback(sign_rule, loans(500), **options)


@pytest.mark.parametrize(("model", "table"), [(LogisticRegression(), loans(800)), (LinearRegression(), line(800))])
def test_the_verb_repeats_itself_and_draws_every_loop(model, table):
    options = {"target": "y", "period": 80, "feedback": "selective,response,benchmark"}
    result = suffice.lifecycle(model, table, **options)
    assert result.to_json() == suffice.lifecycle(model, table, **options).to_json()
    assert len(sections(result.selective, result.response, result.rounds)) == 3
    assert "A population that responds" in str(result)
