"""What the user declared, beyond where the results are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Columns = Sequence[str] | None
ONE_POINT = 0.01


@dataclass(frozen=True, kw_only=True)
class LintOptions:
    gap: float | None
    chance: float | None
    baseline: float | None
    human: float | None
    label_noise: float | None
    date: Columns
    family: Columns
    published: Columns
    model_info: Any
    content: Columns
    label: Columns
    position: Columns
    options: Columns
    metadata: Columns
    card: Any
    subset_size: int | None
    confidence: float
    seed: int

    @property
    def level(self) -> float:
        return 1 - self.confidence

    @property
    def columns(self) -> dict[str, Sequence[str]]:
        """The columns of the results that hold no scores, by option."""
        names = ["content", "label", "position", "options", "metadata"]
        names += ["date", "family", "published"] if self.model_info is None else []
        return {f"--{name}": getattr(self, name) for name in names if getattr(self, name)}
