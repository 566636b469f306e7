"""The feedback sections of a lifecycle's page."""

from typing import Any

from suffice._base._format import number, percent
from suffice.report._chart_kinds import Axis, Line, Lines
from suffice.report._page import Block, Paragraph, Section, Table
from suffice.robustness._lifecycle.result import PopulationResponse, Rounds, Selective, with_range

_LOSS = Axis("Mean loss", zero=False)


def sections(selective: Selective | None, response: PopulationResponse | None, rounds: Rounds | None) -> list[Section]:
    return [
        *([Section("Labels for accepted cases only", _selective(selective))] if selective else []),
        *([Section("A population that responds", _response(response))] if response else []),
        *([Section("A benchmark that collects errors", _rounds(rounds))] if rounds else []),
    ]


def _ranged(entry: Any, name: str) -> str:
    return with_range(*(getattr(entry, name + ending) for ending in ("", "_low", "_high")))


def _line(title: str, steps: Any, x: str, y: str, *, dashed: bool = False, band: bool = False) -> Line:
    names = (x, y, f"{y}_low", f"{y}_high") if band else (x, y)
    places, values, *ends = ([getattr(step, name) for step in steps] for name in names)
    low, high = ends or ([], [])
    return Line(title, places, values, low, high, dashed)


def _selective(entry: Selective) -> list[Block]:
    runs = entry.runs
    names = [f"Exploring {percent(run.explore)}" if run.explore else "No exploration" for run in runs]
    figures = {"Seen loss": "seen_loss", "True loss": "true_loss", "Gap": "gap", "Weighted estimate": "weighted_loss"}
    bounds = [
        f"at least {number(run.least_loss)}"
        if run.most_loss is None
        else f"{number(run.least_loss)} to {number(run.most_loss)}"
        for run in runs
    ]
    rows = [
        ["Labelled", *(percent(run.labelled_share) for run in runs)],
        *([title, *(_ranged(run, name) for run in runs)] for title, name in figures.items()),
        ["Worst-case bounds", *bounds],
    ]
    caption = f"With every label, the loss would be {number(entry.loss_with_all_labels)}."
    if entry.explored_share:
        caption += f" Exploration overrides {percent(entry.explored_share)} of all decisions."
    if entry.exploration_cost is not None:
        caption += f" Net of what it teaches the model, it changes the loss by {_ranged(entry, 'exploration_cost')}."
    lines = [
        _line("True", runs[0].steps, "row", "true_loss"),
        _line("Seen", runs[0].steps, "row", "seen_loss", dashed=True),
        *(_line("True, exploring", run.steps, "row", "true_loss") for run in runs[1:]),
    ]
    chart = Lines(
        "Seen and true loss", "The operator sees only the dashed line.", lines, Axis("Row", zero=False), _LOSS
    )
    return [Paragraph(entry.summary), Table(["Figure", *names], rows, caption), chart]


def _response(entry: PopulationResponse) -> list[Block]:
    steps, strength = entry.steps, "" if entry.strength is None else f", at strength {number(entry.strength)}"
    losses = [
        _line("After the response", steps, "round", "true_loss", band=True),
        _line("On the old data", steps, "round", "seen_loss", dashed=True),
    ]
    return [
        Paragraph(entry.summary),
        Paragraph(f"The response ({entry.name}{strength}) is an assumption: a static table cannot show its strength."),
        Lines(
            "Loss by round",
            "Each round's model on held-out rows, before and after the population responds to it.",
            losses,
            Axis("Round"),
            _LOSS,
            y_marks={"Best stretch": entry.optimum_loss} if entry.optimum_differs and entry.optimum_loss else {},
        ),
        Lines(
            "Change in the predictions",
            "Retraining has settled when the change stays near the sampling noise.",
            [_line("Change", steps[1:], "round", "moved")],
            Axis("Round"),
            Axis("Root mean square change"),
            y_marks={"Sampling noise": entry.noise} if entry.noise else {},
        ),
    ]


def _rounds(entry: Rounds) -> list[Block]:
    rows = [
        [
            f"{step.round}" + ("" if step.refitted else " (refit failed)"),
            f"{step.collected:,}",
            number(step.collected_loss_before),
            number(step.collected_loss),
            _ranged(step, "untouched_loss"),
        ]
        for step in entry.steps
    ]
    header = ["Round", "Collected", "Loss on them", "After retraining", "Loss on untouched rows"]
    lines = [
        _line("Untouched rows", entry.steps, "round", "untouched_loss", band=True),
        _line("Collected rows", entry.steps[1:], "round", "collected_loss", dashed=True),
    ]
    return [
        Paragraph(entry.summary),
        Table(header, rows, "Only the last column can be compared between rounds."),
        Lines(
            "Loss after each round",
            "The collected rows change with each round; the untouched ones do not.",
            lines,
            Axis("Round"),
            _LOSS,
        ),
    ]
