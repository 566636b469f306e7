"""From what the user asked for to perturbations: entries, families, chains and plain functions."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from suffice._base._errors import InputError, did_you_mean
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize, quoted
from suffice.robustness._catalogue import images, missing, noise, shift, text
from suffice.robustness._catalogue.base import ROWS_CHANGED, Applied, Perturbation, rows_changed
from suffice.robustness._catalogue.functions import NO_SEVERITY, user_perturbation
from suffice.robustness._dataset import Dataset
from suffice.robustness._models import load_object
from suffice.robustness._sample import Sample

CATALOGUE: Mapping[str, Perturbation] = {
    entry.name: entry for module in (noise, missing, shift, images, text) for entry in module.ENTRIES
}
FAMILIES = ("noise", "missing", "shift", "image", "text")
_PLUS = re.compile(r"(?<![\d.][eE])\+")
Severities = tuple[float, ...] | None
Link = tuple[Perturbation, float | None]
"""A part, and the severity that it is fixed at."""


def select(
    given: Any, severities: Sequence[float] | None, dataset: Dataset, load: Callable[[Any], Any] = load_object
) -> tuple[list[Perturbation], list[Finding]]:
    """An entry's own severities come before `severities`, which come before the defaults."""
    selection = _Selection(dataset, _numbers(severities), load)
    if given is None:
        selection.add_those_that_apply(_of_its_kind(dataset.clean), None, "perturbation")
    else:
        entries = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
        for entry in entries:
            entry_severities = _numbers(given[entry]) if isinstance(given, Mapping) else None
            for single in _listed(entry):
                selection.add(single, entry_severities)
    return list(selection.chosen.values()), selection.findings()


def _of_its_kind(sample: Sample) -> list[Perturbation]:
    """So that nobody is told of the images that their table lacks."""
    has_text = bool(sample.sentences or sample.choices)
    is_table = sample.images is None and (bool(sample.targets) or not has_text)
    kinds = {"image": sample.images is not None, "text": has_text}
    return [entry for entry in CATALOGUE.values() if kinds.get(entry.family, is_table or not entry.changes_inputs)]


def _on_whole_sentences(entry: Perturbation) -> Perturbation:
    """An entry for tables that is asked for by name, where there is only text, treats each text as one cell."""

    def widened(sample: Sample) -> Sample:
        return replace(sample, targets=sample.sentences)

    def apply(sample: Sample, severity: float, rng: Generator) -> Applied:
        applied = entry.apply(widened(sample), severity, rng)
        return replace(applied, sample=replace(applied.sample, targets=sample.targets))

    return replace(entry, apply=apply, lacks=lambda sample: entry.lacks(widened(sample)))


class _Selection:
    def __init__(self, dataset: Dataset, severities: Severities, load: Callable[[Any], Any]) -> None:
        self.dataset, self.severities, self.load = dataset, severities, load
        self.chosen: dict[str, Perturbation] = {}
        self.skipped: dict[str, str] = {}
        self.functions: dict[Any, Perturbation] = {}

    def add(self, entry: Any, severities: Severities) -> None:
        parts = list(_parts(entry))
        if not parts:
            raise InputError("A chain is empty. Name its parts, as in gaussian+mcar.")
        if len(parts) > 1:
            self._add_chain(parts, severities or self.severities)
            return
        what, fixed = parts[0]
        severities = severities if fixed is None else (fixed, *(severities or ()))
        if what in FAMILIES:
            members = [member for member in CATALOGUE.values() if member.family == what]
            self.add_those_that_apply(members, severities, f"{what} perturbation")
        else:
            self._add_one(self._found(what), severities)

    def add_those_that_apply(self, entries: Iterable[Perturbation], severities: Severities, kind: str) -> None:
        lacking = {entry.name: entry.lacks(self.dataset.clean) for entry in entries}
        if all(lacking.values()):
            raise InputError(f"No {kind} applies to {self.dataset.name}: it needs {next(iter(lacking.values()))}.")
        for name, need in lacking.items():
            if need:
                self.skipped[name] = need
            else:
                self._add_one(CATALOGUE[name], severities)

    def findings(self) -> list[Finding]:
        if not self.skipped:
            return []
        by_need: dict[str, list[str]] = {}
        for name, need in self.skipped.items():
            by_need.setdefault(need, []).append(name)
        reasons = "; ".join(f"{join_names(names, len(names))} (for lack of {need})" for need, names in by_need.items())
        message = f"Skipped {pluralize(len(self.skipped), 'perturbation')}: {reasons}."
        return [Finding("perturbations-skipped", message, details={"needs": self.skipped})]

    def _add_one(self, entry: Perturbation, severities: Severities) -> None:
        values = severities or (None if entry.meaning == NO_SEVERITY else self.severities) or entry.severities
        _check(entry, values)
        earlier = self.chosen[entry.name].severities if entry.name in self.chosen else ()
        self.chosen[entry.name] = replace(entry, severities=tuple(sorted({*earlier, *values})))

    def _add_chain(self, parts: Sequence[tuple[Any, float | None]], values: Severities) -> None:
        links: list[Link] = []
        names = []
        for what, fixed in parts:
            if what in FAMILIES:
                raise InputError(f"A chain cannot hold the family {quoted(what)}. Name one of its perturbations.")
            part = self._found(what)
            names.append(part.name if fixed is None else f"{part.name}={fixed:g}")
            at = 1.0 if fixed is None and part.meaning == NO_SEVERITY else fixed
            _check(part, values or () if at is None else [at])
            links.append((part, at))
        chain = _chained("+".join(names), links, values)
        earlier = self.chosen.get(chain.name, chain)
        if (earlier.meaning, earlier.severities) != (chain.meaning, chain.severities):
            raise InputError(f"The chain {quoted(chain.name)} is given twice. Give it once, with all its severities.")
        self.chosen[chain.name] = chain

    def _found(self, what: Any) -> Perturbation:
        if not isinstance(what, str) or ":" in what:
            return self._function(what)
        if what not in CATALOGUE:
            raise InputError(
                f"There is no perturbation {quoted(what)}.{did_you_mean(what, [*CATALOGUE, *FAMILIES])} There are: "
                f"{join_names(list(CATALOGUE), len(CATALOGUE))}. Give your own as module:name or file.py:name."
            )
        if need := CATALOGUE[what].lacks(self.dataset.clean):
            if not (widened := _on_whole_sentences(CATALOGUE[what])).lacks(self.dataset.clean):
                return widened
            raise InputError(f"{quoted(what)} does not apply to {self.dataset.name}: it needs {need}. Leave it out.")
        return CATALOGUE[what]

    def _function(self, what: Any) -> Perturbation:
        key = what if isinstance(what, str) else id(what)
        if key not in self.functions:
            function = self.load(what) if isinstance(what, str) else what
            if not callable(function):
                raise InputError(f"The perturbation {quoted(what)} is neither a name nor a function.")
            name = what.rpartition(":")[2] if isinstance(what, str) else getattr(what, "__name__", "own")
            name = name.replace("<lambda>", "own")
            taken = {*CATALOGUE, *(known.name for known in self.functions.values())}
            numbered = (f"{name} ({number})" if number > 1 else name for number in range(1, len(taken) + 2))
            name = next(free for free in numbered if free not in taken)
            self.functions[key] = user_perturbation(function, name, self.dataset)
        return self.functions[key]


def _listed(entry: Any) -> list[Any]:
    return [piece for piece in entry.split(",") if piece.strip()] if isinstance(entry, str) else [entry]


def _parts(entry: Any) -> Iterator[tuple[Any, float | None]]:
    if isinstance(entry, list | tuple):
        for part in entry:
            yield from _parts(part)
    elif isinstance(entry, str):
        for piece in _PLUS.split(entry):
            name, equals, value = (word.strip() for word in piece.partition("="))
            yield name if ":" in name else name.lower().replace("_", "-"), _number(value) if equals else None
    else:
        yield entry, None


def _numbers(given: Any) -> Severities:
    if given is None:
        return None
    values = given if isinstance(given, Iterable) and not isinstance(given, str) else _listed(given)
    return tuple(sorted({_number(value) for value in values})) or None


def _number(given: Any) -> float:
    try:
        value = float(given)
    except (TypeError, ValueError):
        value = math.nan
    if not 0 <= value < math.inf:
        raise InputError(f"A severity must be a number, 0 or more, not {quoted(given)}.")
    return value


def _check(entry: Perturbation, values: Sequence[float]) -> None:
    if entry.meaning == NO_SEVERITY and set(values) - {1.0}:
        raise InputError(f"The perturbation {quoted(entry.name)} takes no severity. Give it a second argument.")
    if values and max(values) > entry.max_severity:
        raise InputError(
            f"The severity of {quoted(entry.name)} ({entry.meaning}) is at most {entry.max_severity:g}, not "
            f"{max(values):g}. Lower it, or give each perturbation its own, as in gaussian=2."
        )


def _chained(name: str, links: Sequence[Link], severities: tuple[float, ...] | None) -> Perturbation:
    """Given `severities`, each part that is not fixed runs at them. Otherwise step i runs each part's i-th."""
    free = [part for part, fixed in links if fixed is None]
    if severities and free:
        plan = {value: [value if fixed is None else fixed for _, fixed in links] for value in severities}
        meaning = f"severity of {join_names([part.name for part in free])}"
    else:
        steps = max((len(part.severities) for part in free), default=1)
        plan = {
            step + 1.0: [
                part.severities[min(step, len(part.severities) - 1)] if fixed is None else fixed
                for part, fixed in links
            ]
            for step in range(steps)
        }
        told = (f"{step:g} is {' + '.join(f'{value:g}' for value in values)}" for step, values in plan.items())
        meaning = f"step, with the parts' severities: {'; '.join(told)}"

    def apply(sample: Sample, severity: float, rng: np.random.Generator) -> Applied:
        after = sample
        # A generator each, so that what one part draws does not move the next.
        for (part, _), value, seed in zip(links, plan[severity], rng.integers(2**63, size=len(links)), strict=True):
            after = part.apply(after, value, np.random.default_rng(seed)).sample
        return Applied(after, rows_changed(after, sample))

    def lacks(sample: Sample) -> str | None:
        return next(filter(None, (part.lacks(sample) for part, _ in links)), None)

    changes_inputs = any(part.changes_inputs for part, _ in links)
    families = {part.family for part, _ in links}
    family = families.pop() if len(families) == 1 else "own"
    return Perturbation(name, family, meaning, tuple(plan), apply, lacks, max(plan), ROWS_CHANGED, changes_inputs)
