"""A result as one offline HTML page, or as a fragment for a notebook."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from itertools import count
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from suffice._base._format import printable
from suffice._base._version import __version__
from suffice._core._result import Result
from suffice.report import _parts as parts
from suffice.report import _tables as tables
from suffice.report._card import CardPage
from suffice.report._chart_kinds import Chart
from suffice.report._page import Bullets, Gallery, Page, Paragraph, Table, Tree

if TYPE_CHECKING:
    from suffice.report._charts import Drawing


def to_html(result: Result, page: Page) -> str:
    return render_document("result.html", title=parts.heading(result, page), result=result, page=page)


def to_notebook(result: Result, page: Page) -> str:
    """A fragment whose styles reach nothing outside it."""
    # The outputs of a notebook share one document, so each needs ids of its own.
    digest = hashlib.sha256(ascii((result.to_json(), page)).encode()).hexdigest()[:8]
    return _fill("notebook.html", f"suffice-{digest}", styles=_styles("report.css"), result=result, page=page)


def render_document(template: str, *, title: str, **values: Any) -> str:
    """A whole page from a template that extends document.html and imports macros.html `with context`."""
    styles = _styles("document.css", "report.css")
    styles_hash = base64.b64encode(hashlib.sha256(styles.encode()).digest()).decode()
    return _fill(template, "chart", title=title, styles=styles, styles_hash=styles_hash, **values)


def _fill(template: str, id_prefix: str, **values: Any) -> str:
    chart_numbers = count(1)

    def draw(chart: Chart) -> "Drawing":
        from suffice.report import _charts  # Altair is slow to import, and many pages have no chart.

        return _charts.draw(chart, f"{id_prefix}-{next(chart_numbers)}")

    return _environment().get_template(template).render(draw=draw, **values)


def _styles(*names: str) -> Markup:
    folder = files("suffice.report") / "_templates"
    return Markup("".join((folder / name).read_text(encoding="utf-8") for name in names))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("suffice.report", "_templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_spell_out_controls,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(parts=parts, tables=tables, version=__version__)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    blocks = {"paragraph": Paragraph, "bullets": Bullets, "grid": Table, "tree": Tree, "gallery": Gallery}
    for name, kind in (blocks | {"card": CardPage}).items():
        environment.tests[name] = lambda value, kind=kind: isinstance(value, kind)
    return environment


def _spell_out_controls(value: object) -> object:
    return value if isinstance(value, Markup) else printable(str(value))
