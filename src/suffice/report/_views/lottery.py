"""The page of a lottery."""

from suffice._base._format import join_names, number, percent, pluralize
from suffice.leaderboards._lottery.result import LotteryResult, Noise
from suffice.report._chart_kinds import Axis, Bars, Line, Lines
from suffice.report._page import Block, Page, Paragraph, Section, Stat, Table, Tone

_SHOWN = 12


def view(result: LotteryResult) -> Page:
    moved = result.sensitivity
    extent = "the most possible" if moved.proven else "at least; a search may miss worse"
    figures = [
        Stat("Subsets won", percent(result.leader_share), f"by {join_names(result.leaders, 2)}"),
        Stat(
            "Possible winners" if result.all_subsets else "Winners seen",
            number(len(result.winners)),
            f"of {pluralize(result.models, 'model')}",
        ),
        Stat("Diversity", number(result.diversity), "0 if all tasks agree on the order"),
        Stat("Sensitivity", number(moved.tau), "all tied" if moved.tau is None else extent),
    ]
    sections = [
        Section("Winners over subsets of tasks", _winners(result)),
        Section("What changes the winner", _unseating(result)),
        *([Section("Sampling noise", _noise(result.noise))] if result.noise else []),
        Section("Rules side by side", _rules(result)),
        Section("Sensitivity", _sensitivity(result)),
        Section("By number of tasks", _sizes(result), detail=True),
        Section("Tasks", _tasks(result), detail=True),
    ]
    status, tone = _status(result)
    return Page("Lottery", status, tone, figures, sections)


def _status(result: LotteryResult) -> tuple[str, Tone]:
    if len(result.leaders) > 1:
        return "Tied", "open"
    if len(result.winners) == 1 and result.removal is None:
        return "Same winner", "good"
    is_fragile = result.leader_share < 0.5 or (result.removal is not None and len(result.removal.tasks) == 1)
    return "Depends on the tasks", "bad" if is_fragile else "open"


def _winners(result: LotteryResult) -> list[Block]:
    shown = result.winners[:_SHOWN]
    rows = [[winner.model, percent(winner.share), number(winner.tasks_won), number(winner.rank)] for winner in shown]
    caption = f"{'All' if result.all_subsets else 'From'} {result.subsets:,} subsets. Tied winners split a subset."
    return [
        Bars(
            "Subsets of tasks won",
            "The share of all subsets of the tasks on which each model comes first.",
            [winner.model for winner in shown],
            {"Won": [winner.share for winner in shown]},
            Axis("Subsets won", percent=True),
        ),
        Table(["Model", "Subsets won", "Tasks won", "Overall rank"], rows, caption, total_rows=len(result.winners)),
    ]


def _unseating(result: LotteryResult) -> list[Block]:
    if len(result.leaders) > 1:
        return [Paragraph("There is no single winner.")]
    text = "No removal of tasks was found that puts another model ahead."
    if removal := result.removal:
        text = f"Without {join_names(removal.tasks)}, {removal.winner} wins."
        if len(removal.tasks) > 1:
            text += " No fewer tasks will do." if removal.proven else " Fewer tasks might do."
    if change := result.reweighting:
        target = max(change.weights, key=change.weights.__getitem__)
        text += f" Moving {percent(change.moved)} of the total weight to {target} brings {change.rival} level."
    return [Paragraph(text)]


def _noise(noise: Noise) -> list[Block]:
    text = (
        f"The winner loses {percent(noise.switching)} of the subsets. If the true gaps between models were the same "
        f"on every task, sampling alone would make it lose {percent(noise.expected)} ({percent(noise.expected_low)} "
        f"to {percent(noise.expected_high)}; p = {number(noise.p, 2)}). It stays first overall on "
        f"{percent(noise.leader_keeps)} of simulated test sets."
    )
    return [Paragraph(text)]


def _rules(result: LotteryResult) -> list[Block]:
    rows = [
        [
            rule + ("" if outcome.exact else " (best found)"),
            join_names(outcome.winners, 2),
            number(outcome.kendall_tau),
            str(outcome.models),
        ]
        for rule, outcome in result.rules.items()
    ]
    text = f"{result.condorcet_winner or 'No model'} beats every other on most of the tasks that separate them."
    if result.cycles:
        text += (
            f" Majorities run in circles in {pluralize(len(result.cycles), 'group')} of models; "
            f"the highest has {join_names(result.cycles[0], 3)}."
        )
    return [Table(["Rule", "Winner", f"Kendall's tau with {result.rule}", "Models ranked"], rows), Paragraph(text)]


def _sensitivity(result: LotteryResult) -> list[Block]:
    moved = result.sensitivity
    if moved.tau is None:
        return [Paragraph("The models are tied, so there is no order to move.")]
    effect = f"by {number(moved.tau)} (without ties, the share of pairs reversed)"
    if moved.weights is None:
        added, top = moved.added or (), len(moved.top or ())
        if not added:
            return [Paragraph(f"No other models were found that reorder the top {top}.")]
        text = f"Adding {pluralize(len(added), 'other model')} moves the order of the top {top} {effect}."
        return [Paragraph(f"{text} They are in rows {join_names(added, _SHOWN)}, counted from 0.")]
    if not moved.tau:
        return [Paragraph("No rescaling of the tasks was found that reorders the models.")]
    largest = sorted(moved.weights.items(), key=lambda pair: -pair[1])[:_SHOWN]
    chart = Bars(
        "The rescaling that moves the ranking most",
        "The largest factors on the tasks' raw scores. No task's own order of the models changes.",
        [task for task, _ in largest],
        {"Factor": [factor for _, factor in largest]},
        Axis("Factor"),
    )
    return [Paragraph(f"Rescaling the tasks moves the ranking by mean {effect}."), chart]


def _sizes(result: LotteryResult) -> list[Block]:
    sizes = result.sizes
    chart = Lines(
        "The winner's share by number of tasks",
        "How often the overall winner comes first on a benchmark with only this many of the tasks.",
        [Line("Overall winner", [size.size for size in sizes], [size.leader_share for size in sizes])],
        Axis("Tasks"),
        Axis("Subsets won", percent=True),
    )
    rows = [
        [
            str(size.size),
            f"{size.subsets:,}{'' if size.complete else ' sampled'}",
            str(size.winners),
            str(size.top_three_lists),
        ]
        for size in sizes
    ]
    return [chart, Table(["Tasks", "Subsets", "Different winners", "Different top threes"], rows)]


def _tasks(result: LotteryResult) -> list[Block]:
    rows = [[task.task, join_names(task.winners, 2), number(task.kendall_tau)] for task in result.tasks]
    return [Table(["Task", "Winner", "Kendall's tau with all tasks"], rows)]
