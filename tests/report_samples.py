"""A made-up result and pages, for testing the renderers apart from any verb."""

import math
import random
from dataclasses import dataclass, field

from suffice import Finding, Result
from suffice.report._chart_kinds import Axis, Bars, IntervalPlot, Line, Lines, Point, Scatter
from suffice.report._page import Bullets, Page, Paragraph, Section, Stat, Table


@dataclass(frozen=True, kw_only=True, repr=False)
class Sample(Result):
    """A result that carries its own page. This module stands in for its view."""

    kind = "sample"
    _page: Page = field(default_factory=lambda: Page("Sample"))


def view(result):
    return result._page


def showing(*blocks):
    return Sample(verdict="Fine.", _page=Page("Sample", sections=[Section("Part", blocks)]))


SHARE = Axis("Share of candidates", percent=True)
MODELS = ["resnet50.a1_in1k", "vit_base_patch16", "convnext.tiny", "convnext.tiny"]
WIDE_GRID = Table(
    ["Group", *(f"Measurement {n}" for n in range(11))],
    [[f"group {row}", *(f"{1_234_567 + 11 * row + n:,}" for n in range(11))] for row in range(3)],
)


def charts():
    rng = random.Random(0)
    cloud = [Point(x := rng.gauss(0, 1), x + rng.gauss(0, 0.5), group="ab"[n % 2]) for n in range(6000)]
    named = [
        Point(0.8, 0.7, "best model", "new"),
        Point(0.81, 0.705, "runner-up", "new"),
        Point(0.6, 0.5, "", "old"),
    ]
    shares = {
        "Certified": [0.1, 0.4, 0.7, 0],
        "Ambiguous": [0.7, 0.5, 0.2, 0.9],
        "Small": [0.2, 0.1, 0.1, 0.1],
    }
    sweep = [
        Line("Certified", [2, 5, 20, 100], [0, 0.1, 0.3, 0.8], [0, 0.05, 0.2, 0.7], [0.04, 0.2, 0.4, 0.85]),
        Line("By chance", [2, 5, 20, 100], [0, 0.02, 0.1, 0.5], dashed=True),
    ]
    gaps = Line("With gaps", range(8), [3, 4, None, 5, math.nan, 2, 3, math.inf])
    accuracy = Axis("Accuracy", percent=True, zero=False)
    long_labels = ["NR-AR=0, NR-AhR=1, NR-ER=0, " * 5 + end for end in ("first", "second")]
    return [
        Bars("Stacked", "Most candidates are ambiguous.", MODELS, shares, SHARE),
        Bars("Paired", "Two runs.", MODELS, {"Old": [3, -2, None, 1], "New": [4, 1, 2, 0]}, Axis("Gain"), False),
        Bars("Long labels", "On a log axis.", long_labels, {"Rows": [12, 2_400_000]}, Axis("Rows", log=True)),
        Lines(
            "Sweep",
            "Finer bins certify more.",
            sweep,
            Axis("Bins", log=True),
            SHARE,
            {"chosen": 20},
            {"goal": 0.9},
        ),
        Lines("Gaps", "Some values are unknown.", [gaps], Axis("Step"), Axis("Loss")),
        Scatter(
            "Transfer",
            "Scores drop.",
            named,
            accuracy,
            accuracy,
            [Line("Equal", [0.5, 0.9], [0.5, 0.9], dashed=True)],
        ),
        Scatter("Cloud", "Many points.", cloud, Axis("Predicted"), Axis("Measured")),
        IntervalPlot(
            "Scores",
            "The intervals overlap.",
            MODELS,
            [0.81, 0.79, 0.7, None],
            [0.78, 0.75, 0.66, None],
            [0.84, 0.82, math.inf, None],
            accuracy,
            {"required": 0.75},
        ),
    ]


def typical(*blocks):
    groups = Table(
        ["Evidence", "Candidates", "Share"],
        [[f"NR-AR={n}, all other assays inactive", f"{3000 // (n + 1):,}", f"{n + 1}.5%"] for n in range(10)],
        caption="The most harmful first.",
        terminal_rows=3,
        total_rows=43,
    )
    page = Page(
        "Audit",
        status="Incomplete",
        tone="bad",
        figures=[
            Stat("Certified", "2.1%", "94 of 4,391 candidates"),
            Stat("Ambiguous", "97.9%", "share their evidence with a candidate that needs another action"),
            Stat("Unavoidable errors", "44"),
        ],
        sections=[
            Section("Mixed groups", [Paragraph("Equal evidence, different actions."), groups]),
            Section("Fine print", [Bullets(["Only on the page."]), *blocks], detail=True),
        ],
    )
    return Sample(
        next_steps=("Measure one more assay.", "Audit again."),
        verdict="The evidence settles the action for 94 of 4,391 candidates, and leaves 4,297 undecided.",
        findings=(
            Finding("blank-rows", "Two blank rows were skipped."),
            Finding("dropped-rows-differ", "Dropped rows are active more often.", "warning", examples=("TOX1",)),
            Finding("broken-ids", "Ids repeat.", "error"),
        ),
        settings={"evidence": ["NR-AR", "NR-ER"], "bins": None, "seed": 0},
        used=4391,
        dropped_reasons={"no action": 1057, "empty evidence": 2383},
        gate="inconclusive",
        gate_reason="The interval holds 0.5.",
        _source="tox21.csv",
        _page=page,
    )


def saying(text, *, with_charts=False):
    """A result with `text` in every place that takes text."""
    axis, line = Axis(text), Line(text, [0, 1], [0, 1])
    drawn = [
        Bars(text, text, [text], {text: [1], "other": [2]}, axis),
        Lines(text, text, [line], axis, axis, {text: 0.5}, {text: 0.5}),
        Scatter(text, text, [Point(0, 1, text, text)], axis, axis, [line]),
        IntervalPlot(text, text, [text], [1], [0], [2], axis, {text: 1}),
    ]
    blocks = [Paragraph(text), Bullets([text]), Table([text], [[text]], text), *(drawn if with_charts else [])]
    return Sample(
        verdict=text,
        findings=(Finding(text, text), Finding(text, text, "warning", examples=(text,))),
        settings={text: text},
        dropped_reasons={text: 1},
        gate="pass",
        gate_reason=text,
        _source=text,
        _page=Page(text, text, "good", [Stat(text, text, text)], [Section(text, blocks)], [text]),
    )
