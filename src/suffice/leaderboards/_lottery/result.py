"""What `lottery` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from suffice._base._format import percent, pluralize
from suffice._core._figures import Estimated, Exact, PValue, Ranked
from suffice._core._result import Result


@dataclass(frozen=True, slots=True)
class SubsetWinner:
    model: Estimated[str]
    share: Estimated[float]
    """Of all non-empty subsets of the tasks. Tied winners split a subset."""
    tasks_won: Estimated[float]
    rank: Estimated[float]
    """On all tasks."""


@dataclass(frozen=True, slots=True)
class SubsetSize:
    """The subsets with a given number of tasks. Counts are lower bounds unless `complete`."""

    size: Exact[int]
    subsets: Exact[int]
    complete: Exact[bool]
    winners: Estimated[int]
    top_three_lists: Estimated[int]
    leader_share: Estimated[float]


@dataclass(frozen=True, slots=True)
class Task:
    task: Exact[str]
    winners: Estimated[tuple[str, ...]]
    kendall_tau: Estimated[float | None]
    """Tau-b with the ranking on all tasks."""


@dataclass(frozen=True, slots=True)
class RuleOutcome:
    winners: Estimated[tuple[str, ...]]
    kendall_tau: Estimated[float | None]
    """Tau-b with the ranking by the chosen rule."""
    models: Exact[int]
    """How many models the rule can rank. Mean and IQM need a score on every task."""
    exact: Exact[bool]


@dataclass(frozen=True, slots=True, kw_only=True)
class Sensitivity:
    """The furthest that an irrelevant change was found to move the ranking, and that change."""

    kind: Exact[str]
    """'cardinal': tasks are rescaled. 'ordinal': other models are added."""
    rule: Exact[str]
    tau: Estimated[float | None]
    """(1 - tau-b) / 2: without ties, the share of pairs reversed. None if the ranking is one big tie."""
    proven: Exact[bool]
    """Whether no change moves it further. Otherwise `tau` is a lower bound."""
    max_rank_change: Estimated[float | None]
    """In that change, as a share of the most that is possible."""
    weights: Estimated[Mapping[str, float] | None] = None
    """Each task's factor on its raw scores. Losses are negated first."""
    top: Estimated[tuple[int, ...] | None] = None
    """The rows, from 0, of the models whose order is at stake."""
    added: Estimated[tuple[int, ...] | None] = None


@dataclass(frozen=True, slots=True)
class Removal:
    """The fewest tasks found whose removal puts another model ahead of the winner."""

    tasks: Estimated[tuple[str, ...]]
    winner: Estimated[str]
    proven: Exact[bool]


@dataclass(frozen=True, slots=True)
class Reweighting:
    """The least share of the total weight that must move for a rival to draw level. Any more puts it ahead."""

    moved: Estimated[float]
    rival: Estimated[str]
    weights: Estimated[Mapping[str, float]]


@dataclass(frozen=True, slots=True)
class Noise:
    """Winner switching, against what sampling would give if the models' true gaps were the same on every task."""

    switching: Estimated[float]
    """The share of subsets, among those simulated, that the overall winner loses."""
    expected: Estimated[float]
    expected_low: Estimated[float]
    expected_high: Estimated[float]
    explained: Estimated[float | None]
    """`expected` over `switching`, at most 1."""
    p: PValue[float]
    leader_keeps: Estimated[float]
    """The share of simulated test sets on which the overall winner stays first."""


@dataclass(frozen=True, kw_only=True, repr=False)
class LotteryResult(Result):
    """How far the winner, and the ranking, depend on the tasks and on how they are combined."""

    kind: ClassVar[str] = "lottery"
    _aggregates = (
        *("leaders", "winners", "sizes", "tasks", "rules", "cycles", "sensitivity", "weights"),
        *("removal", "reweighting", "noise"),
    )

    rule: Exact[str]
    models: Exact[int]
    leaders: Estimated[tuple[str, ...]]
    """First on all tasks; several if tied."""
    leader_share: Estimated[float]
    """The share of subsets that the leaders win."""
    winners: Ranked[tuple[SubsetWinner, ...]]
    subsets: Exact[int]
    all_subsets: Exact[bool]
    sizes: tuple[SubsetSize, ...]
    tasks: tuple[Task, ...]
    diversity: Estimated[float | None]
    """One minus Kendall's W: 0 if all tasks order the models alike."""
    rules: Mapping[str, RuleOutcome]
    condorcet_winner: Estimated[str | None]
    cycles: Estimated[tuple[tuple[str, ...], ...]]
    sensitivity: Sensitivity
    removal: Removal | None
    reweighting: Reweighting | None
    noise: Noise | None

    @property
    def table(self) -> pl.DataFrame:
        """Each model's row, share of subsets won and rank under every rule."""
        return self._table("models")

    def _verdict(self) -> str:
        tasks, others = len(self.tasks), sum(winner.model not in self.leaders for winner in self.winners)
        about, sampled = ("", "") if self.all_subsets else ("about ", "sampled ")
        share = f"{about}{percent(self.leader_share)} of the subsets of the {tasks} tasks"
        if len(self.leaders) > 1:
            return (
                f"There is no single winner: {len(self.leaders)} models tie for first by {self.rule}, and together "
                f"win {share}."
            )
        if not others and self.removal is None:
            return (
                f"No other choice of tasks changed the winner by {self.rule}: it wins all {sampled}subsets of the "
                f"{tasks}."
            )
        verdict = f"The winner by {self.rule} wins {share}"
        verdict += f", and {pluralize(others, 'other model')} can come first" if others else ""
        if self.removal:
            verdict += f"; dropping {pluralize(len(self.removal.tasks), 'task')} changes the winner"
        if self.noise and self.noise.explained is not None:
            verdict += f"; sampling noise alone would give {percent(self.noise.explained)} of that switching"
        return verdict + "."

    def _next_steps(self) -> list[str]:
        steps = []
        if len(self.winners) > 1:
            steps.append(
                "Choose the tasks that resemble your use before looking at who wins, and give them as --tasks."
            )
        if len({outcome.winners for outcome in self.rules.values() if outcome.models == self.models}) > 1:
            steps.append("The rules disagree on the winner: state the rule beside any claim of first place.")
        if self.noise is None:
            steps.append("Give per-item scores with --task to see how much of a lead or a change of winner is noise.")
        else:
            steps.append("Run `suffice rank` on the same scores to see which models could truly be first.")
        return steps
