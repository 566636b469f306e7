"""JSON that is neither a log nor a table of results. Nearly any JSON flattens into a table with some numbers in it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice._base._format import join_names
from suffice.tables._logs._format import LogFile
from suffice.tables._logs.read import FORMATS
from suffice.tables._results.columns import USUAL_NAMES
from suffice.tables._results.options import Layout
from suffice.tables._results.score_names import is_incidental, names_a_metric
from suffice.tables._results.shapes import Board, ItemScores, Results

_KNOWN = f"The logs that are known are those of {join_names([format.name for format in FORMATS], len(FORMATS))}."


def is_unexplained_json(parts: Sequence[Any], layout: Layout) -> bool:
    """Whether these are JSON files, and no option says where their results are."""
    if layout.models or layout.score or layout.truth or layout.tasks or layout.battle:
        return False
    return bool(parts) and all(
        isinstance(part, Path) and LogFile(part).ending in (".json", ".jsonl", ".ndjson") for part in parts
    )


@contextmanager
def naming_formats(is_json: bool) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if not is_json:
            raise
        raise InputError(f"{error} If it is meant as a log, its format is unknown. {_KNOWN}") from error


def check_json(results: Results) -> None:
    if cause := _cause(results):
        raise InputError(
            f"{results.source} is neither a known log nor a table of results: {cause}. {_KNOWN} For a table, give "
            "--model, --item and --score, or --models."
        )


def _cause(results: Results) -> str | None:
    if isinstance(results, Board):
        return _bookkeeping(results.tasks, "its numbers")
    if not isinstance(results, ItemScores) or results.row_cells is not None:
        return None
    models, known = join_names(results.models), ~np.isnan(results.values)
    if len(results.items) == 1:
        return f"it is a single record, of {models}"
    if cause := _bookkeeping(results.items.head(100).to_list(), "its entries"):
        return cause
    if len(results.models) == 1:
        is_score = results.is_share or results.models[0].lower() in USUAL_NAMES["score"]
        return None if is_score else f"its only numbers are {models}"
    if 2 * sum(map(names_a_metric, results.models)) >= len(results.models):
        return f"{models} are named like metrics, not models"
    if known.sum(axis=1).max() < 2:
        return f"{models} have no item in common"
    # Models on one benchmark score on one scale.
    tops = np.nan_to_num(np.abs(results.values)).max(axis=0)
    return f"{models} are not on one scale" if tops.max() > 100 * tops[tops > 0].min(initial=np.inf) else None


def _bookkeeping(names: Sequence[str], what: str) -> str | None:
    found = list(filter(is_incidental, names))
    return f"{what} are settings, counts or timings ({join_names(found)})" if 2 * len(found) > len(names) else None
