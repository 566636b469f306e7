"""Completion curves against a plain loop, hand calculations and the paper."""

import itertools
import json
from collections import defaultdict

import numpy as np
import polars as pl
import pytest

import suffice

CLAIM = {"evidence": "e", "action": "y"}


def coins(rows, names, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame({name: rng.integers(2, size=rows) for name in names})


def xor(rows=800, others="ab"):
    return coins(rows, ["e", *others, "p", "q"]).with_columns(y=pl.col("p") ^ pl.col("q"))


def codes(result):
    return [finding.code for finding in result.findings]


def by_loop(known, new, columns, min_support):
    """How many of the new rows the unanimous rule certifies, and how many of those wrongly."""
    fibers = defaultdict(list)
    for row in known:
        fibers[tuple(row[name] for name in columns)].append(row["y"])
    pairs = [(fibers[tuple(row[name] for name in columns)], row["y"]) for row in new]
    wrong = [votes[0] != actual for votes, actual in pairs if len(votes) >= min_support and len(set(votes)) == 1]
    return np.array([len(wrong), sum(wrong)])


@pytest.mark.parametrize(("seed", "min_support"), [(0, 1), (1, 2), (2, 4), (3, 6)])
def test_every_policy_and_the_search_agree_with_a_loop(seed, min_support):
    rng = np.random.default_rng(seed)
    e, a, b, x = rng.integers(2, size=160), rng.integers(3, size=160), rng.integers(2, size=160), rng.normal(size=160)
    y = np.where(rng.random(160) < 0.06, 2, (a == 0) * b + (x > 0.5) * e)
    table = pl.DataFrame({"e": e, "a": [["u", "v", None][i] for i in a], "b": b, "x": x, "y": y})
    prices = {"a": 1, "b": 2.5, "x": 0.5}
    result = suffice.complete(table, **CLAIM, probes=prices, bins=3, min_support=min_support, splits=1, seed=seed)

    shuffled = table[np.random.default_rng(seed).permutation(160)]
    cuts = np.quantile(shuffled["x"][:80], [1 / 3, 2 / 3])
    rows = shuffled.with_columns(x=np.searchsorted(cuts, shuffled["x"], side="right")).to_dicts()
    known, new = rows[:80], rows[80:]
    for point in itertools.chain(*result.curves.values()):
        assert sum(prices[name] for name in point.probes) <= point.budget
        expected = by_loop(known, new, ["e", *point.probes], min_support) / 80
        assert [point.certified_fraction, point.false_rate] == pytest.approx(expected)

    panels = [panel for size in range(4) for panel in itertools.combinations(prices, size)]
    left_out = {
        panel: sum(by_loop(known[:i] + known[i + 1 :], [known[i]], ["e", *panel], min_support) for i in range(80))
        @ [1, -2]
        for panel in panels
    }
    for exact, oracle in zip(result.curve, result.curves["oracle"], strict=True):
        affordable = [panel for panel in panels if sum(prices[name] for name in panel) <= exact.budget]
        assert left_out[exact.probes] == max(left_out[panel] for panel in affordable)
        assert oracle.certified_fraction == max(by_loop(known, new, ["e", *p], min_support)[0] for p in affordable) / 80


def test_probes_that_help_only_together_are_found_at_their_price():
    result = suffice.complete(xor(), **CLAIM, probes="a=0.1,b=0.2,p=1,q=2.5", goal=1, splits=5)
    assert (result.policy, result.completion_cost, result.completion_probes) == ("exact", 3.5, ("p", "q"))
    assert [point.certified_fraction for point in result.curve] == [point.budget >= 3.5 for point in result.curve]
    assert result.costs is None


def test_the_cheaper_of_two_sufficient_panels_wins():
    table = xor().with_columns(dear=pl.col("y") + 2 * pl.col("a"))
    assert suffice.complete(table, **CLAIM, probes="dear=3,p,q", splits=3).completion_probes == ("p", "q")
    assert suffice.complete(table, **CLAIM, probes="dear=1.5,p,q", splits=3).completion_probes == ("dear",)


def test_greedy_search_finds_three_among_two_hundred():
    table = coins(1500, ["e", *(f"p{i}" for i in range(200))])
    table = table.with_columns(y=pl.col("p7") + pl.col("p70") + pl.col("p170") >= 2)
    result = suffice.complete(table, **CLAIM, probes="p*", splits=2)
    assert (result.policy, result.completion_cost, result.completion_probes) == ("greedy", 3, ("p7", "p70", "p170"))
    assert "search-not-exhaustive" in codes(result)
    with pytest.raises(suffice.InputError, match="max_probes=1"):
        suffice.complete(table, **CLAIM, probes="p*", policy="exact")


def test_each_policy_picks_its_own_probe():
    rng = np.random.default_rng(0)
    e = rng.integers(2, size=2000)
    table = pl.DataFrame(
        {
            "e": e,
            "twin": e & (rng.random(2000) < 0.8),
            "even": e ^ (rng.random(2000) < 0.3),
            "apart": rng.random(2000) < 0.1,
            "useful": rng.random(2000) < 0.1 + 0.3 * e,
        }
    ).with_columns(y="useful")
    result = suffice.complete(table, **CLAIM, probes="*", splits=3)
    picks = {"response-rank": "useful", "uncertainty": "even", "diversity": "apart", "benchmark-aligned": "twin"}
    assert {policy: result.curves[policy][1].probes[0] for policy in picks} == picks
    assert "probe-equals-action" in codes(result)


def test_purity_by_luck_completes_nothing():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"e": 0, "p": rng.integers(200, size=1200), "y": rng.random(1200) < 0.15})
    lucky = suffice.complete(table, **CLAIM, probes="p", discrete="p", min_support=1, goal=0.5, splits=5)
    assert lucky.curve[-1].certified_fraction > 0.5
    assert lucky.completion_cost is None
    assert "luck" in lucky.reason
    usual = suffice.complete(table, **CLAIM, probes="p", discrete="p", splits=5, require="completion_cost <= 9")
    assert (usual.curve[-1].certified_fraction, usual.completion_cost, usual.gate) == (0, None, "inconclusive")


def test_copies_in_a_cluster_give_no_support():
    table = coins(60, ["e", "y"]).with_columns(p=pl.int_range(60).cast(pl.String) + "x").with_row_index("patient")
    copies = pl.concat([table] * 30)
    assert suffice.complete(copies, **CLAIM, probes="p", min_support=5, splits=2).completion_cost == 1
    assert suffice.complete(copies, **CLAIM, probes="p", cluster="patient", splits=2).curve[-1].certified_fraction == 0


@pytest.mark.parametrize(
    ("options", "gate"),
    [
        ({"require": "completion_cost <= 2"}, "pass"),
        ({"require": "completion_cost <= 1"}, "fail"),
        ({"require": "completion_cost <= 2", "goal": 1}, "inconclusive"),
        ({"require": "completion_cost <= 2", "policy": "oracle"}, "inconclusive"),
    ],
)
def test_gates_judge_intervals_and_never_trust_the_oracle(options, gate):
    assert suffice.complete(xor(), **CLAIM, probes="a,p,q", splits=3, **options).gate == gate


def test_a_name_overrides_the_price_of_a_glob_and_leaves_the_evidence():
    result = suffice.complete(xor(others=["p2"]), evidence="*", action="y", probes="p2=5,p*=2,q", splits=1)
    assert (result.settings["evidence"], result.settings["probes"]) == (["e"], {"p2": 5, "p": 2, "q": 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"probes": "pp"}, r"no column 'pp' \(`probes`\)"),
        ({"probes": "p=-1"}, "`probes` must be"),
        ({"probes": "p,p"}, "each name once"),
        ({"probes": "e"}, "both evidence and a probe"),
        ({"probes": "y"}, "is the action"),
        ({"goal": 1.5}, "`goal` must be"),
        ({"policy": "best"}, "`policy` must be"),
        ({"acquire_cost": 5}, "both prices"),
        ({"output": "plan.json"}, "no plan to save"),
        ({"calibration_share": 0.9999}, "Each side of a split"),
    ],
)
def test_bad_input_names_its_cause(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(suffice.InputError, match=message):
        suffice.complete(xor(), **CLAIM, **{"probes": "p"} | options)


def test_the_command_prints_what_the_function_returns(cli, tmp_path):
    xor().write_csv(path := tmp_path / "xor.csv")
    done = cli("complete", path, "--evidence", "e", "--action", "y", "--probes", "p=1,q=2.5", "--splits", 2, "--json")
    assert json.loads(done.out) == suffice.complete(path, **CLAIM, probes={"p": 1, "q": 2.5}, splits=2).to_dict()


def test_tox21_probe_study(data):
    settings = {"missing": "drop", "min_support": 50, "splits": 200, "seed": 31000, "policy": "response-rank"}
    result = suffice.complete(data / "tox21/tox21.csv", evidence="NR-*", action="SR-p53", probes="SR-*", **settings)
    paper = {"response-rank": 5.6, "uncertainty": 4.7, "diversity": 1.7, "benchmark-aligned": 1.2, "oracle": 5.7}
    assert {policy: round(100 * result.curves[policy][1].certified_fraction, 1) for policy in paper} == paper
    assert [round(100 * result.curve[end].certified_fraction, 1) for end in (0, -1)] == [1.7, 6.6]
    assert (result.used, result.curve[1].probes) == (3079, ("SR-MMP",))


def test_jarvis_probe_study(data):
    table = pl.read_csv(data / "jarvis/jarvis.csv.gz", infer_schema_length=None).filter(mbj_in_test_split=1)
    claim = {"evidence": "formation_energy", "action": "band_gap > 1", "probes": "mbj_bandgap"}
    settings = {"calibration_share": 0.7, "min_support": 3, "splits": 200}
    alone, probed = (suffice.complete(table, **claim, **settings, bins=bins).curve for bins in (64, 8))
    assert [alone[0].certified_fraction, probed[1].certified_fraction] == pytest.approx([0.045, 0.730], abs=5e-4)
