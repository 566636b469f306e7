"""Running a script, and printing the paper's figures beside ours."""

import argparse
import inspect
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .data import Data, DataUnavailable


@dataclass(frozen=True)
class Figure:
    """`paper` is None where the paper has no such figure. `note` says why the two differ, if they do."""

    name: str
    paper: float | None
    ours: float
    error: float | None = None
    """The standard error of ours, if it is a mean over independent runs."""
    form: str = ".1%"
    note: str = ""


def mean_and_error(runs):
    """The mean over independent runs, and its standard error."""
    return float(np.mean(runs)), float(np.std(runs, ddof=1) / np.sqrt(len(runs)))


def comparison(figures):
    """The figures as a table, followed by their notes."""
    notes = list(dict.fromkeys(figure.note for figure in figures if figure.note))
    width = max(len(figure.name) for figure in figures)
    lines = [f"  {'':{width}}  {'paper':>9}  {'ours':>9}"]
    for figure in figures:
        paper = "-" if figure.paper is None else format(figure.paper, figure.form)
        error = f" +- {figure.error:{figure.form}}" if figure.error else ""
        mark = f"  [{notes.index(figure.note) + 1}]" if figure.note else ""
        lines.append(f"  {figure.name:{width}}  {paper:>9}  {figure.ours:>9{figure.form}}{error}{mark}")
    for number, note in enumerate(notes, 1):
        lines.append(textwrap.fill(note, 100, initial_indent=f"  [{number}] ", subsequent_indent=" " * 6))
    return "\n".join(lines)


def main(figures, description, arguments=None):
    """Print `figures(data)` under the description. Exit with status 2 if the data cannot be had."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="a folder with tox21/, jarvis/ and materials/")
    options = parser.parse_args(arguments)
    print(inspect.cleandoc(description), end="\n\n", flush=True)
    try:
        found = list(figures(Data(options.data)))
    except DataUnavailable as error:
        print(f"Not run: {error}\n", file=sys.stderr)
        raise SystemExit(2) from None
    if found:
        print(comparison(found), end="\n\n")
