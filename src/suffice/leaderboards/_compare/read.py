"""Which model is the candidate and which the baseline, and their results."""

import re
from collections.abc import Sequence
from dataclasses import replace

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, quoted
from suffice._base._source import Source
from suffice.tables._names import is_glob, matching_glob, matching_name
from suffice.tables._results.battles import battle_columns
from suffice.tables._results.columns import Reader, among
from suffice.tables._results.options import Layout
from suffice.tables._results.read import Shape, opened, results_in
from suffice.tables._results.shapes import ItemScores

_CANDIDATES = {"new", "candidate", "challenger", "after", "proposed"}
_BASELINES = {"old", "current", "baseline", "champion", "incumbent", "before", "previous", "prod", "production"}
_OF_OTHERS = ("model-dropped", "models-left-out")


def read_pair(
    source: Source, layout: Layout, candidate: str | None, baseline: str | None, by: Sequence[str] | None
) -> tuple[Shape, Layout, tuple[str, str]]:
    """The results, the layout as logs completed it, and the candidate's and the baseline's names."""
    reader, layout = opened(source, replace(layout, by_file=True))
    if by:
        layout = replace(layout, reserved=reader.table.select(by, "--by"))
    names, results = _listed_models(reader, layout, candidate, baseline), None
    if names is None:
        results = results_in(replace(reader, findings=[*reader.findings], dropped=reader.dropped.copy()), layout)
        names = list(results.models)
    if len(names) < 2:
        raise InputError(
            f"compare needs two models, but {reader.table.name} has {join_names(list(map(quoted, names))) or 'none'}. "
            "Give both models' results, or name the column that tells them apart with --model."
        )
    is_two_files = isinstance(source.data, list | tuple) and len(source.data) == 2
    pair, findings = _roles(names, candidate, baseline, is_two_files)
    # Third models' items are left out. Their battles stay, since those also tell of these two.
    if results is None or (len(names) > 2 and isinstance(results, ItemScores)):
        results = results_in(reader, replace(layout, models=pair))
    for name in pair:
        if name not in results.models:
            raise InputError(f"{results.source} has no scores for {quoted(name)}. Check --where and --tasks.")
    if pair == (candidate, baseline):  # Then no model that was left out can have been meant.
        results = replace(results, findings=tuple(found for found in results.findings if found.code not in _OF_OTHERS))
    return results.noting(*findings), layout, pair


def _listed_models(reader: Reader, layout: Layout, candidate: str | None, baseline: str | None) -> list[str] | None:
    """In the order of the input. None if only reading the scores can tell."""
    table = reader.table
    if battle_columns(Reader(table), layout):
        return None
    if column := Reader(table).columns(layout.model, "model", "model"):
        names: list[str] = reader.text(column).drop_nulls().unique(maintain_order=True).to_list()
        kept = set(among(names, layout.models, "--models") if layout.models else names)
        return [name for name in names if name in kept]
    if candidate and baseline and table.has(candidate) and table.has(baseline):
        names = [table.resolve(candidate, "--candidate"), table.resolve(baseline, "--baseline")]
        return names if names[0] != names[1] else None
    return None


def _roles(
    names: list[str], candidate: str | None, baseline: str | None, is_two_files: bool
) -> tuple[tuple[str, str], list[Finding]]:
    if candidate and candidate == baseline:
        raise InputError(f"--candidate and --baseline are both {quoted(candidate)}. Name two models.")
    new = _named(names, candidate, "--candidate") if candidate else None
    old = _named(names, baseline, "--baseline") if baseline else None
    if new and new == old:
        raise InputError(f"--candidate and --baseline both name {quoted(new)}. Name two models.")
    if new and old:
        return (new, old), []
    known = join_names(list(map(quoted, names)), 12)
    if len(names) > 2:
        raise InputError(f"There are {len(names):,} models: {known}. Choose two with --candidate and --baseline.")
    first, second = names
    if new or old:
        return (first, second) if new == first or old == second else (second, first), []
    lean = _newness(first, second) - _newness(second, first)
    if is_two_files and lean == 1 and not {first.casefold(), second.casefold()} & (_CANDIDATES | _BASELINES):
        raise InputError(
            f"The names suggest that {quoted(first)} is the new model, but it comes first. Give --candidate."
        )
    if not lean and not is_two_files:
        raise InputError(f"Nothing says which of {known} is the new model. Give --candidate.")
    new, old = (first, second) if lean > 0 else (second, first)
    why = "from their names" if lean else "since the baseline's file comes first"
    message = f"{new} was taken as the candidate and {old} as the baseline, {why}. If not, give --candidate."
    return (new, old), [Finding("candidate-guessed", message)]


def _newness(name: str, other: str) -> int:
    words, others = (set(re.findall(r"[a-z]+", text.casefold())) for text in (name, other))
    return bool((words - others) & _CANDIDATES) - bool((words - others) & _BASELINES)


def _named(names: list[str], wanted: str, option: str) -> str:
    found = (
        matching_name(wanted, names)
        or (matching_glob(wanted, names) if is_glob(wanted) else [])
        or [place for place, name in enumerate(names) if name.casefold().endswith("/" + wanted.casefold())]
        # Only whole words: gpt-4 must not stand for gpt-4o.
        or [place for place, name in enumerate(names) if re.search(_as_words(wanted), name, re.IGNORECASE)]
    )
    matches = [names[place] for place in found] or among(names, [wanted], option)
    if len(matches) > 1:
        raise InputError(f"{option} {quoted(wanted)} fits {join_names(list(map(quoted, matches)))}. Name one.")
    return matches[0]


def _as_words(text: str) -> str:
    return rf"(?<![^\W_]){re.escape(text)}(?![^\W_]|\.\d)"
