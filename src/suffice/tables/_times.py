"""Times as people and programs write them. Each cell is split into date, clock and zone, which Polars parses."""

from collections.abc import Sequence

import polars as pl

from suffice._base._errors import InputError
from suffice.tables._columns import PLACEHOLDERS, as_text, typed_columns
from suffice.tables._table import Table

_PARTS = (
    r"^(?:(?P<date>.*?)(?:[T_]|,? +(?:AT +)?)|)"
    r"(?P<clock>\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]\.?M\.?)?|\d{1,2} ?[AP]\.?M\.?)"
    r" ?(?P<zone>(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|[A-Z]{1,5})?(?P<year> \d{4})?$"
)
_RESPELLINGS = (
    (r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\.?,? +", ""),
    (r"^(\d{8})T?(\d\d)(\d\d)(\d\d)", "${1}T${2}:${3}:${4}"),
    (r"([+-]\d\d:?\d\d) ?(?:[A-Z]+|\(.*\)|\[.*\])$", "${1}"),  # Go, JavaScript and Java add the zone's name.
    (r"^(\d\d?/?[A-Z]{3}/?\d+):", "${1} "),  # Web servers and SAS.
    (r"^(\d{4}-\d\d-\d\d[T_ ]\d\d)[-.](\d\d)[-.](\d\d)", "${1}:${2}:${3}"),  # As in the names of files.
    (r"^(\d{4}-\d\d-\d\d[T_ ]\d\d)$", "${1}:00"),
    (r"^(\d{4})\u5e74(\d+)\u6708(\d+)\u65e5", "${1}-${2}-${3}"),
)
# Dates that look like numbers, but do not sort as numbers: 31012024, 1.2024 and 2024.10 after 2024.9.
_YEAR = r"(19[7-9]\d|20\d\d)"
_DAY_AND_MONTH, _MONTH = rf"^(\d\d?)(\d\d){_YEAR}$", r"(0?[1-9]|1[0-2])"
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p")
# Each shape of date that has one meaning, with what completes it and its format. The fields are joined by hyphens.
_DATES = (
    (r"\d{4}-\d\d?-\d\d?", "", "%Y-%m-%d"),
    (r"\d{8}", "", "%Y%m%d"),
    (r"\d{4}-\d\d?", "-1", "%Y-%m-%d"),
    (r"\d\d?-\d{4}", "-1", "%m-%Y-%d"),
    (r"\d{4}", "-1-1", "%Y-%m-%d"),
    (r"\d{4}-W\d\d", "-1", "%G-W%V-%u"),
    (r"\d{4}-[A-Z]+-\d\d?", "", "%Y-%B-%d"),
    (r"\d\d?-[A-Z]+-\d{4}", "", "%d-%B-%Y"),
    (r"\d\d?-[A-Z]+-\d\d", "", "%d-%B-%y"),
    (r"[A-Z]+-\d\d?-\d{4}", "", "%B-%d-%Y"),
    (r"[A-Z]+-\d{4}", "-1", "%B-%Y-%d"),
    (r"\d{4}-[A-Z]+", "-1", "%Y-%B-%d"),
)
_LONG_YEAR, _SHORT_YEAR = r"\d\d?-\d\d?-\d{4}", r"\d\d?-\d\d?-\d\d"
_ORDERS = {
    "dmy": ((_LONG_YEAR, "", "%d-%m-%Y"), (_SHORT_YEAR, "", "%d-%m-%y")),
    "mdy": ((_LONG_YEAR, "", "%m-%d-%Y"), (_SHORT_YEAR, "", "%m-%d-%y")),
    "ymd": ((r"\d\d-\d\d?-\d\d?", "", "%y-%m-%d"),),
}
_EPOCH_SECONDS = (3e8, 4.2e9)
"""1979 to 2103. A thousand times as much is milliseconds, and so on."""
_MICROSECONDS = pl.Datetime("us")


def read_times(table: Table, name: str) -> pl.Series:
    """A column as values that sort as its times do, with null for empty cells.

    They are datetimes, in UTC where the cells have zones. Durations, times of day and numbers that are no Unix
    times, such as steps or years, keep their own type.
    """
    dtype = table.dtype(name)
    if dtype.is_temporal():
        times = table.frame.select(table.raw(name).alias(name)).collect().to_series()
        if isinstance(dtype, pl.Datetime):
            return times.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if dtype.time_zone else times
        return times.cast(_MICROSECONDS) if dtype == pl.Date else times
    written = table.frame.select(as_text(table, name).alias(name)).collect().to_series()
    cells = written.filter(~written.is_in(PLACEHOLDERS)).drop_nulls().unique(maintain_order=True)
    are_numbers = dtype.is_numeric() or cells.str.contains(r"^[+-]?[\d ']*([.,]\d*)?([eE][+-]?\d+)?$").all()
    spelled = _numerals_as_dates(cells) if are_numbers else cells
    if spelled is None:
        [column] = typed_columns(table, [name], numbers=[name])
        return _from_epoch(table.frame.select(column.values.alias(name)).collect().to_series())
    times = _parsed(table, name, cells, _split(spelled))
    return written.replace_strict(cells, times, default=None, return_dtype=times.dtype)


def _numerals_as_dates(cells: pl.Series) -> pl.Series | None:
    """Numerals with marks between their fields, if all are dates that would be misread as numbers."""

    def all_fit(pattern: str) -> bool:
        return len(cells) > 1 and cells.head(1).str.contains(pattern).all() and cells.str.contains(pattern).all()

    year_first = rf"^{_YEAR}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
    if all_fit(rf"{year_first}([01]\d|2[0-3])$"):
        return cells.str.replace(r"(\d\d)$", " ${1}:00")
    if all_fit(_DAY_AND_MONTH) and not all_fit(f"{year_first}$") and not all_fit("000$"):
        return cells.str.replace(_DAY_AND_MONTH, "${1}-${2}-${3}")
    has_late_months = all_fit(rf"^{_YEAR}\.{_MONTH}$") and cells.str.contains(r"\.1\d$").any()
    return cells if has_late_months or all_fit(rf"^{_MONTH}\.{_YEAR}$") else None


def _from_epoch(numbers: pl.Series) -> pl.Series:
    """Each cell's size shows its unit, so a log that changed from seconds to milliseconds still sorts."""
    number = pl.col(numbers.name)
    microseconds = pl.coalesce(
        pl.when((number / per_second).is_between(*_EPOCH_SECONDS)).then(number * (1e6 / per_second))
        for per_second in (1, 1e3, 1e6, 1e9)
    )
    times = numbers.to_frame().select(microseconds.round().cast(pl.Int64).cast(_MICROSECONDS)).to_series()
    return times.alias(numbers.name) if times.null_count() == numbers.null_count() else numbers


def _parsed(table: Table, name: str, cells: pl.Series, parts: pl.DataFrame) -> pl.Series:
    def refuse(is_odd: pl.Series, problem: str) -> None:
        if is_odd.any():
            raise InputError(f"{table.place(name, _as_in_file(table, name, cells.filter(is_odd)[0]))} {problem}")

    remedy = "Write it as in 2024-01-31 or 2024-01-31 14:30:00."
    clock = parts.select(pl.coalesce(pl.col("clock").str.to_time(form, strict=False) for form in _CLOCKS)).to_series()
    refuse(parts["clock"].is_not_null() & clock.is_null(), f"is not a time. {remedy}")
    if parts["date"].is_null().all() and parts["zone"].is_null().all():
        return clock
    orders = [table.reading.date_order] if table.reading.date_order else list(_ORDERS)
    plain = _dates(parts, _DATES)
    readings = {order: plain.fill_null(_dates(parts, _ORDERS[order])) for order in orders}
    fitting = [dates for dates in readings.values() if not dates.has_nulls()]
    if not fitting:
        likeliest = min(readings.values(), key=pl.Series.null_count)
        refuse(likeliest.is_null(), f"is not a date, or has day and month in another order (--date-order). {remedy}")
    for other in fitting[1:]:
        refuse(
            fitting[0] != other,
            "is ambiguous: its fields could be in another order. Give --date-order dmy, mdy or ymd.",
        )
    zones = parts["zone"]
    minutes = _offsets(zones)
    if zones.n_unique() > 1:
        refuse(zones.is_null() & clock.is_not_null(), "has no time zone, unlike other cells. Give it an offset.")
        refuse(
            zones.is_not_null() & minutes.is_null(), "names its zone, and other cells differ. Write -05:00 or the like."
        )
    moment = pl.lit(fitting[0]).dt.combine(pl.lit(clock).fill_null(pl.time(0)), "us")
    return pl.select(moment - pl.duration(minutes=pl.lit(minutes).fill_null(0))).to_series()


def _as_in_file(table: Table, name: str, cell: str) -> list[str]:
    raw = table.raw(name).cast(pl.String)
    return table.frame.filter(raw.str.strip_chars() == cell).select(raw).head(1).collect().to_series().to_list() or [
        cell
    ]


def _split(cells: pl.Series) -> pl.DataFrame:
    """The date with hyphens between its fields, the clock, and the zone; null where there is none."""
    tidy = pl.first().str.normalize("NFKC").str.to_uppercase()
    for pattern, replacement in _RESPELLINGS:
        tidy = tidy.str.replace(pattern, replacement)
    parts = cells.to_frame().select(whole=tidy).with_columns(found=pl.col("whole").str.extract_groups(_PARTS))
    date = pl.when(pl.col("clock").is_null()).then("whole").otherwise(pl.col("date") + pl.col("year").fill_null(""))
    date = date.str.replace(r"(\d)(ST|ND|RD|TH)\b", "${1}").str.replace(r"\bSEPT\b", "SEP")
    date = date.str.replace(r"^(\d\d?)([A-Z]{3})(\d+)$", "${1}-${2}-${3}")
    date = date.str.replace(r"^Q(\d)\W*(\d{4})$", "${2}Q${1}").str.replace(r"^(\d{4})\W*Q", "${1}-Q")
    date = date.str.replace_many(["-Q1", "-Q2", "-Q3", "-Q4"], ["-1", "-4", "-7", "-10"])
    clock = pl.col("clock").str.replace(r" ?([AP])\.?M\.?", "${1}M").str.replace(",", ".", literal=True)
    return parts.unnest("found").select(
        "zone",
        date=date.str.replace_all(r"[-/., ]+", "-").str.strip_chars("-"),
        clock=clock.str.replace(r"^(\d+)([AP]M)", "${1}:00${2}"),
    )


def _dates(parts: pl.DataFrame, shapes: Sequence[tuple[str, str, str]]) -> pl.Series:
    dates = parts["date"].unique()
    date = pl.first()
    readings = (
        pl.when(date.str.contains(f"^{shape}$")).then(date + completion).str.to_date(form, strict=False)
        for shape, completion, form in shapes
    )
    parsed = dates.to_frame().select(pl.coalesce(readings)).to_series()
    return parts["date"].replace_strict(dates, parsed, default=None, return_dtype=pl.Date)


def _offsets(zones: pl.Series) -> pl.Series:
    """Minutes ahead of UTC. A zone's name gives none, since CST and IST each mean several."""
    fields = pl.first().str.replace("^(Z|UTC|GMT)$", "+0").str.extract_groups(r"([+-])(\d\d??):?(\d\d)?$").struct
    minutes = 60 * fields[1].cast(pl.Int64) + fields[2].cast(pl.Int64).fill_null(0)
    return zones.to_frame().select(pl.when(fields[0] == "-").then(-minutes).otherwise(minutes)).to_series()
