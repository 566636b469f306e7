"""How a stress test is to be run."""

from collections.abc import Sequence
from dataclasses import dataclass

from suffice._base._errors import InputError, did_you_mean
from suffice._base._files import PathLike
from suffice._base._format import join_names, quoted
from suffice._base._source import Source
from suffice._base._workers import Workers

_PARTS = ("columns", "slices", "flips", "stages", "quality")


@dataclass(frozen=True)
class StressOptions:
    within: float | None
    batch: int
    skipped: frozenset[str]
    tiers: bool
    workers: Workers
    resume: PathLike | None
    timing: bool
    require: str | None
    domains: Source | None


def skipped_parts(given: Sequence[str] | None) -> frozenset[str]:
    parts = {part.strip() for entry in given or () for part in entry.split(",")}
    for part in sorted(parts - {*_PARTS, "all"}):
        raise InputError(
            f"--skip: there is no {quoted(part)}.{did_you_mean(part, _PARTS)} There are: {join_names(_PARTS)}."
        )
    return frozenset(_PARTS if "all" in parts else parts)
