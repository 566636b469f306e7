"""Times in any common spelling, against the datetimes that they were written from."""

import random
from datetime import UTC, datetime, time, timedelta, timezone

import polars as pl
import pytest

from suffice import InputError
from suffice._base._source import Reading, Source
from suffice.tables._open import open_table
from suffice.tables._times import read_times

MOMENTS = [
    datetime(2023, 11, 28) + timedelta(minutes=minutes) for minutes in random.Random(0).sample(range(200_000), 60)
] + [datetime(2024, 3, 1, 0, 5), datetime(2024, 3, 1, 12, 5)]


def times(cells, **reading):
    return read_times(open_table(Source({"t": cells}, Reading(**reading))), "t").to_list()


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y-%m-%d %I:%M:%S %p",
        "%Y/%m/%d {hour}:%M",
        "%d/%m/%Y %H:%M",
        "{month}/{day}/%y %I:%M%p",
        "%d.%m.%Y, %H:%M:%S,000",
        "%B {day}, %Y at %I:%M %p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S %Y",
        "%d-%b-%y %H:%M",
        "%Y%m%dT%H%M%SZ",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%d%b%Y:%H:%M:%S",
        "%Y-%m-%d_%H-%M-%S",
        "%Y-%m-%d %H:%M:%S +0000 UTC",
        "%Y-%m-%dT%H:%M:%S+00:00[Europe/London]",
        "%a %b %d %Y %H:%M:%S GMT+0000 (Greenwich Mean Time)",
        "%Y年{month}月{day}日 %H:%M",
    ],
)
def test_a_spelling_gives_the_times_that_it_was_written_from(form):
    cells = [moment.strftime(form).format(hour=moment.hour, day=moment.day, month=moment.month) for moment in MOMENTS]
    assert times([*cells, "NA", None]) == [*MOMENTS, None, None]


def test_offsets_and_epoch_units_name_the_same_instants():
    instants = [moment.replace(tzinfo=UTC) for moment in MOMENTS]
    zones = [timezone(timedelta(minutes=minutes)) for minutes in (0, 330, -480, -210)]
    local = [instant.astimezone(zones[place % 4]) for place, instant in enumerate(instants)]
    assert times([moment.isoformat() for moment in local]) == MOMENTS
    assert times([moment.strftime("%Y-%m-%d %H:%M %z") for moment in local]) == MOMENTS
    assert times([str(int(t.timestamp()) * 1000 ** (place % 4)) for place, t in enumerate(instants)]) == MOMENTS
    assert times(pl.Series(instants).dt.convert_time_zone("Asia/Tokyo")) == MOMENTS


def test_periods_start_on_their_first_day_and_plain_numbers_stay_numbers():
    cells = ["2024-03", "Mar 2024", "2024-Q2", "Q4 2023", "2024-W10", "1st March 2024", "2024"]
    days = [(2024, 3, 1), (2024, 3, 1), (2024, 4, 1), (2023, 10, 1), (2024, 3, 4), (2024, 3, 1), (2024, 1, 1)]
    assert times(cells) == [datetime(*day) for day in days]
    assert times(["10", "9", "2024.5"]) == [10, 9, 2024.5]
    assert times(["9:30", "1 pm"]) == [time(9, 30), time(13)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["13012024", "01022024"], [(2024, 1, 13), (2024, 2, 1)]),
        ([1152024, 12012023], [(2024, 1, 15), (2023, 12, 1)]),
        (["1.2024", "12.2023"], [(2024, 1, 1), (2023, 12, 1)]),
        (["2024.9", "2024.10"], [(2024, 9, 1), (2024, 10, 1)]),
        ([2024011509, 2024020123], [(2024, 1, 15, 9), (2024, 2, 1, 23)]),
    ],
)
def test_dates_that_look_like_numbers_are_dates(cells, expected):
    assert times(cells) == [datetime(*fields) for fields in expected]


@pytest.mark.parametrize("numbers", [[20121120, 20121121], [1012000, 1022000], [2024.25, 2024.1], [1152024, 1152500]])
def test_numbers_that_look_a_little_like_dates_are_numbers(numbers):
    assert times(numbers) == numbers


def test_an_open_order_of_day_and_month_names_its_option():
    cells = ["01/02/2024", "03/01/2024"]
    with pytest.raises(InputError, match=r"row 1: '01/02/2024' is ambiguous.*--date-order dmy"):
        times(cells)
    assert times(cells, date_order="dmy") == [datetime(2024, 2, 1), datetime(2024, 1, 3)]
    assert times(cells, date_order="mdy") == [datetime(2024, 1, 2), datetime(2024, 3, 1)]
    assert times(["24/02/01"], date_order="ymd") == [datetime(2024, 2, 1)]
    with pytest.raises(InputError, match="--date-order"):
        times(["24/02/01", "24/02/02", "24/02/03"], date_order="mdy")


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        (["13/01/2024", "14/01/2024", "01/13/2024"], "row 3.*another order"),
        (["2024-02-01", "2024-02-30"], "row 2.*not a date"),
        (["2024-02-01 10:00", "2024-02-01 25:00"], "row 2.*not a time"),
        (["2024-02-01 10:00Z", "2024-02-01 11:00"], "row 2.*no time zone"),
        (["2024-02-01 10:00 EST", "2024-07-01 11:00 EDT"], "names its zone"),
        (["early", "late"], "not a date"),
    ],
)
def test_what_cannot_be_placed_in_time_is_refused(cells, problem):
    with pytest.raises(InputError, match=problem):
        times(cells)
