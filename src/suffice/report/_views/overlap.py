"""The page of `overlap`."""

import numpy as np

from suffice._base._format import format_interval, number, percent, pluralize
from suffice._core._result import Interval
from suffice.report._chart_kinds import Axis, Bars, IntervalPlot
from suffice.report._page import Block, Page, Section, Stat, Table, Tone
from suffice.validity._overlap import result as results

_MOST_SHOWN = 20
_BANDS = ["None", "Up to 25%", "25% to 50%", "50% to 75%", "Over 75%"]


def view(result: results.OverlapResult) -> Page:
    corpus = result.corpus
    figures = [
        Stat(
            "Overlapping",
            percent(result.overlapping_fraction),
            f"{result.overlapping:,} of {pluralize(result.items, 'item')}",
        ),
        Stat("Corpus", pluralize(corpus.words, "word"), f"in {pluralize(corpus.documents, 'document')}"),
    ]
    if ranking := result.ranking:
        note = f"on clean items; {ranking.settled_reversals:,} beyond chance"
        figures.append(Stat("Pairs reversed", f"{ranking.reversed_pairs:,}", note))
    sections = [Section("Scores on clean items", _models(result))] if result.models else []
    tone: Tone = "bad" if result.overlapping else "open" if result.boilerplate_only else "good"
    status = "Overlap found" if result.overlapping else "None found"
    return Page("Overlap with training text", status, tone, figures, [*sections, Section("Items", _items(result))])


def _with_interval(score: Interval) -> str:
    return number(score.value) + ("" if score.low is None else f" ({format_interval(score.low, score.high)})")


def _models(result: results.OverlapResult) -> list[Block]:
    rows = [
        [
            entry.model,
            *map(_with_interval, (entry.all, entry.clean, entry.inflation)),
            f"{entry.rank}, {number(entry.clean_rank)}",
        ]
        for entry in result.models
    ]
    caption = "Inflation is how much better the score on all items is. Overlapping items may also just be easier."
    grid = Table(["Model", "All", "Clean", "Inflation", "Rank: all, clean"], rows, caption)
    shown = {
        f"{entry.model}, {name}": figure
        for entry in result.models[: _MOST_SHOWN // 2]
        for name, figure in (("all", entry.all), ("clean", entry.clean))
    }
    chart = IntervalPlot(
        "Scores on all and on clean items",
        "The leading models, each with its own interval.",
        list(shown),
        [score.value for score in shown.values()],
        [score.low for score in shown.values()],
        [score.high for score in shown.values()],
        Axis("Score", zero=False),
    )
    return [grid, chart]


def _items(result: results.OverlapResult) -> list[Block]:
    table = result.table.drop_nulls("overlapping")
    counts = np.bincount(np.ceil(4 * table["share"].to_numpy()).astype(int), minlength=len(_BANDS))
    description = "Items by the share of their words that lie in a match."
    chart = Bars("How much of each item matches", description, _BANDS, {"Items": counts.tolist()}, Axis("Items"))
    worst = table.filter("overlapping").sort("share", descending=True, maintain_order=True).head(_MOST_SHOWN)
    rows = [[item, percent(share), text] for item, share, text in worst.select("item", "share", "first_match").rows()]
    grid = Table(["Item", "Words matched", "First match"], rows, terminal_rows=5, total_rows=result.overlapping)
    return [chart, grid] if rows else [chart]
