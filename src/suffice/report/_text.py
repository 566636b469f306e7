"""A result laid out as lines of text, for the terminal and for `str()`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from suffice._base._format import printable
from suffice._core._result import Result
from suffice.report import _parts as parts
from suffice.report._card import CardPage
from suffice.report._page import Bullets, Page, Paragraph, Stat, Table, Tone, Tree
from suffice.report._tables import rows_left_out, text_lines

PLAIN_WIDTH = 80
_INDENT = "  "
_TONE_STYLES: dict[Tone, str] = {"good": "bold green", "bad": "bold red", "open": "bold yellow"}


class TextLine(NamedTuple):
    """A lead and the text after it. On a terminal the text wraps, and continues at the end of the lead."""

    lead: str = ""
    text: str = ""
    lead_style: str = ""
    style: str = ""

    def __str__(self) -> str:
        return (self.lead + self.text).rstrip()


def to_text(result: Result, page: Page) -> str:
    return "\n".join(map(str, report_lines(result, page, PLAIN_WIDTH, with_warnings=True)))


def report_lines(result: Result, page: Page, width: int, *, with_warnings: bool) -> list[TextLine]:
    if isinstance(page, CardPage) and page.story:
        return [line for part in page.story for line in (TextLine(), TextLine(text=printable(part)))][1:]
    groups = [
        *(_card_opening(result, page) if isinstance(page, CardPage) else _opening(result, page)),
        _figures(page.figures, width),
        warning_lines(result) if with_warnings else [],
        *(_section(title, blocks, width) for title, blocks in parts.brief_sections(page)),
        _titled_list("Notes", Bullets([str(note) for note in parts.notes(result)])),
        [TextLine(text=printable(parts.row_account(result)))] if result.rows else [],
        _titled_list("Next steps", Bullets(page.next_steps, numbered=True)),
    ]
    return [line for group in groups if group for line in (TextLine(), *group)][1:]


def _opening(result: Result, page: Page) -> list[list[TextLine]]:
    waived = [TextLine(text=parts.waivers(result), style=_TONE_STYLES["open"])] if result.gate_waived else []
    heading = TextLine(text=printable(parts.heading(result, page)), style="bold")
    return [[heading], [*_verdict(result, page), *waived], _gate(result)]


def _card_opening(result: Result, page: CardPage) -> list[list[TextLine]]:
    return [
        [TextLine(text=printable(page.heading), style="bold")],
        [*_verdict(result, page), TextLine("Decision: ", printable(page.decision), "bold")],
        _titled_list(page.assumed_heading, Bullets(page.assumed)),
        _titled_list(f"Requirements (gate: {result.gate})", Bullets(page.requirement_lines)),
    ]


def warning_lines(result: Result) -> list[TextLine]:
    return [
        TextLine(
            f"{finding.level.capitalize()}: ",
            printable(f"{finding} [{finding.code}]"),
            _TONE_STYLES["bad" if finding.level == "error" else "open"],
        )
        for finding in parts.warnings(result)
    ]


def _verdict(result: Result, page: Page) -> list[TextLine]:
    status = [TextLine(text=printable(page.status), style=_TONE_STYLES[page.tone])] if page.status else []
    return [*status, TextLine(text=printable(result.verdict))]


def _gate(result: Result) -> list[TextLine]:
    if result.gate is None:
        return []
    style = _TONE_STYLES[parts.GATE_TONES[result.gate]]
    return [TextLine(f"Gate: {result.gate}. ", printable(result.gate_reason or ""), style)]


def _figures(figures: Sequence[Stat], width: int) -> list[TextLine]:
    rows = [(printable(figure.label), printable(figure.value), printable(figure.note)) for figure in figures]
    label_width = max((cell_len(label) for label, _, _ in rows), default=0)
    value_width = max((cell_len(value) for _, value, _ in rows), default=0)
    lines = []
    for label, value, note in rows:
        lead = f"{_INDENT}{set_cell_size(label, label_width)}  {' ' * (value_width - cell_len(value))}{value}  "
        if cell_len(lead) + (24 if note else 0) <= width:
            lines.append(TextLine(lead, note, "bold"))
        else:
            lines.append(TextLine(_INDENT, f"{label}: {value}", style="bold"))
            lines += [TextLine(2 * _INDENT, note)] if note else []
    return lines


def _section(title: str, blocks: Sequence[Paragraph | Bullets | Table | Tree], width: int) -> list[TextLine]:
    body = [line for block in blocks for line in (TextLine(), *_block(block, width))][1:]
    return [TextLine(text=printable(title), style="bold"), *body]


def _titled_list(title: str, bullets: Bullets) -> list[TextLine]:
    return [TextLine(text=title, style="bold"), *_bullets(bullets)] if bullets.items else []


def _block(block: Paragraph | Bullets | Table | Tree, width: int) -> Iterator[TextLine]:
    if isinstance(block, Paragraph):
        yield TextLine(_INDENT, printable(block.text))
    elif isinstance(block, Bullets):
        yield from _bullets(block)
    elif isinstance(block, Tree):
        yield from _tree(block, _INDENT, _INDENT)
    else:
        if block.caption:
            yield TextLine(_INDENT, printable(block.caption))
        yield from (TextLine(_INDENT + line) for line in text_lines(block, width - len(_INDENT)))
        if left_out := rows_left_out(block, min(block.terminal_rows, len(block.rows))):
            yield TextLine(_INDENT, left_out)


def _tree(tree: Tree, lead: str, lead_below: str) -> Iterator[TextLine]:
    yield TextLine(lead, printable(parts.tree_line(tree)), style="bold" if tree.stressed else "")
    for place, branch in enumerate(tree.branches, 1):
        fork, below = ("`- ", "   ") if place == len(tree.branches) else ("|- ", "|  ")
        yield from _tree(branch, lead_below + fork, lead_below + below)


def _bullets(bullets: Bullets) -> Iterator[TextLine]:
    for place, item in enumerate(bullets.items, 1):
        yield TextLine(f"{_INDENT}{place}. " if bullets.numbered else f"{_INDENT}- ", printable(item))
