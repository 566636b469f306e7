"""What the user said about where the results are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Layout:
    model: Sequence[str] | None = None
    item: Sequence[str] | None = None
    score: Sequence[str] | None = None
    models: Sequence[str] | None = None
    task: Sequence[str] | None = None
    tasks: Sequence[str] | None = None
    truth: Sequence[str] | None = None
    metric: str | None = None
    filter: str | None = None
    split: str | None = None
    where: str | None = None
    cluster: Sequence[str] | None = None
    lower_is_better: bool | None = None
    losses: Sequence[str] | None = None
    positive: Sequence[str] | None = None
    threshold: float | None = None
    miss_cost: Mapping[str, float] | None = None
    size: Sequence[str] | None = None
    unit: str | None = None
    battle: Sequence[str] | None = None
    run: Sequence[str] | None = None
    average: str | None = None
    """'items' or 'tasks'. Without it, the mean is over items."""
    is_share: bool | None = None
    """False where a log says that its scores are no shares of items."""
    pass_at: int | None = None
    drop_failed: bool = False
    from_logs: bool = False
    by_file: bool = False
    """Whether files that all name the same model are a model each, and not repeats of one."""
    reserved: Sequence[str] = ()
    """Columns that the verb has another use for, and that are therefore no models or tasks."""

    @classmethod
    def among(cls, options: Mapping[str, Any], **more: Any) -> "Layout":
        return cls(**{field.name: options[field.name] for field in fields(cls) if field.name in options} | more)

    def recording(self, chosen: Mapping[str, Any]) -> "Layout":
        """With another choice among the recorded metrics, filters or splits."""
        return replace(self, **chosen)
