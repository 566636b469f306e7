"""Intervals from declared constraints."""

import itertools

import numpy as np
import pytest
from pytest import approx

from suffice import InputError, bound


def solved(response, *constraints, table=None, unknown="h", threshold=0):
    table = table or {"b": [1]}
    return bound(table, response=response, unknown=unknown, constraint=constraints, threshold=threshold)


def rows(result):
    return result.table.select("status", "low", "high").rows()


def test_bounds_through_columns_by_hand():
    table = {"b": [0.5, 0, 0, None], "centre": [1, 0.4, None, 0]}
    result = solved("b + 0.9*h", "abs(h - centre) <= 0.12", "-2 <= h <= 1", table=table, threshold=0.4)
    assert rows(result) == [
        ("certified", approx(1.292), approx(1.4)),
        ("ambiguous", approx(0.252), approx(0.468)),
        ("ambiguous", approx(-1.8), approx(0.9)),
        ("missing", None, None),
    ]
    assert "constraint-skipped" in [finding.code for finding in result.findings]
    assert "Every candidate satisfies abs(h - centre) <= 0.12." in result.assumptions


@pytest.mark.parametrize("units", [(1, 1), (1e-9, 1e-9), (1e8, 1e-6)])
def test_joint_constraints_match_the_vertices(units):
    rng = np.random.default_rng(0)
    cuts, limits, objectives = rng.normal(size=(200, 2, 2)), rng.normal(0.3, 1, (200, 2)), rng.normal(size=(200, 2))
    table = {f"a{i}{j}": cuts[:, i, j] / units[j] for i in range(2) for j in range(2)}
    table |= {f"b{i}": limits[:, i] for i in range(2)} | {f"c{i}": objectives[:, i] / units[i] for i in range(2)}
    constraints = [f"a{i}0*u + a{i}1*v <= b{i}" for i in range(2)] + [f"abs(u) <= {units[0]} and abs(v) <= {units[1]}"]
    result = solved("c0*u + c1*v", *constraints, table=table, unknown="u,v")
    for found, cut, limit, objective in zip(rows(result), cuts, limits, objectives, strict=True):
        a, b = np.vstack([cut, np.eye(2), -np.eye(2)]), np.r_[limit, np.ones(4)]
        pairs = [list(pair) for pair in itertools.combinations(range(6), 2) if np.linalg.det(a[list(pair)])]
        corners = [np.linalg.solve(a[pair], b[pair]) for pair in pairs]
        values = [objective @ corner for corner in corners if (a @ corner <= b + 1e-9).all()]
        assert found[1:] == (approx((min(values), max(values))) if values else (None, None))
        assert (found[0] == "infeasible") == (not values)
    assert min(result.statuses[name] for name in ("certified", "ambiguous", "infeasible")) > 10


def test_equalities_can_fix_a_response_without_fixing_its_unknowns():
    result = solved(["total: h + k", "part: h"], "h + k == b", unknown=["h", "k"])
    assert result.table.select("status", "side_total", "low_total", "low_part").rows() == [
        ("unbounded", "above", approx(1), -np.inf)
    ]


@pytest.mark.parametrize(
    ("constraints", "status"),
    [
        (["h >= 5"], "unbounded"),
        (["h + k >= 5", "k <= 1"], "unbounded"),
        (["2 <= h <= 1"], "infeasible"),
        (["2 <= h <= 3", "b < 0"], "infeasible"),
        (["h + k >= 5", "h <= 2", "k <= 2.999"], "infeasible"),
        (["h + k == 5", "h - k == 1", "h == 3.001"], "infeasible"),
    ],
)
def test_unbounded_and_infeasible_are_named_and_never_certified(constraints, status):
    result = solved("h + 0*k", *constraints, unknown="h,k")
    assert (rows(result)[0][0], result.certified) == (status, 0)
    assert status in [finding.code for finding in result.findings]
    assert status in result.to_html()


@pytest.mark.parametrize("joint", ["k == 0", "h + k <= 1e15 and k >= 0"])
def test_a_small_coefficient_is_not_rounded_away(joint):
    table = {"b": [1]}
    result = solved("k - 1e-13*h + b", "0 <= h <= 1e14", "k <= 1", joint, table=table, unknown="h,k")
    assert result.certified == 0


@pytest.mark.parametrize(
    "constraint", ["0 <= h - (b + 0.2 - 0.3) <= 1 and k == 0", "h + k >= b + 0.2 - 0.3 and h <= 1 and k == 0"]
)
def test_rounding_does_not_lift_an_interval_off_the_threshold(constraint):
    result = solved("h", constraint, table={"b": [0.1, 0.1001]}, unknown="h,k")
    assert result.table["status"].to_list() == ["ambiguous", "certified"]


def test_truth_counts_false_certificates():
    table = {"b": [2, 2, 2], "h": [0, 9, 9], "true": [2.5, -1, None]}
    result = bound(table, response="b + h", unknown="h", constraint="abs(h) <= 1", threshold=0, truth="true")
    assert (result.checked, result.coverage, result.false_certificates) == (2, 0.5, 1)
    assert "Assumptions refuted" in str(result)


@pytest.mark.parametrize(
    ("response", "constraint", "message"),
    [
        ("h * h", "h <= 1", "not linear"),
        ("b / h", "h <= 1", "not linear"),
        ("h", "abs(h) >= 1", "not linear"),
        ("h", "h <= 1 or h >= 2", "only with and"),
        ("h", "h != 1", "must compare"),
        ("h > 1", "h <= 1", "make a value"),
        ("h + g", "h <= 1", "no column 'g'.*`unknown`"),
        ("H", "h <= 1", "only in case"),
        ("b", "b <= 1", "No formula uses h"),
    ],
)
def test_bad_formulas_are_named(response, constraint, message):
    with pytest.raises(InputError, match=message):
        solved(response, constraint)
