"""A few seeded mutations for each parser. With SUFFICE_EXHAUSTIVE=1, many."""

import os
import random

import polars as pl
import pytest
from bad_input.cases import SCREEN
from bad_input.damage import as_text, sound_or_refused
from bad_input.parsers import TARGETS, expression, package, schedule, study

import suffice
from suffice.tables._bytes import zstd

_SLOW = (package, schedule, study)


@pytest.mark.parametrize("target", TARGETS)
def test_only_an_input_error_comes_out(target, tmp_path):
    for seed in range(500 if os.environ.get("SUFFICE_EXHAUSTIVE") else 3 if target in _SLOW else 8):
        print("seed", seed)
        (folder := tmp_path / str(seed)).mkdir()
        sound_or_refused(lambda: target(random.Random(seed), folder), may_quote_nan=target is expression)  # noqa: B023


def test_a_table_packed_with_zstd_is_read(tmp_path):
    (tmp_path / "t.csv.zst").write_bytes(zstd.compress(as_text(SCREEN).encode()))
    packed, plain = (
        suffice.audit(path, evidence="id", action="y") for path in (tmp_path / "t.csv.zst", pl.DataFrame(SCREEN))
    )
    assert (packed.candidates, packed.fibers) == (plain.candidates, plain.fibers) == (60, 60)
