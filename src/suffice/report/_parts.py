"""What every form says of any result, in the same words: heading, findings, rows and settings."""

from collections.abc import Iterator

from suffice._base._finding_codes import CODES
from suffice._base._findings import Finding
from suffice._base._format import format_value, pluralize
from suffice._core._result import Outcome, Result, plain
from suffice.report._chart_kinds import Chart
from suffice.report._page import Bullets, Gallery, Page, Paragraph, Table, Tone, Tree

GATE_TONES: dict[Outcome, Tone] = {"pass": "good", "fail": "bad", "inconclusive": "open"}


def heading(result: Result, page: Page) -> str:
    return f"{page.title}: {result._source}" if result._source else page.title


def waivers(result: Result) -> str:
    """What the gate was told to overlook, which every form prints beside the verdict."""
    return " ".join(f"Waived: {code}. {CODES[code]}" for code in result.gate_waived)


def warnings(result: Result) -> list[Finding]:
    """Errors, then warnings."""
    serious = [finding for finding in result.findings if finding.level != "info"]
    return sorted(serious, key=lambda finding: finding.level != "error")


def notes(result: Result) -> list[Finding]:
    return [finding for finding in result.findings if finding.level == "info"]


def row_account(result: Result) -> str:
    """'10 rows = 7 used + 3 dropped (no action: 3).', or nothing for a result that read no rows."""
    if not result.rows:
        return ""
    reasons = "; ".join(f"{reason}: {count:,}" for reason, count in result.dropped_reasons.items() if count)
    account = f"{pluralize(result.rows, 'row')} = {result.used:,} used + {result.dropped:,} dropped"
    return f"{account} ({reasons})." if reasons else f"{account}."


def settings(result: Result) -> list[tuple[str, str]]:
    """The settings that have a value, written out."""
    given = plain(result.settings).items()
    return [(name, _setting(value)) for name, value in given if value not in (None, [], {})]


def brief_sections(page: Page) -> Iterator[tuple[str, list[Paragraph | Bullets | Table | Tree]]]:
    """The titles and blocks that a form without charts or detail shows."""
    for section in page.sections:
        blocks = [block for block in section.blocks if not isinstance(block, Chart | Gallery)]
        if blocks and not section.detail:
            yield section.title, blocks


def tree_line(tree: Tree) -> str:
    return (f"{tree.condition}: " if tree.condition else "") + tree.text + (f" [{tree.note}]" if tree.note else "")


def _setting(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name}: {_setting(item)}" for name, item in value.items())
    return ", ".join(map(_setting, value)) if isinstance(value, list) else format_value(value)
