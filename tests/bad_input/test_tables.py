"""A seeded slice of the grid of verbs and tables. With SUFFICE_EXHAUSTIVE=1, all of it."""

import os
import random

import polars as pl
import pytest
from bad_input.cases import CASES, VOTES
from bad_input.damage import FORMS, damaged, damages, figures, saved, sound_or_refused

import suffice
from suffice._core._verb import VERBS

EXHAUSTIVE = bool(os.environ.get("SUFFICE_EXHAUSTIVE"))


def some(name, options, count):
    return options if EXHAUSTIVE else random.Random(name).sample(options, count)


def test_every_verb_that_reads_a_table_has_a_case():
    reading = {
        name for name, verb in VERBS.items() if any(option.kind.role == "table" for option in verb.options.values())
    }
    assert reading == {name.partition("-")[0] for name in CASES}


@pytest.mark.parametrize("name", CASES)
def test_a_file_as_people_save_it_gives_the_same_figures(name, tmp_path):
    case = CASES[name]
    clean = figures(case.run(saved(case.table, tmp_path)))
    for form in some(name, list(FORMS)[1:], 1):
        assert figures(case.run(saved(case.table, tmp_path, form))) == clean, form


@pytest.mark.parametrize(
    ("name", "where", "how"),
    [(name, *damage) for name, case in CASES.items() for damage in some(name, damages(case.table), 2)],
)
def test_a_spoilt_table_gives_a_sound_result_or_a_refusal(name, where, how, tmp_path):
    case = CASES[name]
    path = saved(damaged(case.table, where, how), tmp_path)
    # Names are kept as written, so a model may well be called nan.
    sound_or_refused(lambda: case.run(path), may_quote_nan=where.startswith("model"))


@pytest.mark.parametrize(
    ("name", "where", "how", "cause"),
    [
        ("lottery", "a", "one-huge", "'a', row 3.*too large"),
        ("transfer", "b", "huge", "'b', row 1.*too large"),
        ("transfer", "a", "tiny", "'a'.*too small"),
        ("power", "score", "tiny", "'score'.*too small"),
        ("lint-board", "a", "tiny", "'a'.*too small"),
        ("stress", "x", "one-huge", "'x', row 3.*too large"),
        ("stress-regression", "y", "huge", "'y', row 1.*too large"),
        ("lifecycle", "x", "huge", "'x', row 1.*too large"),
        ("judge", "human", "tiny", "'human'.*too small"),
    ],
)
def test_numbers_that_cannot_be_squared_are_refused(name, where, how, cause, tmp_path):
    with pytest.raises(suffice.InputError, match=cause):
        CASES[name].run(saved(damaged(CASES[name].table, where, how), tmp_path))


def test_times_that_are_all_infinite_are_refused(tmp_path):
    with pytest.raises(suffice.InputError, match=r"'t', row 1.*'inf' is not a date"):
        CASES["lifecycle"].run(saved(damaged(CASES["lifecycle"].table, "t", "infinite"), tmp_path))


def test_two_items_give_no_interval_for_agreement():
    result = suffice.labels(pl.DataFrame(VOTES).head(2), raters="r1,r2,r3", level="interval", require="alpha < 0.5")
    assert (result.low, result.high, result.gate) == (None, None, "inconclusive")


@pytest.mark.parametrize(
    ("name", "option", "refused", "accepted"),
    [
        ("power", "confidence", 1 - 1e-16, 1 - 1e-9),
        ("rank-totals", "confidence", 1 - 1e-16, 1 - 1e-9),
        ("transfer", "confidence", 1e-300, 1e-9),
        ("judge", "width", 1e300, 1e50),
        ("lint", "gap", 1e300, 1e50),
    ],
)
def test_an_option_works_at_its_limit_and_is_refused_past_it(name, option, refused, accepted):
    case, table = CASES[name], pl.DataFrame(CASES[name].table)
    with pytest.raises(suffice.InputError, match=f"{option}`? is (too near|past the limit)"):
        case.run(table, **{option: refused})
    assert isinstance(sound_or_refused(lambda: case.run(table, **{option: accepted})), suffice.Result)
