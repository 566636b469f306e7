"""Rows that trip engines up, and the comparison of an engine's result with the local one."""

import numpy as np
import polars as pl

import suffice

GAP, SCORE, WORD = "band.gap (eV)", "it's `x`", 'a "word"'
EXPRESSION = '"band.gap (eV)" > 0.25 and (u == 1 or sqrt("it\'s `x`") < 0.7)'


def awkward_rows(rows=3000, seed=0):
    rng = np.random.default_rng(seed)

    def holed(values):
        values = values.astype(float)
        for special in (np.nan, -0.0, 0.0):
            values[rng.random(rows) < 0.03] = special
        return pl.Series(values).scatter(np.flatnonzero(rng.random(rows) < 0.03), None)

    gap, bit = rng.normal(size=rows), rng.integers(0, 2, rows)
    words = ["red", " red ", "it's", 'say "a,b"', "back\\slash", "NA", "é", "e\u0301", None]
    return pl.DataFrame(
        {
            "name": [f"m{number}" for number in rng.permutation(rows)],
            "u": holed(bit),
            "U": holed(rng.integers(0, 3, rows)),
            GAP: holed(gap),
            SCORE: holed(np.round(gap + rng.normal(size=rows), 2)),
            WORD: pl.Series([words[pick] for pick in rng.integers(0, len(words), rows)], dtype=pl.String),
            "family": rng.integers(0, rows // 10, rows),
            "y": pl.Series(np.where(bit ^ (rng.random(rows) < 0.01), "go", "stop")).scatter([3, 7], None),
        }
    )


def comparable(result):
    values = result.to_dict()
    for option in ("engine", "master", "sample_rows"):
        values["settings"].pop(option, None)
    return values


def assert_equal(found, expected):
    assert found == expected, {
        key: (found.get(key), value) for key, value in expected.items() if found.get(key) != value
    }


def assert_same_audit(local, remote, engine=None, **options):
    expected, found = suffice.audit(local, **options), suffice.audit(remote, engine=engine, **options)
    assert_equal(comparable(found), comparable(expected))
    assert found.fiber_table.equals(expected.fiber_table)
    return found


def assert_same_decisions(certificate, local, remote, engine=None, **options):
    expected = suffice.decide(certificate, local, **options)
    found = suffice.decide(certificate, remote, engine=engine, **options)
    assert expected.decided > 0
    assert_equal(comparable(found), comparable(expected))
    return expected, found
