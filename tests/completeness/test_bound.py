"""Intervals from probes and radii."""

import itertools
import json

import numpy as np
import polars as pl
import pytest
from pytest import approx

from suffice import InputError, bound

LAB = {"probe": ["sum", "difference"], "x": [1, 1], "y": [1, -1], "z": [0, 0]}
FIELD = {"z": [4], "probe": ["field"], "y": [1], "x": [3]}
CELLS = {"cell_id": ["a", "b", "c", "d"], "difference": [1, 1, -1, None], "sum": [3, 0, -1, 3]}
BY_HAND = {"measured": LAB, "deployment": FIELD, "radius": 0.5, "threshold": 0}


def ends(result, ending=""):
    return result.table[f"low{ending}"].to_numpy(), result.table[f"high{ending}"].to_numpy()


def codes(result):
    return [finding.code for finding in result.findings]


def test_by_hand_with_columns_in_any_order():
    # The response is 2 sum + difference + 4 z, so the margin is 4 * 0.5 + 2 * 0.1 + 0.3.
    result = bound(CELLS, **BY_HAND, error="difference=0.3,sum=0.1")
    assert result.table.columns == ["cell_id", "status", "side", "low", "high", "threshold"]
    assert result.table["low"].to_list() == [approx(4.5), approx(-1.5), approx(-5.5), None]
    assert result.table["high"].to_list() == [approx(9.5), approx(3.5), approx(-0.5), None]
    assert result.table["status"].to_list() == ["certified", "ambiguous", "certified", "missing"]
    assert result.table["side"].to_list() == ["above", None, "below", None]
    assert (result.residual_size, result.certified_fraction, result.ambiguous_fraction) == (approx(4), 0.5, 0.5)
    assert result.certificate == "predicted" and "no longer than 0.5" in " ".join(result.assumptions)
    assert [finding.examples for finding in result.findings if finding.code == "missing"] == [("d",)]


def test_arrays_agree_with_tables_and_stay_out_of_the_settings():
    readings = np.array([CELLS["sum"], CELLS["difference"]], dtype=float).T
    arrays = {"measured": np.array([[1, 1, 0], [1, -1, 0]]), "deployment": np.array([3, 1, 4]), "readings": readings}
    result = bound(**arrays, radius=np.full(4, 0.5), error=[[0.1, 0.3]], threshold=0)
    np.testing.assert_allclose(ends(result), ends(bound(CELLS, **BY_HAND, error={"sum": 0.1, "difference": 0.3})))
    assert json.loads(result.to_json())["settings"]["radius"] == "an array of 4"


@pytest.mark.parametrize("seed", range(4))
def test_intervals_hold_the_truth_and_their_ends_are_reached(seed):
    rng = np.random.default_rng(seed)
    measured = rng.normal(size=(3, 6)) * [[1e-3], [1], [1e4]]
    target, errors = rng.normal(size=6), np.array([1e-4, 0.2, 500])
    unseen = np.eye(6) - np.linalg.pinv(measured) @ measured
    corners = np.array(list(itertools.product([-1, 1], repeat=4)))
    directions = np.vstack([corners[:, :1] * target, rng.normal(size=(2000, 6))]) @ unseen
    radii = rng.uniform(0.1, 2, len(directions))
    hidden = radii[:, None] * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    points = rng.normal(size=hidden.shape) @ (np.eye(6) - unseen) + hidden
    readings = points @ measured.T + errors * np.vstack([corners[:, 1:], rng.uniform(-1, 1, (2000, 3))])
    truth = points @ target
    result = bound(
        measured=measured, deployment=target, readings=readings, radius=radii, error=[errors], threshold=0, truth=truth
    )
    low, high = ends(result)
    place = (truth - low) / (high - low)
    assert (place.min(), place.max()) == (approx(0, abs=1e-7), approx(1, abs=1e-7))
    assert result.false_certificates == 0 < result.certified < result.candidates


def test_every_deployment_probe_has_to_be_clear():
    field = {"probe": ["near", "far"], "x": [1, 0], "y": [1, 0], "z": [0, 2]}
    table = {"guess_near": [1, 1, 5], "guess_far": [-3, 0.5, 3], "limit": [0, 0, 5]}
    result = bound(table, measured=LAB, deployment=field, estimate="guess_*", radius=1, threshold="near=limit,far=0")
    assert result.table["status"].to_list() == ["certified", "ambiguous", "ambiguous"]
    assert [(r.name, r.residual_size, r.above, r.below) for r in result.responses] == [
        ("near", 0, 2, 0),
        ("far", 2, 1, 1),
    ]


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_touching_the_threshold_certifies_nothing(scale):
    estimates = np.array([0.1 + 0.2, -0.3, 0.300001]) * scale
    result = bound(measured=[1, 0], deployment=[0, 1], estimate=estimates, radius=0.3 * scale, threshold=0)
    assert result.table["status"].to_list() == ["ambiguous", "ambiguous", "certified"]


def test_repeated_probes_narrow_each_other_or_contradict():
    readings = [[1, 2.3], [1, 2], [1, 2.5], [1, np.nan]]
    setting = {"measured": [[1, 0], [2, 0]], "deployment": [1, 1], "radius": 0.5, "threshold": 0}
    result = bound(**setting, readings=readings, error=[[0.1, 0.2]])
    assert result.table["status"].to_list() == ["certified", "certified", "infeasible", "missing"]
    np.testing.assert_allclose(ends(result), [[0.55, 0.4, np.nan, np.nan], [1.6, 1.6, np.nan, np.nan]])
    assert result.measured_rank == 1 and {"dependent-probes", "infeasible"} <= set(codes(result))


@pytest.mark.parametrize("error", [0, 0.05])
def test_dependent_probes_hold_the_truth(error):
    rng = np.random.default_rng(0)
    measured = rng.normal(size=(5, 2)) @ rng.normal(size=(2, 4))
    points, target = rng.normal(size=(300, 4)), rng.normal(size=4)
    radii = np.linalg.norm(points - points @ np.linalg.pinv(measured, rcond=1e-10) @ measured, axis=1)
    readings = points @ measured.T + rng.uniform(-error, error, (300, 5))
    result = bound(
        measured=measured,
        deployment=target,
        readings=readings,
        radius=radii,
        error=error,
        threshold=0,
        truth=points @ target,
    )
    assert (result.measured_rank, result.checked, result.coverage) == (2, 300, 1)


def test_nearly_dependent_probes_magnify_errors_and_pass_no_gate_without_them():
    setting = {"measured": [[1, 0], [1, 1e-5]], "deployment": [0, 1], "readings": [[1, 1.01]], "radius": 1}
    exact = bound(**setting, threshold=0, require="certified == 1")
    assert exact.gate == "inconclusive" and "nearly-dependent-probes" in codes(exact)
    assert ends(bound(**setting, threshold=0, error=0.01)) == (approx([-1000]), approx([3000]))
    assert bound(measured=[[1, 0], [1, 1e-12]], deployment=[0, 1]).residual_size == approx(1)


def test_own_gradients_bound_a_nonlinear_response():
    x, hidden = np.random.default_rng(0).uniform([[-2], [-0.5]], [[2], [0.5]], (2, 500))
    hidden[:50] = 0.5 * np.sign(x[:50])
    table = {"x": x, "at_zero": np.sin(x), "d_x": np.cos(x), "d_h": x, "true": np.sin(x) + x * hidden + hidden**2}
    lab = {"probe": ["x"], "h": [0], "x": [1]}
    setting = {
        "measured": lab,
        "gradient": "d_*",
        "estimate": "at_zero",
        "radius": 0.5,
        "threshold": 0,
        "truth": "true",
    }
    result = bound(table, **setting, curvature=2)
    assert result.coverage == 1
    assert ends(result)[1][:50] == approx(table["true"][:50])
    refuted = bound(table, **setting, curvature=0, require="certified > 0")
    assert refuted.coverage < 0.91 and refuted.gate == "inconclusive" and "refute" in refuted.verdict
    waived = bound(table, **setting, curvature=0, require="certified > 0", accept="assumptions-refuted")
    assert (waived.gate, waived.gate_waived) == ("pass", ("assumptions-refuted",))
    assert bound(table, **setting, curvature=0, require="coverage == 1").gate == "fail"


def test_curvature_covers_the_measured_displacement_too():
    result = bound(measured=[2, 0], deployment=[1, 0], readings=[6], radius=4, curvature=2, threshold=0)
    assert ends(result) == (approx([3 - 25]), approx([3 + 25]))


@pytest.mark.parametrize("seed", range(5))
def test_greedy_choice_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    measured, targets, pool = rng.normal(size=(2, 7)), rng.normal(size=(3, 7)), rng.normal(size=(12, 7))
    prices = rng.uniform(1, 3, 12)
    plan = bound(measured=measured, deployment=targets, pool=pool, prices=prices).plan

    def largest(probes):
        return np.linalg.norm(targets - targets @ np.linalg.pinv(probes) @ probes, axis=1).max()

    for step in plan:
        falls = np.array([largest(measured) - largest(np.vstack([measured, probe])) for probe in pool])
        assert int(step.probe) == np.argmax(falls / prices)
        measured = np.vstack([measured, pool[int(step.probe)]])
        assert step.residual_size == approx(largest(measured), abs=1e-9)
    assert len(plan) == 5 and plan[-1].cost == approx(sum(step.price for step in plan))


def test_greedy_goes_on_through_ties_and_keeps_to_the_budget():
    lab = {"probe": ["x"], "x": [1], "y": [0], "z": [0]}
    field = {"probe": ["p", "q"], "x": [0, 0], "y": [1, 0], "z": [0, 1]}
    pool = {"probe": ["again", "z", "y"], "price": [0.1, 3, 2], "z": [0, 1, 0], "y": [0, 0, 1], "x": [1, 0, 0]}
    setting = {"measured": lab, "deployment": field, "pool": pool, "radius": 1, "threshold": 0.5}
    plan = bound({"x": [1]}, **setting).plan
    assert [(s.probe, s.cost, s.residual_size, s.forecast_fraction) for s in plan] == [("y", 2, 1, 0), ("z", 5, 0, 1)]
    short = bound({"x": [1]}, **setting, prices="again=1,y=4,z=1", budget=4.5)
    assert [step.probe for step in short.plan] == ["z"] and "pool-falls-short" in codes(short)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"deployment": {"probe": ["f"], "x": [1], "y": [1], "w": [1]}}, "only one of them has 'z' and 'w'"),
        ({"deployment": [3, 1, 4]}, "one is an array and one a table"),
        ({"measured": [1, 0], "deployment": [1, 0, 0]}, "3 coordinates, but `measured` has 2"),
        ({"measured": [[1, 0], [1]]}, "equally long rows"),
        ({"measured": [1, np.nan]}, "holds NaN"),
        ({"measured": [1, 0], "deployment": [1, 1]}, "Give readings="),
        ({"measured": LAB | {"z": [0, None]}}, "column 'z', row 2 is empty"),
        ({"measured": LAB | {"probe": ["sum", "sum"]}}, "empty or repeated"),
        ({"measured": LAB | {"x": [0, 1], "y": [0, 1]}}, "all zeros"),
        ({"measured": LAB | {"probe": ["sum", "diff"]}}, "no column 'diff'"),
        ({"readings": np.ones((4, 2))}, "Give a dict by name"),
        ({"readings": "sum"}, "differs for each of the 2"),
        ({"radius": [1, 2]}, "there are 4 candidates"),
        ({"radius": -1}, "cannot be negative"),
        ({"radius": "sum"}, "row 3.* is negative"),
        ({"radius": [1, 1, 1, np.inf]}, "infinite"),
        ({"radius": None}, "needs `radius`"),
        ({"threshold": float("nan")}, "must be a finite number"),
        ({"error": "sum=1"}, "no value for difference"),
        ({"error": "sun=1,difference=1"}, "'sun', which is no measured probe"),
        ({"pool": LAB, "prices": "sum=0,difference=1"}, "price above 0"),
        ({"budget": 1}, "needs `pool`"),
        ({"response": "h"}, "one of the two ways"),
        ({"deployment": None}, "no assumptions"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        bound(CELLS, **BY_HAND | change)


def test_command_line_with_files(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {"lab": LAB, "field": FIELD, "cells": CELLS, "pool": FIELD | {"probe": ["<oven>"]}}.items():
        pl.DataFrame(table).write_csv(f"{name}.csv")
    probes = "bound --measured lab.csv --deployment field.csv --pool pool.csv"
    command = f"{probes} cells.csv --radius 0.5 --threshold -2 -o out.csv --html out.html --json".split()
    done = cli(*command, "--require", "certified_fraction > 0.5")
    assert (done.status, json.loads(done.out)["certified"]) == (1, 2)
    assert done.out == cli(*command, "--require", "certified_fraction > 0.5").out
    assert pl.read_csv("out.csv")["status"].to_list() == ["certified", "certified", "ambiguous", "missing"]
    page = (tmp_path / "out.html").read_text()
    assert "Intervals for field" in page and "&lt;oven&gt;" in page and "<oven>" not in page
    assert "residual size of up to 4" in " ".join(cli(*probes.split()).out.split())
    assert cli(*probes.split(), "-o", "lab.csv").status == 2
