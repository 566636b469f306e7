"""A page: what to show of a result, apart from how. Views build one; the renderers draw it.

Every string is plain text, and may come from a user's file.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from suffice.report._chart_kinds import Chart

Tone = Literal["good", "bad", "open"]


@dataclass(frozen=True)
class Stat:
    """A headline number, already written out, and what it means."""

    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    numbered: bool = False


@dataclass(frozen=True)
class Table:
    """A table of cells, already written out. The terminal shows the first `terminal_rows` rows."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    terminal_rows: int = 8
    total_rows: int | None = None
    """How many rows there are in all, where `rows` holds only the first."""


@dataclass(frozen=True)
class Tree:
    """A step and the branches after it. `condition` says when a branch is taken."""

    condition: str
    text: str
    note: str = ""
    branches: Sequence["Tree"] = ()
    stressed: bool = False


@dataclass(frozen=True)
class Gallery:
    """Small images side by side, each a caption and the bytes of a PNG file. Only HTML shows them."""

    images: Sequence[tuple[str, bytes]]


Block = Paragraph | Bullets | Table | Tree | Chart | Gallery


@dataclass(frozen=True)
class Section:
    """A titled part of a page. One that is `detail` is left out of the terminal and of Markdown."""

    title: str
    blocks: Sequence[Block]
    detail: bool = False


@dataclass(frozen=True)
class Page:
    """A verb's own part of a report. The verdict, gate, findings, rows and settings come from the result."""

    title: str
    status: str = ""
    """A word or two beside the verdict, such as 'Incomplete'."""
    tone: Tone = "open"
    figures: Sequence[Stat] = ()
    sections: Sequence[Section] = ()
    next_steps: Sequence[str] = ()
