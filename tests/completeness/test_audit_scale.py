"""The paths that only very large tables take."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import suffice
from suffice.completeness import _fibers
from suffice.completeness._audit.evidence import AuditOptions, audit_evidence
from suffice.completeness._candidates import CandidateColumns, load_candidates
from suffice.completeness._resolution import ResolutionOptions
from suffice.stats import _nearby, _quantiles
from suffice.tables._open import open_table
from suffice.tables._table import WEIGHT


@pytest.fixture
def readings():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 600))
    return {"x": np.where(rng.random(600) < 0.1, np.nan, x), "z": z.round(1), "y": x + z > 0}


@pytest.mark.parametrize("asked", [ResolutionOptions(), ResolutionOptions(bins=2), ResolutionOptions(window=0.1)])
def test_counts_past_32_bits(asked):
    table = open_table({"e": [0.5, 0.5, 1.5, 2.5], "y": [0, 1, 1, 0]})
    weights = pl.Series(WEIGHT, [5 * 2**32, 2**32 + 1, 3 * 2**32, 4 * 2**32 + 7])
    table = replace(table, frame=table.frame.with_columns(weights), weighted=True)
    candidates = load_candidates(table, CandidateColumns(["e"], "y", expects_continuous=bool(asked)))
    figures = audit_evidence(candidates, AuditOptions(resolution=asked)).figures
    assert figures.candidates == 13 * 2**32 + 8
    assert figures.action_counts == {0: 9 * 2**32 + 7, 1: 4 * 2**32 + 1}
    assert figures.certified == (0 if asked.bins else 7 * 2**32 + 7)
    assert figures.worst_fibers[0].errors == (3 * 2**32 if asked.bins else 2**32 + 1)


@pytest.mark.parametrize("bins", [None, 7])
def test_streamed_edges_change_no_audit(readings, monkeypatch, bins):
    held = suffice.audit(readings, evidence="x,z", action="y", bins=bins).to_dict()
    monkeypatch.setattr(_quantiles, "MOST_HELD", 10)
    monkeypatch.setattr(_fibers, "_BATCH_ROWS", 100)
    assert suffice.audit(readings, evidence="x,z", action="y", bins=bins).to_dict() == held


@pytest.mark.parametrize("resolution", [{"window": 0.3, "min_support": 4}, {"neighbors": 5}])
def test_the_order_of_searches_changes_no_audit(readings, monkeypatch, resolution):
    plain = suffice.audit(readings, evidence="x,z", action="y", **resolution).to_dict()
    monkeypatch.setattr(_nearby, "_CACHED_POINTS", 0)
    assert suffice.audit(readings, evidence="x,z", action="y", **resolution).to_dict() == plain
