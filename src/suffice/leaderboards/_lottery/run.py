"""Putting the parts of a lottery together."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import percent, pluralize
from suffice._core._result import IntervalAt
from suffice.leaderboards._lottery import RULES
from suffice.leaderboards._lottery.diversity import benchbench_diversity, diversity
from suffice.leaderboards._lottery.entrants import Leaderboard, entrants_of
from suffice.leaderboards._lottery.kemeny import EXACT_MODELS, kemeny_scores
from suffice.leaderboards._lottery.noise import DRAWS, board_of, sampling_noise
from suffice.leaderboards._lottery.ranks import firsts, kendall_tau
from suffice.leaderboards._lottery.result import LotteryResult, RuleOutcome, Sensitivity, Task, Winner
from suffice.leaderboards._lottery.rules import condorcet
from suffice.leaderboards._lottery.sensitivity import sensitivity
from suffice.leaderboards._lottery.subsets import Draws, credit, draw
from suffice.leaderboards._lottery.unseating import fewest_removals, least_reweighting
from suffice.stats._means import wilson
from suffice.tables._results.shapes import Board, Booleans, Floats, ItemScores, Results


def run_lottery(results: Results, rule: str | None, convention: str, seed: int, confidence: float) -> LotteryResult:
    board, samples = board_of(results) if isinstance(results, ItemScores) else (results, None)
    if not isinstance(board, Board):
        raise InputError(
            f"lottery needs scores on several tasks, which {results.source} does not have. "
            "Name the columns with --tasks, or use `suffice rank`."
        )
    entrants = entrants_of(board, rule, convention == "benchbench")
    contest, rule, names = entrants.contest, entrants.rule, entrants.names
    for_subsets, for_search, for_noise = np.random.default_rng(seed).spawn(3)

    scores = {own: contest.overall(own) for own in RULES}
    ranks = {own: contest.ranks(scores[own]) for own in RULES}
    wins = contest.wins(contest.everything)
    scored = ~np.isnan(scores["win-rate"])
    exact = dict.fromkeys(RULES, True) | {"kemeny": kemeny_scores(wins[np.ix_(scored, scored)])[1]}
    champion, cycles = condorcet(wins)
    leaders = firsts(ranks[rule])
    leader = int(leaders.argmax()) if leaders.sum() == 1 else None
    draws = draw(contest, rule, leaders, for_subsets)
    by_task = contest.ranks(contest.values.T)
    tasks_won = credit(by_task).sum(axis=0)
    winning = [at for at in np.lexsort([ranks[rule], -draws.shares]).tolist() if draws.shares[at] > 0]
    moved = sensitivity(entrants, for_search)
    noise, notes = sampling_noise(entrants, samples, confidence, for_noise) if samples else (None, [])

    def named(chosen: Booleans) -> tuple[str, ...]:
        return tuple(sorted(names[at] for at in np.flatnonzero(chosen).tolist()))

    result = LotteryResult(
        verdict="",
        findings=(*entrants.findings, *notes, *_findings(entrants, ranks[rule], draws, moved, exact[rule])),
        rule=rule,
        models=len(names),
        leaders=named(leaders),
        leader_share=1.0 if not draws.shares[~leaders].any() else float(draws.shares[leaders].sum()),
        winners=tuple(
            Winner(names[at], float(draws.shares[at]), float(tasks_won[at]), float(ranks[rule][at])) for at in winning
        ),
        subsets=sum(size.subsets for size in draws.sizes),
        all_subsets=draws.effective is None,
        sizes=draws.sizes,
        tasks=tuple(
            Task(task, named(firsts(own)), kendall_tau(own, ranks[rule]))
            for task, own in zip(entrants.tasks, by_task, strict=True)
        ),
        diversity=(benchbench_diversity if contest.benchbench else diversity)(contest.values),
        rules={
            own: RuleOutcome(named(firsts(its)), kendall_tau(its, ranks[rule]), int((~np.isnan(its)).sum()), exact[own])
            for own, its in ranks.items()
        },
        condorcet_winner=None if champion is None else names[champion],
        cycles=tuple(tuple(sorted(names[at] for at in cycle.tolist())) for cycle in cycles),
        sensitivity=moved,
        removal=None if leader is None else fewest_removals(entrants, leader, exact_rule=rule != "kemeny"),
        reweighting=None if leader is None else least_reweighting(entrants, leader),
        noise=noise,
        _tables={"models": _models_table(entrants, draws, scores, ranks)},
        **entrants.account,
    )
    tables = {**result._tables, "sizes": pl.DataFrame(list(draws.sizes))}
    return replace(result, verdict=_verdict(result), _tables=tables, _intervals=_intervals(result, draws))


def _models_table(
    entrants: Leaderboard, draws: Draws, scores: dict[str, Floats], ranks: dict[str, Floats]
) -> pl.DataFrame:
    columns: dict[str, object] = {"model": entrants.names, "row": entrants.rows, "share": draws.shares}
    for rule in RULES:
        name = rule.replace("-", "_")
        columns |= ({} if rule == "kemeny" else {name: scores[rule]}) | {f"{name}_rank": ranks[rule]}
    return (
        pl.DataFrame(columns).fill_nan(None).sort(entrants.rule.replace("-", "_") + "_rank", "model", nulls_last=True)
    )


def _findings(entrants: Leaderboard, ranks: Floats, draws: Draws, moved: Sensitivity, exact: bool) -> list[Finding]:
    by_position = entrants.contest.benchbench and moved.top is not None
    top = len(moved.top or ())
    cases = {
        ("sampled-subsets", "info"): draws.effective is not None
        and "There are too many subsets of tasks to try all, so the shares come from a random sample of each size.",
        ("kemeny-approximate", "warning"): not exact
        and f"More than {EXACT_MODELS} models are in one cycle or tie, so the Kemeny order is only the best found.",
        ("sensitivity-rule", "info"): moved.rule != entrants.rule
        and f"Sensitivity is that of the rule {moved.rule}; it is not defined for {entrants.rule}.",
        ("sensitivity-undefined", "warning"): moved.tau is None
        and "Sensitivity is not estimable, since the models whose order is at stake are all tied.",
        ("too-few-models", "warning"): by_position
        and top < 2
        and "With under ten models, the first fifth has no order to change. Leave out --convention for a real figure.",
        ("rows-not-sorted", "warning"): by_position
        and top > 1
        and not ranks[:top].max() <= np.nanmin(ranks[top:])
        and "This convention takes the first fifth of the rows as the top models, but they are not the best here.",
    }
    return [
        Finding(code, message, "info" if level == "info" else "warning")
        for (code, level), message in cases.items()
        if message
    ]


def _intervals(result: LotteryResult, draws: Draws) -> dict[tuple[str | int, ...], IntervalAt]:
    intervals: dict[tuple[str | int, ...], IntervalAt] = {}
    if (size := draws.effective) is not None:
        intervals["leader_share",] = partial(wilson, result.leader_share * size, size)
        for at, winner in enumerate(result.winners):
            intervals["winners", at, "share"] = partial(wilson, winner.share * size, size)
        for at, own in enumerate(result.sizes):
            if not own.complete:
                intervals["sizes", at, "leader_share"] = partial(wilson, own.leader_share * own.subsets, own.subsets)
    if (tau := result.sensitivity.tau) is not None and not result.sensitivity.proven:
        intervals["sensitivity", "tau"] = lambda _: (tau, 1.0)
    if result.noise is not None:
        intervals["noise", "leader_keeps"] = partial(wilson, result.noise.leader_keeps * DRAWS, DRAWS)
    return intervals


def _verdict(result: LotteryResult) -> str:
    tasks, others = len(result.tasks), sum(winner.model not in result.leaders for winner in result.winners)
    about, sampled = ("", "") if result.all_subsets else ("about ", "sampled ")
    share = f"{about}{percent(result.leader_share)} of the subsets of the {tasks} tasks"
    if len(result.leaders) > 1:
        return (
            f"There is no single winner: {len(result.leaders)} models tie for first by {result.rule}, and together "
            f"win {share}."
        )
    if not others and result.removal is None:
        return (
            f"No other choice of tasks changed the winner by {result.rule}: it wins all {sampled}subsets of the "
            f"{tasks}."
        )
    verdict = f"The winner by {result.rule} wins {share}"
    verdict += f", and {pluralize(others, 'other model')} can come first" if others else ""
    if result.removal:
        verdict += f"; dropping {pluralize(len(result.removal.tasks), 'task')} unseats it"
    if result.noise and result.noise.explained is not None:
        verdict += f"; sampling noise alone would give {percent(result.noise.explained)} of that switching"
    return verdict + "."
