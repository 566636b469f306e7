"""Published totals: one score for each model, with the size of the test set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice.stats._arrays import Floats
from suffice.tables._results.columns import Reader, dropped_models, told_apart
from suffice.tables._results.options import Layout
from suffice.tables._results.score_names import are_amounts, direction
from suffice.tables._results.shapes import Totals

STANDARD_ERRORS = ("stderr", "standard_error", "std_error", "std_err", "se", "sem")
_SIZE_TOO_SMALL_TO_TELL = 200
_TOP_OF_A_RATING = 10


def read_totals(reader: Reader, layout: Layout, model: Sequence[str]) -> Totals:
    score = reader.column(layout.score, "score", "score")
    if score is None:
        raise InputError(f"{reader.table.name}: give --score, the column with each model's total.")
    reader.keep(reader.key(model).is_not_null(), "no model")
    reader.keep_named(model, layout.models, "--models")
    noted = len(reader.findings)
    is_scored = pl.Series(~np.isnan(reader.numbers([score])[:, 0]))
    unscored = reader.text(model).filter(~is_scored).to_list()
    reader.keep(is_scored, "no score")
    if layout.unit == "percent" and any(found.code == "percentages" for found in reader.findings[noted:]):
        layout = replace(layout, unit="fraction")  # Cells with a percent sign have been divided already.
    del reader.findings[noted:]
    scores = reader.numbers([score])[:, 0]
    named = [layout.metric or score]
    lower_is_better, notes = direction(named, scores, layout.lower_is_better)
    reader.findings += [*dropped_models(unscored, "empty"), *notes]
    sizes = _sizes(reader, layout, len(scores))
    spread = next(filter(reader.table.has, STANDARD_ERRORS), None)
    errors = reader.numbers([reader.table.resolve(spread, "")])[:, 0] if spread else np.full(len(scores), np.nan)
    # A loss that is known only by its name is no reason to refuse the table, nor to take it for a rate.
    is_no_share = layout.is_share is False or are_amounts(named)
    is_no_share |= lower_is_better and not (layout.lower_is_better or layout.unit)
    whole = None if is_no_share else _whole(reader, layout, scores, sizes, spread is not None)
    names, notes = told_apart(reader.text(model).to_list())
    reader.findings += notes
    account: dict[str, Any] = reader.account()
    return Totals(
        models=names,
        metric=layout.metric or score,
        scores=scores if whole is None else scores / whole,
        sizes=sizes,
        standard_errors=errors if whole is None else errors / whole,
        is_share=whole is not None,
        were_converted=whole is not None and bool(np.any(whole != 1)),
        lower_is_better=lower_is_better,
        table=reader.table,
        model_rows=np.arange(len(names)),
        **account,
    )


def _sizes(reader: Reader, layout: Layout, models: int) -> Floats:
    written = layout.size[0].replace(",", "").removesuffix(".0") if layout.size else ""
    if written.isascii() and written.isdigit() and not reader.table.has(written):
        sizes = np.full(models, float(written))
    else:
        column = reader.column(layout.size, "size", "size")
        sizes = reader.numbers([column])[:, 0] if column else np.full(models, np.nan)
    if ((sizes < 1) | (sizes % 1 > 0) | (sizes > 1e15)).any():
        raise InputError("--size must be a whole number of items, from 1 to 1e15, or a column of them.")
    return sizes


def _whole(reader: Reader, layout: Layout, scores: Floats, sizes: Floats, has_errors: bool) -> Any:
    """What a perfect score is, or None for scores that are no shares."""
    unit = layout.unit
    if unit is None:
        could_count = bool(((scores % 1 == 0) & (scores <= sizes)).all())
        if (scores < 0).any() or (scores.max() > 100 and not could_count) or (layout.lower_is_better and has_errors):
            return None
        if layout.lower_is_better:
            raise InputError("If these losses are error rates, give --unit. Other losses need a column 'stderr'.")
        unit = "fraction" if scores.max() <= 1 else "percent" if scores.max() <= 100 else "count"
        if 1 < scores.max() <= _TOP_OF_A_RATING or (unit == "count" and np.ptp(sizes) > 0):
            if has_errors or np.isnan(sizes).all():
                return None
            raise InputError(
                "The totals could be ratings. For shares of the items, give --unit percent or --unit count. Ratings "
                "need a column 'stderr'."
            )
        if unit == "percent" and could_count and (sizes != 100).any() and sizes.max() <= _SIZE_TOO_SMALL_TO_TELL:
            raise InputError("The totals could be percentages or counts. Give --unit percent or --unit count.")
        if unit != "fraction":
            message = f"The totals were read as --unit {unit} of the items, and are shown as fractions."
            reader.findings.append(Finding("unit-guessed", message, "warning" if could_count else "info"))
    whole = sizes if unit == "count" else np.array(100.0 if unit == "percent" else 1.0)
    if not ((scores >= 0) & (scores <= whole)).all():
        raise InputError(f"With --unit {unit}, some totals are negative or above a perfect score. Check it and --size.")
    return whole
