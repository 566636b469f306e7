"""The safety net, against hand calculations and queueing arithmetic."""

from collections import deque

import numpy as np
import polars as pl
import pytest

from suffice import InputError
from suffice._base._source import Source
from suffice._core._result import plain
from suffice.report._views.lifecycle_downstream import sections
from suffice.robustness._adapter import Predictions
from suffice.robustness._context import scorers_for
from suffice.robustness._dataset import DatasetColumns, load_dataset
from suffice.robustness._lifecycle.learner import Learner
from suffice.robustness._lifecycle.review_queue import first_collapse, serve
from suffice.robustness._lifecycle.safety_net import SafetyNetOptions, run_downstream
from suffice.robustness._lifecycle.stream import Simulation, StreamOptions, make_stream

START = 100


def life_of(y, delay=0, classes=True):
    table = pl.DataFrame({"x": np.asarray(y, dtype=float), "y": y})
    dataset = load_dataset(Source(table), DatasetColumns(target="y", is_classes=classes))
    scorer = scorers_for(dataset, ["cost" if classes else "mae"], None)[0]
    return Simulation(
        make_stream(dataset, StreamOptions(start=START, delay=delay), 0),
        Learner(None, dataset, None, 0),
        scorer,
        0.95,
        0,
    )


def coin(rows):
    return life_of(np.random.default_rng(1).integers(0, 2, START + rows))


def answers_of(life, unsure, wrong=False):
    values = np.abs(life.stream.service.truth - wrong)
    second = np.abs(1 - values - np.where(unsure, 0.6, 0.99))
    return Predictions(values, np.column_stack([1 - second, second]))


def net_of(life, answers, **options):
    return run_downstream(life, answers, True, SafetyNetOptions(**options)).fields["downstream"]


def failing(life):
    return Predictions(np.full(len(life.stream.service), np.nan))


def test_queue_by_hand():
    # Reviews take 4 rows, and begin at 0, 4 and 8. Row 2 would wait 6, and row 9 until 12.
    queue = serve(np.array([0, 1, 2, 3, 9]), 10, 25, 5)
    assert queue.waits[queue.reviewed].tolist() == [0, 3, 5]
    assert queue.arrivals[queue.expired].tolist() == [2]
    assert queue.arrivals[queue.waiting].tolist() == [9]
    assert queue.backlog.tolist() == [0, 1, 2, 3, 2, 2, 2, 1, 0, 1]


@pytest.mark.parametrize("seed", range(20))
def test_queue_matches_one_that_steps_through_every_row(seed):
    rng = np.random.default_rng(seed)
    comes, each, patience = rng.random(400) < rng.random(), int(rng.integers(1, 9)), int(rng.integers(0, 30))
    line, free, served, backlog = deque(), 0, [], []
    for row in range(400):
        line += [row] * int(comes[row])
        if line and free <= row:
            served.append(line.popleft())
            free = row + each
        while line and row - line[0] >= patience:
            line.popleft()
        backlog.append(len(line))
    queue = serve(np.flatnonzero(comes), 400, 100 / each, patience)
    assert queue.arrivals[queue.reviewed].tolist() == served
    assert queue.arrivals[queue.waiting].tolist() == list(line)
    assert queue.backlog.tolist() == backlog


def test_mean_wait_is_that_of_a_geo_d_1_queue():
    chance, each = 0.14, 5
    queue = serve(np.flatnonzero(np.random.default_rng(0).random(10**6) < chance), 10**6, 100 / each, None)
    assert queue.waits.mean() == pytest.approx(chance * each * (each - 1) / (2 * (1 - chance * each)), rel=0.04)


def test_a_queue_with_room_to_spare_does_not_give_way():
    rng, edges = np.random.default_rng(0), np.arange(0, 6001, 100)
    queues = [serve(np.flatnonzero(rng.random(6000) < 0.08), 6000, 10, None) for _ in range(200)]
    assert sum(first_collapse(queue, edges) is not None for queue in queues) <= 10


def test_a_shift_overwhelms_the_reviewers_where_it_is_planted():
    life, row = coin(6000), np.arange(6000)
    answers = answers_of(life, np.where(row < 3050, row % 20 == 0, row % 2 == 0))
    net = net_of(life, answers, review_below=0.8, review_capacity=10)
    assert net.collapse.row == pytest.approx(START + 3050, abs=3)
    assert net.waiting_at_end == pytest.approx(2950 * (0.5 - 0.1), abs=2)
    assert not net.collapse.recovers
    assert sum(route.cases for route in net.routes) == 6000
    # The demand, less the backlog that passes for chance.
    assert net.capacity_needed == pytest.approx(50 - 3 * 150**0.5 / 29.5, abs=0.1)
    assert not net_of(life, answers, review_below=0.8, review_capacity=net.capacity_needed).gives_way
    # The model was right all along, and the fallback is a coin: 40% of rows, half of them wrong.
    impatient = net_of(life, answers, review_below=0.8, review_capacity=10, patience=50)
    assert impatient.longest_wait <= 50
    assert impatient.collapse.loss.net_is == "worse"
    assert impatient.collapse.loss.change == pytest.approx(0.2, abs=0.02)
    kept = net_of(life, answers, review_below=0.8, review_capacity=10, patience=50, fallback="model")
    assert kept.collapse.loss.net_is == "the same"
    assert [section.title for section in sections(impatient)] == ["The safety net", "The queue for review"]


def test_costs_by_hand():
    life, unsure = coin(1000), np.arange(1000) % 5 == 0
    net = net_of(life, answers_of(life, unsure, unsure), review_below=0.8, review_cost=2, error_cost=30)
    assert (net.loss.with_net, net.loss.alone, net.peak_backlog) == (0, 0.2, 0)
    assert (net.cost.with_net, net.cost.alone) == pytest.approx((0.4, 6))


def test_time_outs_and_reviewers_errors_come_at_their_rates():
    life = coin(20_000)
    options = {"timeout_rate": 0.3, "review_capacity": 100, "review_error": 0.1}
    net = net_of(life, answers_of(life, False), **options)
    assert (net.loss.alone, net.routes[1].loss) == pytest.approx((0.3, 0.1), abs=0.012)
    assert plain(net) == plain(net_of(life, answers_of(life, False), **options))
    unhelped = net_of(life, answers_of(life, False), timeout_rate=0.3, fallback="model")
    assert unhelped.unanswered == unhelped.timed_out == net.timed_out


def test_the_interval_of_the_change_covers():
    life, rng, covered = coin(1200), np.random.default_rng(0), 0
    for _ in range(200):
        unsure = np.repeat(rng.random(120) < 0.3, 10)
        answers = answers_of(life, unsure, unsure & (rng.random(1200) < 0.4))
        loss = net_of(life, answers, review_below=0.8).loss
        covered += loss.low <= -0.12 <= loss.high
    assert covered >= 182


@pytest.mark.parametrize("delay", [0, 7])
def test_fallbacks_use_only_known_labels(delay):
    y = np.random.default_rng(0).integers(0, 3, 500)
    known = [y[: max(START, row - delay)] for row in range(START, 500)]
    for classes, fallback, losses in [
        (True, None, y[START:] != [np.bincount(seen).argmax() for seen in known]),
        (True, "last", y[START:] != [seen[-1] for seen in known]),
        (True, "2", y[START:] != 2),
        (False, "majority", abs(y[START:] - [seen.mean() for seen in known])),
        (False, 0, y[START:]),
        (False, lambda table: table["x"] + 0.25, np.array(0.25)),
    ]:
        life = life_of(y, delay, classes)
        assert net_of(life, failing(life), fallback=fallback, timeout_rate=0.1).loss.with_net == pytest.approx(
            losses.mean()
        )


def test_a_rule_from_a_file_whose_gaps_are_counted(tmp_path):
    (tmp_path / "rules.py").write_text("def ones(table):\n    return [1 if x else None for x in table['x']]\n")
    life = coin(400)
    net = net_of(life, failing(life), fallback=f"{tmp_path / 'rules.py'}:ones")
    assert net.unanswered == (life.stream.service.truth == 0).sum() == round(400 * net.loss.with_net)


def test_nothing_asked_and_nothing_caught():
    life = coin(400)
    assert not run_downstream(life, failing(life), False, SafetyNetOptions()).fields
    assert sections(None) == []
    part = run_downstream(
        life, answers_of(life, False), True, SafetyNetOptions(review_capacity=5, fallback=lambda t: t["x"])
    )
    assert [finding.code for finding in part.findings] == ["net-unused"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"review_below": 0.7}, "needs probabilities"),
        ({"patience": 3}, "needs --review-capacity"),
        ({"fallback": "lats"}, "Give majority"),
        ({"fallback": 7}, "a label"),
        ({"fallback": lambda table: 1 / 0}, "ZeroDivisionError"),
        ({"fallback": lambda table: [1]}, "shape"),
    ],
)
def test_bad_requests(options, message):
    life = coin(400)
    with pytest.raises(InputError, match=message):
        net_of(life, failing(life), **options)
