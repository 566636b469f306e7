"""Putting the parts of a lottery together."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice.leaderboards._lottery import RULES
from suffice.leaderboards._lottery.evidence import of_items, of_totals
from suffice.leaderboards._lottery.leaderboard import Leaderboard, leaderboard_of
from suffice.leaderboards._lottery.noise import board_of, sampling_noise
from suffice.leaderboards._lottery.result import LotteryResult, RuleOutcome, Sensitivity, SubsetWinner, Task
from suffice.leaderboards._lottery.rules import EXACT_MODELS, condorcet, firsts, kemeny_scores
from suffice.leaderboards._lottery.sensitivity import sensitivity
from suffice.leaderboards._lottery.subsets import (
    Draws,
    benchbench_diversity,
    credit,
    diversity,
    draw,
    fewest_removals,
    least_reweighting,
)
from suffice.stats._ranks import kendall_tau
from suffice.tables._results.shapes import Board, Booleans, Floats, ItemScores, Results


def run_lottery(results: Results, *, rule: str | None, convention: str, seed: int, confidence: float) -> LotteryResult:
    board, task_errors = board_of(results) if isinstance(results, ItemScores) else (results, None)
    if not isinstance(board, Board):
        raise InputError(
            f"lottery needs scores on several tasks, which {results.source} does not have. "
            "Name the columns with --tasks, or use `suffice rank`."
        )
    leaderboard = leaderboard_of(board, rule, convention == "benchbench")
    contest, rule, names = leaderboard.contest, leaderboard.rule, leaderboard.names
    for_subsets, for_search, for_noise, for_gates = np.random.default_rng(seed).spawn(4)

    scores = {name: contest.overall(name) for name in RULES}
    ranks = {name: contest.ranks(scores[name]) for name in RULES}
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
    moved = sensitivity(leaderboard, for_search)
    noise, notes = sampling_noise(leaderboard, task_errors, confidence, for_noise) if task_errors else (None, [])

    def named(chosen: Booleans) -> tuple[str, ...]:
        return tuple(sorted(names[at] for at in np.flatnonzero(chosen).tolist()))

    leader_share = 1.0 if not draws.shares[~leaders].any() else float(draws.shares[leaders].sum())
    winners = tuple(
        SubsetWinner(names[at], float(draws.shares[at]), float(tasks_won[at]), float(ranks[rule][at])) for at in winning
    )
    result = LotteryResult(
        findings=(*leaderboard.findings, *notes, *_findings(leaderboard, ranks[rule], draws, moved, exact[rule])),
        rule=rule,
        models=len(names),
        leaders=named(leaders),
        leader_share=leader_share,
        winners=winners,
        subsets=sum(size.subsets for size in draws.sizes),
        all_subsets=draws.effective is None,
        sizes=draws.sizes,
        tasks=tuple(
            Task(task, named(firsts(order)), kendall_tau(order, ranks[rule]))
            for task, order in zip(leaderboard.tasks, by_task, strict=True)
        ),
        diversity=(benchbench_diversity if contest.benchbench else diversity)(contest.values),
        rules={
            name: RuleOutcome(
                named(firsts(order)), kendall_tau(order, ranks[rule]), int((~np.isnan(order)).sum()), exact[name]
            )
            for name, order in ranks.items()
        },
        condorcet_winner=None if champion is None else names[champion],
        cycles=tuple(tuple(sorted(names[at] for at in cycle.tolist())) for cycle in cycles),
        sensitivity=moved,
        removal=None if leader is None else fewest_removals(leaderboard, leader, exact_rule=rule != "kemeny"),
        reweighting=None if leader is None else least_reweighting(leaderboard, leader),
        noise=noise,
        _tables={"models": _models_table(leaderboard, draws, scores, ranks), "sizes": pl.DataFrame(list(draws.sizes))},
        **leaderboard.account,
    )
    intervals, sets = (
        of_items(result, leaderboard, task_errors, for_gates) if task_errors else (of_totals(result, draws), {})
    )
    return replace(result, _intervals=intervals, _confidence_sets=sets)


def _models_table(
    leaderboard: Leaderboard, draws: Draws, scores: dict[str, Floats], ranks: dict[str, Floats]
) -> pl.DataFrame:
    columns: dict[str, object] = {"model": leaderboard.names, "row": leaderboard.rows, "share": draws.shares}
    for rule in RULES:
        name = rule.replace("-", "_")
        columns |= ({} if rule == "kemeny" else {name: scores[rule]}) | {f"{name}_rank": ranks[rule]}
    return (
        pl.DataFrame(columns)
        .fill_nan(None)
        .sort(leaderboard.rule.replace("-", "_") + "_rank", "model", nulls_last=True)
    )


def _findings(
    leaderboard: Leaderboard, ranks: Floats, draws: Draws, moved: Sensitivity, exact: bool
) -> Iterator[Finding]:
    if draws.effective is not None:
        message = (
            "There are too many subsets of tasks to try all, so the shares come from a random sample of each size."
        )
        yield Finding("sampled-subsets", message)
    if not exact:
        message = (
            f"More than {EXACT_MODELS} models are in one cycle or tie, so the Kemeny order is only the best found."
        )
        yield Finding("kemeny-approximate", message, "warning")
    if moved.rule != leaderboard.rule:
        message = f"Sensitivity is that of the rule {moved.rule}; it is not defined for {leaderboard.rule}."
        yield Finding("sensitivity-rule", message)
    if moved.tau is None:
        message = "Sensitivity is not estimable, since the models whose order is at stake are all tied."
        yield Finding("sensitivity-undefined", message, "warning")
    if not leaderboard.contest.benchbench or moved.top is None:
        return
    if (top := len(moved.top)) < 2:
        message = (
            "With under ten models, the first fifth has no order to change. Leave out --convention for a real figure."
        )
        yield Finding("too-few-models", message, "warning")
    elif not ranks[:top].max() <= np.nanmin(ranks[top:]):
        message = "This convention takes the first fifth of the rows as the top models, but they are not the best here."
        yield Finding("rows-not-sorted", message, "warning")
