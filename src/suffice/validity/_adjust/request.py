"""What the user asked of `adjust`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from suffice._base._errors import InputError
from suffice._base._format import join_names, pluralize

Names = Sequence[str] | None


@dataclass(frozen=True, kw_only=True)
class AdjustOptions:
    before: Names
    after: Names
    compute: Names
    parameters: Names
    tokens: Names
    newer: str | None
    chance: Names
    keeps_best: bool
    family: Names
    family_pattern: str | None
    model: Names
    models: Names
    task: Names
    tasks: Names
    condition: Names
    score: Names
    losses: Names
    lower_is_better: bool
    where: str | None

    def __post_init__(self) -> None:
        if bool(self.parameters) != bool(self.tokens) or (self.compute and self.tokens):
            raise InputError("Give either --compute, or both --parameters and --tokens.")
        needed = {"--compute": self.compute or self.tokens, "--newer": self.newer, "--chance": self.chance}
        if any(needed.values()) and (absent := [flag for flag, value in needed.items() if not value]):
            raise InputError(f"The lead at equal compute needs {join_names(list(needed))}. Give {join_names(absent)}.")
        if self.family and self.family_pattern:
            raise InputError("Give --family or --family-pattern, not both.")

    def chances(self, benchmarks: Sequence[str]) -> list[float]:
        entries = [entry.strip() for given in self.chance or () for entry in given.split(",")]
        try:
            values = [float(entry[:-1]) / 100 if entry.endswith("%") else float(entry) for entry in entries]
        except ValueError:
            values = []
        if len(values) not in (1, len(benchmarks)) or not all(abs(value) < math.inf for value in values):
            raise InputError(
                f"--chance takes a number such as 0.25, or one for each of {pluralize(len(benchmarks), 'benchmark')}: "
                f"{join_names(benchmarks)}."
            )
        return values * (len(benchmarks) // len(values))
