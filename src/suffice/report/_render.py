"""From a result to its page, and from there to each form. A renderer is imported only when asked for."""

from dataclasses import replace
from importlib import import_module
from typing import Literal

from suffice._base._format import UNKNOWN, format_value, number
from suffice._core._result import Result
from suffice.report._page import Page, Stat

Form = Literal["text", "markdown", "html", "notebook"]

_SHOWN_ELSEWHERE = {"kind", "format", "verdict", "rows", "used", "dropped", "gate", "gate_reason"}


def page_of(result: Result) -> Page:
    return replace(_viewed(result), next_steps=result.next_steps)


def _viewed(result: Result) -> Page:
    """The page that the result's view builds, or a list of its scalar fields if its kind has no view."""
    if isinstance(own := result._own_page(), Page):
        return own
    name = f"suffice.report._views.{result.kind}"
    try:
        module = import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        return _generic_page(result)
    page: Page = module.view(result)
    return page


def render(result: Result, form: Form) -> str:
    page = page_of(result)
    if form == "text":
        from suffice.report._text import to_text

        return to_text(result, page)
    if form == "markdown":
        from suffice.report._markdown import to_markdown

        return to_markdown(result, page)
    from suffice.report._html import to_html, to_notebook

    return to_html(result, page) if form == "html" else to_notebook(result, page)


def _generic_page(result: Result) -> Page:
    figures = [
        Stat(_label(name), _written(value))
        for name, value in result.to_dict().items()
        if name not in _SHOWN_ELSEWHERE and not isinstance(value, list | dict)
    ]
    return Page(title=_label(result.kind), figures=figures)


def _label(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _written(value: object) -> str:
    if value is None:
        return UNKNOWN
    return number(value, 4) if isinstance(value, int | float) and not isinstance(value, bool) else format_value(value)
