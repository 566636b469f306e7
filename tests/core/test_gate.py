from dataclasses import dataclass, field

import pytest
from scipy import stats

from suffice import Finding, InputError, Result
from suffice._core._gate import Requirement


@dataclass(frozen=True, kw_only=True)
class Scored(Result):
    kind = "scored"
    accuracy: float = 0.95
    recall: float = 0.95
    unknown: float | None = None
    status: str = "fine"
    ok: bool = True
    models: list = field(default_factory=lambda: [{"model": "a-1", "score": 1}, {"model": "b", "score": 3}])


def gate(text, right=950, rows=1000, **fields):
    def interval(confidence):
        return tuple(stats.binomtest(right, rows).proportion_ci(confidence))

    intervals = {("accuracy",): interval, ("recall",): interval}
    return Requirement(text).apply(Scored(verdict="", _intervals=intervals, **fields), 0.95)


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
    ],
)
def test_outcomes(text, outcome):
    assert gate(text).gate == outcome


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
