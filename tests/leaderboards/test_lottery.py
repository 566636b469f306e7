"""`lottery` against hand calculations, brute force and simulation."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.stats import binom, friedmanchisquare, kendalltau, rankdata, trim_mean

import suffice
from suffice import InputError
from suffice.leaderboards._lottery.proofs import least_agreement, most_reversals
from suffice.leaderboards._lottery.rules import kemeny_scores
from suffice.leaderboards._lottery.sensitivity import TopPairs

RULES = ["mean", "win-rate", "iqm", "borda", "copeland", "kemeny"]


def board(scores, names=None):
    scores = np.array(scores, float)
    names = names or [f"m{row}" for row in range(len(scores))]
    return {"model": list(names)} | {f"t{task}": column for task, column in enumerate(scores.T)}


def column(result, name):
    return result.table.sort("row")[name].to_list()


def codes(result):
    return {finding.code for finding in result.findings}


def by_rule(scores, rule):
    wins = (scores[:, None] > scores).sum(axis=2)
    return {
        "mean": scores.mean(axis=1),
        "iqm": trim_mean(scores, 0.25, axis=1),
        "win-rate": rankdata(scores, axis=0).sum(axis=1),
        "copeland": np.sign(wins - wins.T).sum(axis=1),
    }[rule]


def items(outcomes):
    """A long table from tasks by items by models."""
    task, item, model = (index.ravel() for index in np.indices(outcomes.shape))
    return {
        "model": [f"m{at}" for at in model],
        "task": [f"t{at}" for at in task],
        "item": task * outcomes.shape[1] + item,
        "score": outcomes.ravel().astype(float),
    }


def test_the_rules_on_a_textbook_profile():
    scores = [[3, 3, 3, 1, 1], [2, 2, 2, 3, 3], [1, 1, 1, 2, 2]]
    result = suffice.lottery(board(scores, "ABC"), rule="borda")
    assert column(result, "borda") == pytest.approx([6, 7, 2])
    assert column(result, "copeland") == [2, 0, -2]
    assert column(result, "kemeny_rank") == [1, 2, 3]
    assert (result.leaders, result.condorcet_winner, result.cycles) == (("B",), "A", ())
    assert (result.sensitivity.tau, result.sensitivity.added, result.sensitivity.proven) == (1, (2,), True)
    assert suffice.lottery(board(scores[:2], "AB"), rule="borda").leaders == ("A",)


def test_iqm():
    result = suffice.lottery(board([[0, 1, 2, 3, 4, 5, 6, 20, 30, 100], [1] * 10]), rule="iqm")
    assert column(result, "iqm")[0] == pytest.approx(6.667, abs=5e-4)
    assert "sensitivity-rule" in codes(result)


def test_a_cycle_has_no_winner():
    result = suffice.lottery(board([[3, 1, 2], [2, 3, 1], [1, 2, 3]], "ABC"), rule="kemeny")
    assert (result.cycles, result.condorcet_winner, result.leaders) == ((("A", "B", "C"),), None, ("A", "B", "C"))
    assert result.diversity == pytest.approx(1)


def test_ties_are_half_wins_and_no_disagreement():
    for scores in itertools.permutations([0.5, 0.5, 0.1]):
        result = suffice.lottery(board([[score, score] for score in scores]), rule="win-rate")
        assert column(result, "win_rate") == [0.75 * (score == 0.5) for score in scores]
        assert [winner.share for winner in result.winners] == pytest.approx([0.5, 0.5])
        assert result.diversity == 0
    tied = board(np.ones((5, 3)))
    for rule in RULES:
        result = suffice.lottery(tied, rule=rule)
        assert (result.diversity, result.sensitivity.tau, len(result.leaders)) == (0, 0, 5)
    assert suffice.lottery(tied, convention="benchbench").diversity == 1


def test_diversity_is_one_minus_friedmans_w():
    scores = np.random.default_rng(0).integers(0, 4, (7, 5))
    assert suffice.lottery(board(scores)).diversity == pytest.approx(1 - friedmanchisquare(*scores).statistic / (5 * 6))


def test_skipping_a_hard_task_wins_nothing():
    table = board([[0.8, 0.9, np.nan], [0.85, 0.95, 0.2], [0.7, 0.7, 0.1], [np.nan] * 3])
    result = suffice.lottery(table)
    assert (result.rule, result.leaders, result.dropped_reasons) == ("win-rate", ("m1",), {"no score": 1})
    assert result.diversity == pytest.approx(0)
    by_mean = suffice.lottery(table, rule="mean")
    assert (by_mean.leaders, by_mean.used, by_mean.rows) == (("m1",), 2, 4)
    assert "missing-scores" in codes(by_mean)


@pytest.mark.parametrize("rule", ["mean", "win-rate", "iqm", "copeland"])
@pytest.mark.parametrize("seed", range(3))
def test_shares_and_removals_match_brute_force(rule, seed):
    scores = np.random.default_rng(seed).integers(0, 9, (5, 6))
    scores[0] += 3
    result, shares, upsets = suffice.lottery(board(scores), rule=rule), Counter(), []
    for size in range(1, 7):
        for subset in itertools.combinations(range(6), size):
            combined = by_rule(scores[:, subset], rule)
            best = [f"m{row}" for row in np.flatnonzero(np.isclose(combined, combined.max()))]
            shares.update(dict.fromkeys(best, 1 / len(best) / 63))
            upsets += [6 - size] * (result.leaders[0] not in best)
    assert {winner.model: winner.share for winner in result.winners} == pytest.approx(dict(shares))
    if len(result.leaders) == 1:
        assert (result.removal and len(result.removal.tasks)) == min(upsets, default=None)


def test_sampled_shares_cover_the_exact_one():
    # The first model wins a subset if that has more of its 11 tasks than of the other's 9.
    exact = (binom.sf(9, 20, 0.5) + binom.pmf(9, 20, 0.5) / 2 - 0.5**21) / (1 - 0.5**20)
    table, covered = board([[1] * 11 + [0] * 9, [0] * 11 + [1] * 9]), 0
    for seed in range(20):
        result = suffice.lottery(table, seed=seed)
        low, high = result._intervals["leader_share",](0.95)
        covered += low <= exact <= high and high - low < 0.02
    assert covered >= 17


def test_least_reweighting_by_hand():
    result = suffice.lottery(board([[10, 0], [4, 2]]))  # 6w = 2(1 - w)
    assert result.reweighting.moved == pytest.approx(0.25)
    assert result.reweighting.weights == pytest.approx({"t0": 0.25, "t1": 0.75})


@pytest.mark.parametrize("seed", range(12))
def test_kemeny_matches_brute_force(seed):
    scores = np.random.default_rng(seed).integers(0, 5, (6, 4 + seed % 2))
    wins = (scores[:, None] > scores).sum(axis=2).astype(float)
    costs = {order: np.tril(wins[np.ix_(order, order)]).sum() for order in itertools.permutations(range(6))}
    least = min(costs.values())
    found, exact = kemeny_scores(wins)
    assert exact
    assert set(np.flatnonzero(found == 0)) == {order[0] for order, cost in costs.items() if cost == least}
    assert least == min(cost for order, cost in costs.items() if (np.diff(found[list(order)]) <= 0).all())


@pytest.mark.parametrize("seed", range(6))
def test_no_rescaling_beats_a_proven_one(seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(7, 2 + seed % 2)) + rng.normal(size=(7, 1))
    found = suffice.lottery(board(scores)).sensitivity
    factors = (rng.dirichlet(np.full(scores.shape[1], 0.5), 50_000) + 1 / 99) / scores.std(axis=0, ddof=1)
    gaps = np.array([one - other for one, other in itertools.combinations(scores, 2)])
    most = ((factors @ gaps.T) * gaps.sum(axis=1) < 0).mean(axis=1).max()
    assert found.tau == pytest.approx(most)
    assert found.proven == (most <= 0.5)


@pytest.mark.parametrize("seed", range(10))
def test_proofs_refuse_whatever_can_be_beaten(seed):
    rng = np.random.default_rng(seed)
    first, second = np.triu_indices(5, 1)
    within, against = rng.integers(0, 12, 5) / 4, rng.integers(0, 4, (7, 5)) / 4
    pairs = TopPairs(within[first] - within[second], against[:, first] - against[:, second])
    outcomes = {
        (kendalltau(within, after).statistic, np.count_nonzero(after[first] - after[second]))
        for choice in itertools.product([0, 1], repeat=7)
        if np.ptp(after := within + np.array(choice) @ against)
    }
    lowest = min(outcomes)[0]
    for tau, untied in sorted(outcome for outcome in outcomes if outcome[0] > lowest + 1e-9)[:3]:
        assert not least_agreement(pairs.leads, pairs.effects, tau, untied)
    planes = rng.normal(size=(12, 2 + seed % 2))
    planes = planes[(planes.min(axis=1) < 0) & (planes.max(axis=1) > 0)]
    reached = (rng.dirichlet(np.ones(planes.shape[1]), 5000) @ planes.T < 0).sum(axis=1).max()
    assert not most_reversals(planes, reached - 1)


@pytest.mark.parametrize("rule", RULES)
def test_the_order_of_rows_changes_only_row_numbers(rule):
    rng = np.random.default_rng(1)
    scores, order = rng.integers(0, 5, (16, 4)).astype(float), rng.permutation(16)
    scores[3, 1], scores[5] = np.nan, scores[4]
    plain = suffice.lottery(board(scores), rule=rule).to_dict()
    shuffled = suffice.lottery(board(scores[order], [f"m{row}" for row in order]), rule=rule).to_dict()
    for name in ("top", "added"):
        if shuffled["sensitivity"][name]:
            shuffled["sensitivity"][name] = sorted(order[shuffled["sensitivity"][name]].tolist())
    assert plain == shuffled


def test_a_lower_bound_on_sensitivity_cannot_pass_a_ceiling():
    table = board(np.random.default_rng(0).normal(size=(30, 4)))
    assert suffice.lottery(table, require="sensitivity.tau < 0.9").gate == "inconclusive"
    assert suffice.lottery(table, require="sensitivity.tau < 0.01").gate == "fail"


def test_noise_explains_switching_only_where_no_model_has_a_speciality():
    rng = np.random.default_rng(0)
    even = [suffice.lottery(items(rng.random((4, 60, 3)) < 0.6)).noise for _ in range(40)]
    assert sum(noise.p <= 0.05 for noise in even) <= 5
    assert sum(noise.expected_low <= noise.switching <= noise.expected_high for noise in even) >= 35
    assert np.mean([noise.expected - noise.switching for noise in even]) == pytest.approx(0, abs=0.04)
    rates = np.array([[0.9, 0.3], [0.9, 0.3], [0.3, 0.9], [0.4, 0.8]])[:, None]
    special = suffice.lottery(items(rng.random((4, 800, 2)) < rates)).noise
    assert special.p <= 0.01
    assert special.explained < 0.2


def test_one_cluster_gives_no_estimate_of_noise():
    table = items(np.random.default_rng(0).random((3, 10, 3)) < 0.5)
    result = suffice.lottery(table | {"group": table["task"]}, cluster="group")
    assert result.noise is None
    assert "noise-not-estimable" in codes(result)


def test_refusals_name_the_remedy():
    with pytest.raises(InputError, match="two or more"):
        suffice.lottery(board([[1], [2]]), tasks="t0")
    with pytest.raises(InputError, match="rule='win-rate'"):
        suffice.lottery(board([[1, np.nan], [np.nan, 2], [1, 2]]), rule="mean")


def test_the_command_reads_a_published_table(data, cli, tmp_path):
    done = cli("lottery", data / "leaderboards/raw/superglue.tsv", "--losses", "AX-b", "--html", tmp_path / "page.html")
    assert done.status == 0
    assert "of the 10 tasks" in " ".join(done.out.split())
    assert "<svg" in (tmp_path / "page.html").read_text("utf-8")
