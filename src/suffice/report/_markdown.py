"""A result as Markdown, for a pull request or a job summary."""

import re
from collections.abc import Iterable, Iterator

from suffice._base._format import printable
from suffice._core._result import Result
from suffice.report import _parts as parts
from suffice.report._card import CardPage
from suffice.report._page import Bullets, Page, Paragraph, Table, Tree
from suffice.report._tables import numeric_columns, rows_left_out

_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# An underscore inside a word is no markup. The last two would start a bare link.
_MARKUP = re.compile(r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+](?:[ -]|$)))")


def escape(text: str) -> str:
    """`text` on one line, with nothing that Markdown or HTML would act on."""
    inline = _MARKUP.sub(r"\\\g<0>", printable(text).strip()).translate(_ENTITIES)
    return _BLOCK_START.sub(r"\1\\", inline)


def to_markdown(result: Result, page: Page, *, level: int = 1) -> str:
    """The report, under a heading of the given level."""
    return "\n\n".join(filter(None, _paragraphs(result, page, "#" * level))) + "\n"


def _paragraphs(result: Result, page: Page, hashes: str) -> Iterator[str]:
    yield f"{hashes} {escape(page.heading if isinstance(page, CardPage) else parts.heading(result, page))}"
    yield (f"**{escape(page.status)}.** " if page.status else "") + escape(result.verdict)
    if isinstance(page, CardPage):
        yield f"**Decision:** {escape(page.decision)}"
        yield _titled_list(hashes, page.assumed_heading, Bullets(page.assumed))
        yield _titled_list(hashes, "Requirements", Bullets(page.requirement_lines))
        yield f"{hashes}# Figures" if page.figures else ""
    elif result.gate is not None:
        yield f"**{escape(parts.waivers(result))}**" if result.gate_waived else ""
        yield f"**Gate: {result.gate}.** {escape(result.gate_reason or '')}".rstrip()
    yield "\n".join(
        f"- {escape(figure.label)}: **{escape(figure.value)}**" + (f" ({escape(figure.note)})" if figure.note else "")
        for figure in page.figures
    )
    warnings = [f"{found.level.capitalize()}: {found} [{found.code}]" for found in parts.warnings(result)]
    yield _titled_list(hashes, "Warnings", Bullets(warnings))
    for title, blocks in parts.brief_sections(page):
        yield f"{hashes}# {escape(title)}"
        yield from map(_block, blocks)
    yield _titled_list(hashes, "Next steps", Bullets(page.next_steps, numbered=True))
    yield _titled_list(hashes, "Notes", Bullets([str(note) for note in parts.notes(result)]))
    yield escape(parts.row_account(result))


def _titled_list(hashes: str, title: str, bullets: Bullets) -> str:
    return f"{hashes}# {title}\n\n{_block(bullets)}" if bullets.items else ""


def _block(block: Paragraph | Bullets | Table | Tree) -> str:
    if isinstance(block, Paragraph):
        return escape(block.text)
    if isinstance(block, Tree):
        below = [f"  {line}" for branch in block.branches for line in _block(branch).split("\n")]
        return "\n".join([f"- {escape(parts.tree_line(block))}", *below])
    if isinstance(block, Bullets):
        items = enumerate(map(escape, block.items), 1)
        return "\n".join(f"{place}. {item}" if block.numbered else f"- {item}" for place, item in items)
    alignment = ["---:" if numeric else "---" for numeric in numeric_columns(block)]
    rows = [map(escape, block.header), alignment, *(map(escape, row) for row in block.rows)]
    table = "\n".join(map(_table_row, rows))
    return "\n\n".join(filter(None, [escape(block.caption), table, rows_left_out(block, len(block.rows))]))


def _table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
