"""What each column is for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class DatasetColumns:
    """What the user said about the columns."""

    target: Any
    features: Sequence[str] | None = None
    columns: Sequence[str] | None = None
    continuous: Sequence[str] | None = None
    discrete: Sequence[str] | None = None
    id: Sequence[str] | None = None
    time: Sequence[str] | None = None
    site: Sequence[str] | None = None
    cluster: Sequence[str] | None = None
    image_shape: str | None = None
    frame: str | None = None
    positive: Sequence[str] | None = None
    learns: bool = False
    """Whether the model is yet to be fitted, and so should not be given times or sites unasked."""
    is_classes: bool | None = None
    known_labels: Sequence[Any] = ()
    """Those that a model can predict, though the table may lack them."""
    wanted: Sequence[str] | None = None
    """The columns that the models were fitted on, where they say."""
    width: int | None = None
    """Otherwise, how many there were."""
    any_reads_names: bool = False
