"""shortlist: its p-values, its rate, and what it tells a user."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import suffice
from suffice.completeness._shortlist.score import _direction
from suffice.stats._conformal_selection import conformal_p_values, q_values, selection_order


def compounds(rows, seed=0, slope=3.0):
    rng = np.random.default_rng(seed)
    score, other = rng.normal(size=(2, rows))
    return pl.DataFrame(
        {"score": score, "other": other, "y": (rng.random(rows) < expit(slope * score - 2)).astype(int)}
    )


def listing(labelled, batch, **options):
    return suffice.shortlist(labelled, batch, **{"evidence": "score", "action": "y", "hit": 1, **options})


def codes(result):
    return {finding.code for finding in result.findings}


def false_share(table):
    return (table.filter("selected")["y"] == 0).sum() / max(1, table["selected"].sum())


def test_p_values_and_the_list_match_a_hand_calculation():
    labelled, batch = compounds(300), compounds(200, 1)
    table = listing(labelled, batch).table
    nulls = labelled.filter(pl.col("y") == 0)["score"].to_numpy()
    p = np.array([(1 + (nulls >= score).sum()) / 301 for score in batch["score"]])
    cut = max(k for k in range(1, 201) if np.sort(p)[k - 1] <= 0.2 * k / 200)
    assert table["p_value"].to_numpy() == pytest.approx(p)
    assert table["selected"].to_list() == (p <= 0.2 * cut / 200).tolist() == (table["rank"] <= cut).to_list()
    assert table["rank"].to_list() == batch["score"].rank("ordinal", descending=True).to_list()
    assert table.drop("selected", "rank", "p_value").equals(batch)


@pytest.mark.parametrize(("slope", "digits", "spent"), [(3, 9, 0), (-3, 0, 0), (0, 9, 0), (3, 9, 60)])
def test_the_false_discovery_rate_holds(slope, digits, spent):
    """With the direction taken from the labelled hits, with ties, no signal, and non-hits spent on fitting."""
    rng, shares, sizes = np.random.default_rng(0), [], []
    for _ in range(500):
        x = rng.normal(size=300).round(digits)
        hits = rng.random(300) < expit(slope * x - 1)
        nulls = x[:200][~hits[:200]]
        sign = _direction(x[:200][hits[:200]], np.concatenate([nulls, x[200:]]))
        ahead = selection_order(sign * nulls[spent:], sign * x[200:], rng)[1]
        selected = q_values(conformal_p_values(ahead, len(nulls) - spent, len(nulls), 200)) <= 0.2
        shares.append((selected & ~hits[200:]).sum() / max(1, selected.sum()))
        sizes.append(selected.sum())
    assert np.mean(shares) <= 0.2 + 2 * np.std(shares) / np.sqrt(500)
    assert np.mean(sizes) > 25 or not slope


def test_a_score_is_learned_from_several_columns_and_from_arrays():
    labelled, batch = compounds(900), compounds(2000, 1)
    result = listing(labelled, batch, evidence="score,other")
    assert result.listed > 350
    assert false_share(result.table) < 0.27
    arrays = suffice.shortlist(labelled[:, :2].to_numpy(), batch[:, :2].to_numpy(), action=labelled["y"].to_numpy())
    assert arrays.table["selected"].equals(result.table["selected"])


def test_hits_in_the_middle_of_one_column_are_found():
    labelled, batch = (compounds(600, seed).with_columns(y=(pl.col("score").abs() < 0.3).cast(int)) for seed in (0, 1))
    table = listing(labelled, batch).table
    assert table.filter("selected")["y"].sum() > 0.9 * batch["y"].sum()


def test_words_expressions_and_empty_evidence():
    labelled = compounds(500).with_columns(kind=pl.Series(["inert", "active"]).gather(compounds(500)["y"]))
    batch = compounds(300, 1).with_columns(score=pl.when(pl.int_range(300) > 2).then("score"))
    expected = listing(labelled, batch).table
    assert listing(labelled, batch, action="kind", hit="active").table.equals(expected)
    assert listing(labelled, batch, action="y > 0", hit=None).table.equals(expected)
    assert set(expected["rank"][:3]) == {298, 299, 300}
    with pytest.raises(suffice.InputError, match="'active' and 'inert'"):
        listing(labelled, batch, action="kind", hit=None)


def test_an_empty_list_says_what_would_fill_it():
    few = listing(compounds(25), compounds(500, 1), fdr=0.05)
    assert (few.listed, few.labels_needed > 25) == (0, True)
    assert listing(compounds(25), compounds(500, 1), fdr=few.fdr_needed).listed > 0
    assert listing(compounds(25), compounds(500, 1), fdr=few.fdr_needed - 0.01).listed == 0
    assert listing(compounds(10 * few.labels_needed), compounds(500, 1), fdr=0.05).listed > 0
    noise = listing(compounds(2000, slope=0), compounds(500, 1, slope=0))
    assert (noise.listed, noise.labels_needed) == (0, None)
    assert "evidence does not pick out" in noise.verdict


def test_broken_assumptions_void_the_gate():
    labelled, gate = compounds(600), {"require": "listed >= 20"}
    assert listing(labelled, compounds(600, 1), **gate).gate == "pass"
    for known, batch, code in (
        (labelled, compounds(600, 1).with_columns(pl.col("score") + 1), "distribution-shift"),
        (labelled, labelled, "same-rows"),
        (pl.concat([compounds(200)] * 3), compounds(100, 1), "repeated-rows"),
    ):
        result = listing(known, batch, **gate)
        assert (code in codes(result), result.gate, "may not hold" in result.verdict) == (True, "inconclusive", True)


def test_as_a_command(cli, tmp_path):
    compounds(400).write_csv(tmp_path / "known.csv")
    (tmp_path / "batch.csv").write_text("id,score,rank\n007,2.50,a\n008,-1,b\n")
    options = "--evidence", "score", "--action", "y", "--hit", 1, "--json", "-o", tmp_path / "list.csv"
    done = cli("shortlist", tmp_path / "known.csv", tmp_path / "batch.csv", *options, "--html", tmp_path / "list.html")
    assert (done.status, json.loads(done.out)["listed"]) == (0, 1)
    header, first, _ = (tmp_path / "list.csv").read_text().splitlines()
    assert (header, first[:18]) == ("id,score,rank_input,selected,rank,p_value", "007,2.50,a,true,1,")
    assert "on average" in (tmp_path / "list.html").read_text()


@pytest.mark.parametrize("evidence", ["score", "score,other"])
def test_an_empty_batch_gives_an_empty_result(evidence):
    result = listing(compounds(60), compounds(0), evidence=evidence)
    assert (result.listed, result.table.shape) == (0, (0, 6))
    assert "no rows" in str(result)
