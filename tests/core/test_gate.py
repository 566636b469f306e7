from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pytest
from scipy import special, stats

from suffice import Finding, InputError, Result
from suffice._core._figures import Conclusion, Detection, Estimated, Exact, LowerLimit, PValue, Ranked, UpperLimit
from suffice._core._gate import Requirement, with_assumptions_checked


@dataclass(frozen=True)
class Count:
    model: Exact[str]
    score: Exact[int]


@dataclass(frozen=True)
class Mean:
    model: Exact[str]
    score: Estimated[float]
    low: Annotated[float, LowerLimit("score")]


@dataclass(frozen=True)
class Pair:
    a: Exact[str]
    b: Exact[str]
    difference: Estimated[float]
    low: Annotated[float, LowerLimit("difference")]
    high: Annotated[float, UpperLimit("difference")]


@dataclass(frozen=True, kw_only=True)
class Scored(Result):
    kind = "scored"
    accuracy: Estimated[float] = 0.95
    recall: Estimated[float] = 0.95
    unknown: Estimated[float | None] = None
    bare: Estimated[float] = 0.5
    undeclared: float = 0.5
    status: Conclusion[str] = "fine"
    ok: Exact[bool] = True
    shifted: Detection[bool] = False
    changed: Detection[bool] = True
    p: PValue[float] = 0.2
    winner: Estimated[str] = "a"
    models: tuple[Count, ...] = (Count("a-1", 1), Count("b", 3))
    means: Ranked[tuple[Mean, ...]] = ()
    pairs: tuple[Pair, ...] = (Pair("current", "new", 0.08, 0.05, 0.1),)


SHIFT = Finding("distribution-shift", "The rows moved.", "warning")


def gate(text, right=950, rows=1000, accept=(), **fields):
    def interval(confidence):
        return tuple(stats.binomtest(right, rows).proportion_ci(confidence))

    intervals = {("accuracy",): interval, ("recall",): interval, ("pairs", 0, "difference"): lambda _: (0.05, 0.1)}
    sets = {("winner",): lambda _: ["a", "b"]}
    return Requirement(text).apply(Scored(_intervals=intervals, _confidence_sets=sets, **fields), 0.95, accept)


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("accuracy >= 0.9", "pass"),
        ("accuracy >= 0.95", "inconclusive"),
        ("accuracy >= 0.99", "fail"),
        ("not accuracy >= 0.95", "inconclusive"),
        ("0.9 < accuracy < 0.92", "fail"),
        ("1 - accuracy <= 0.1", "pass"),
        ("abs(accuracy - 0.95) > 0.001", "inconclusive"),
        ("accuracy == 0.95", "inconclusive"),
        ("unknown > 0", "inconclusive"),
        ("unknown > 0 or used == 0", "pass"),
        ("unknown > 0 and used > 0", "fail"),
        ("unknown > 0 and used >= 0", "inconclusive"),
        ("1 / used > 0", "inconclusive"),
        ("status == 'fine' and ok", "pass"),
        ("status in ('a', 'b')", "fail"),
        ("min(models.score) >= 2", "fail"),
        ("max(models.score) >= 2", "pass"),
        ('models[1].score - models."a-1".score == 2', "pass"),
        ("bare > 0", "inconclusive"),
        ("bare < 1e999", "inconclusive"),
        ("undeclared > 0", "inconclusive"),
        ("not undeclared > 9", "inconclusive"),
        ("undeclared is null", "fail"),
        ("bare + 1 is null", "inconclusive"),
        ("unknown is null", "pass"),
        ("winner == 'a'", "inconclusive"),
        ("winner != 'b'", "inconclusive"),
        ("winner == 'c'", "fail"),
        ("not shifted", "inconclusive"),
        ("shifted == false", "inconclusive"),
        ("not changed", "fail"),
        ("p > 0.05", "inconclusive"),
        ("p < 0.05", "inconclusive"),
        ("p < 0.3", "pass"),
        ('dropped_reasons."no action" == 0', "pass"),
        ("pairs[0].difference >= -0.01", "pass"),
        ('pairs."new"."current".difference >= -0.01', "fail"),
        ('pairs."current"."new".difference >= 0.05', "pass"),
        ('pairs."new"."current".low == -0.1', "pass"),
    ],
)
def test_outcomes(text, outcome):
    assert gate(text).gate == outcome


@pytest.mark.parametrize("text", ["status is not null", "unknown is null", "accuracy + 1 is not null"])
def test_that_a_figure_exists_does_not_bypass_a_broken_assumption(text):
    assert gate(text, findings=(SHIFT,)).gate == "inconclusive"
    assert gate(text, findings=(SHIFT,), accept=[SHIFT.code]).gate == "pass"


def test_four_of_four_is_inconclusive():
    assert gate("accuracy >= 0.9", 4, 4, accuracy=1.0).gate == "inconclusive"


def test_intervals_are_simultaneous_over_the_figures_named():
    figure = gate("accuracy > 0 and recall > 0 and used == 0").gate_figures[0]
    assert (figure.low, figure.high) == pytest.approx(tuple(stats.binomtest(950, 1000).proportion_ci(0.975)))


def test_a_result_with_an_error_never_passes():
    assert gate("accuracy >= 0.9", findings=(Finding("crash", "It crashed.", "error"),)).gate == "inconclusive"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("acuracy > 0", "Did you mean 'accuracy'"),
        ("accuracy", "must be a condition"),
        ("1 > 0", "names no figure"),
        ("models.score > 0", "Use min"),
        ("models[2].score > 0", "has 2 entries"),
        ("status > 1", "text"),
        ("accuracy >", "malformed"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        gate(text)


def test_only_a_pair_by_position_is_warned_of():
    assert [finding.code for finding in gate("pairs[0].difference > 0").findings] == ["gate-by-position"]
    assert gate('pairs."new"."current".difference > 0').findings == ()


def test_not_detected_is_explained():
    assert "proves nothing" in gate("not shifted").gate_reason


def test_a_broken_assumption_voids_all_but_exact_figures_until_it_is_accepted():
    for text in ("accuracy > 0.9", "accuracy > 0.99", "status == 'fine'"):
        assert gate(text, findings=(SHIFT,)).gate == "inconclusive"
    assert gate("used == 0", findings=(SHIFT,)).gate == "pass"
    waived = gate("accuracy > 0.9", findings=(SHIFT,), accept=["distribution-shift"])
    assert (waived.gate, waived.to_dict()["gate_waived"]) == ("pass", ["distribution-shift"])
    assert all("Waived: distribution-shift" in form for form in (str(waived), waived.to_markdown(), waived.to_html()))
    assert gate("accuracy > 0.9", accept=["distribution-shift"]).gate_waived == ()


def test_a_broken_assumption_voids_a_verbs_own_pass():
    assert with_assumptions_checked(Scored(gate="pass", findings=(SHIFT,)), ()).gate == "inconclusive"
    assert with_assumptions_checked(Scored(gate="fail", findings=(SHIFT,)), ()).gate == "fail"


@pytest.mark.parametrize("figure", ["means[0].score", "means[0].low", "max(means.low)"])
def test_the_best_of_twenty_equal_models_seldom_passes(figure):
    rng, requirement = np.random.default_rng(0), Requirement(f"{figure} > 0")

    def passes(truth):
        scores = sorted(rng.normal(truth, size=20), reverse=True)
        intervals = {
            ("means", i, "score"): lambda level, score=score: score + special.ndtri([(1 - level) / 2, (1 + level) / 2])
            for i, score in enumerate(scores)
        }
        means = tuple(Mean(str(i), score, score - 1.96) for i, score in enumerate(scores))
        return requirement.apply(Scored(means=means, _intervals=intervals), 0.95).gate == "pass"

    assert np.mean([passes(0) for _ in range(200)]) <= 0.05
    assert all(passes(4) for _ in range(10))
