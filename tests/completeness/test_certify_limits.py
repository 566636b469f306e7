"""Limits on one decision or in each group, and verdicts that describe the decision."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import special

import suffice
from suffice.completeness._certify import learn_scores

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(learn_scores, "_TREES", 25)


def screen(rows=4000, seed=0):
    """A score that tells well at the sites 'easy' and 'tiny', less at 'hard' and nothing at 'blind'."""
    rng = np.random.default_rng(seed)
    site = rng.choice(["easy", "hard", "blind", "tiny"], rows, p=[0.5, 0.35, 0.14, 0.01])
    score = rng.normal(size=rows)
    slope = np.select([site == "hard", site == "blind"], [3, 0], 12)
    hit = rng.random(rows) < special.expit(slope * (score - 0.5))
    return pl.DataFrame({"score": score, "site": site, "hit": hit.astype(int)})


def codes(result):
    return {finding.code for finding in result.findings}


def errors(table):
    decided = table.drop_nulls("decision")
    return (decided["decision"] != decided["hit"]).mean()


def test_precision_alone_calls_only_that_action_and_goes_on_beyond_the_range():
    result = suffice.certify(screen(), evidence="score", action="hit", precision="1=0.7")
    assert "at most 30% of the decisions that hit is 1 are wrong" in result.guarantee
    (cutoff,) = result.cutoffs
    assert (cutoff.decision, cutoff.column, cutoff.high) == (1, "score", None)
    scores = [-50, cutoff.low - 1e-5, cutoff.low + 1e-5, 50, np.inf]
    assert suffice.decide(result, {"score": scores}).table["decision"].to_list() == [None, None, 1, 1, None]
    # Past even odds, which a rule that only gave the likelier action could not reach.
    assert 0.2 < errors(suffice.decide(result, screen(seed=1)).table) <= 0.3


def test_a_score_that_is_not_monotone_keeps_to_its_range():
    table = screen().with_columns(hit=pl.col("score").abs() > 1)
    result = suffice.certify(table, evidence="score", action="hit")
    assert result.decided_fraction > 0.9
    assert (result.cutoffs, suffice.decide(result, {"score": [50]}).decided) == ((), 0)


def test_precision_beside_risk_has_a_threshold_of_its_own(tmp_path):
    options = {"evidence": "score", "action": "hit", "risk": 0.15}
    assert suffice.certify(screen(), **options).by_decision[1].error > 0.14
    suffice.certify(screen(), **options, precision={1: 0.87}, output=tmp_path / "c.json")
    table = suffice.decide(tmp_path / "c.json", screen(20_000, seed=1)).table
    assert errors(table) <= 0.15
    assert errors(table.filter(decision=1)) <= 0.13
    out_of_reach = suffice.certify(screen(), **options, precision={1: 0.995})
    assert (out_of_reach.status, out_of_reach.by_decision[1].rows) == ("guaranteed", 0)
    assert "left-undecided" in codes(out_of_reach)
    assert "; but no candidate is called 1" in out_of_reach.verdict


@pytest.mark.parametrize("options", [{}, {"bins": 12}, {"evidence": "*"}, {"evidence": "site,score"}])
def test_every_group_keeps_the_limit(options, tmp_path):
    options = {"evidence": "score", "action": "hit", "by": "site", "output": tmp_path / "c.json", **options}
    result = suffice.certify(screen(8000), risk=0.1, **options)
    assert "in each group by site" in result.guarantee
    assert "left-undecided" in codes(result)
    assert "; but nothing is decided in" in result.verdict
    assert ("site" in result.settings["evidence"]) == ("site" in options["evidence"])
    assert {group.group for group in result.groups if group.status == "guaranteed"} - {"tiny"} == {"easy", "hard"}
    table = suffice.decide(tmp_path / "c.json", screen(20_000, seed=1)).table
    for group in result.groups[:3]:
        rows = table.filter(site=group.group)
        assert rows["decision"].count() / rows.height == pytest.approx(group.decided_fraction, abs=0.04)
        assert (errors(rows) or 0) <= 0.1
    unknown = suffice.decide(result, {"score": [2.0], "site": ["new"]})
    assert unknown.decided == 0


def test_a_group_too_small_to_test_is_not_blamed_for_the_others():
    rng = np.random.default_rng(0)
    x, is_small = rng.normal(size=800), rng.random(800) < 0.06
    table = pl.DataFrame({"x": x, "small": is_small, "y": np.where(is_small, x > 0, rng.random(800) < 0.5)})
    options = {"evidence": "x", "action": "y", "by": "small", "risk": 0.05}
    result = suffice.certify(table, **options)
    assert result.reason == "too-few-labels"
    assert result.labels_needed * is_small.mean() >= 59  # What a flawless rule needs in that group.
    assert suffice.certify(table.filter(~is_small), **options).reason == "evidence-does-not-separate"


def test_labels_are_not_the_only_advice_where_they_may_not_help():
    def last_step(precision):
        result = suffice.certify(screen()[:150], evidence="score", action="hit", precision={1: precision})
        assert result.reason == "too-few-labels"
        return result.next_steps[-1]

    assert "whether any number of labels would do" in last_step(0.95)
    assert last_step(0.8).startswith("Label more")


def test_groups_of_clusters_count_one_row_a_cluster():
    table = pl.concat([screen(1500).with_row_index("patient")] * 4)
    result = suffice.certify(table, evidence="score", action="hit", by="site", precision="1=0.7", cluster="patient")
    assert "a random row of a new cluster" in result.guarantee
    assert sum(group.rows for group in result.groups) + result.fitting_rows == 1500
    new = suffice.decide(result, screen(20_000, seed=1)).table.drop_nulls("decision")
    assert set(new["site"]) == {"easy", "hard"}
    assert all(errors(rows) <= 0.3 for rows in new.partition_by("site"))


def test_replay_follows_precision_and_groups():
    options = {"evidence": "score", "action": "hit", "precision": "1=0.8", "by": "site"}
    result = suffice.replay(screen(), **options, splits=2, require='groups.easy.guaranteed.precisions."1" > 0.7')
    assert result.gate == "pass"
    assert result.groups["blind"]["guaranteed"].decided_fraction == 0
    assert result.groups["blind"]["majority"].false_rate == pytest.approx(0.5, abs=0.06)
    assert "Precision of 1" in str(result)
    always = float(result.verdict.split("calling every candidate 1 is wrong for ")[1][:-2])
    assert always == pytest.approx(100 - 100 * screen()["hit"].mean(), abs=2)
    twice = screen().with_columns(copy=-pl.col("score"))
    each = suffice.replay(twice, **options | {"evidence": "score,copy"}, splits=2, each=True)
    assert [model.model for model in each.models] == ["score", "copy"]
    assert each.models[0].policies["guaranteed"] == result.policies["guaranteed"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"by": "hit"}, "part of the action"), ({"by": "score"}, "past the limit"), ({"evidence": None}, "required")],
)
def test_bad_options(options, message):
    with pytest.raises(suffice.InputError, match=message):
        suffice.certify(screen(), **{"evidence": "site", "action": "hit", **options})


@pytest.mark.parametrize("limit", [{"risk": 0.05}, {"miss": "1=0.3"}, {"precision": "0=0.9"}])
def test_noise_is_no_better_than_a_constant(limit):
    rng = np.random.default_rng(0)
    options = {"evidence": "x", "action": "y", "require": "status == 'guaranteed'", **limit}
    table = {"x": rng.normal(size=3000), "y": rng.random(3000) < 0.02}
    result = suffice.certify(table, **options)
    assert "no-better-than-constant" in codes(result)
    assert "suffices" not in str(result)
    assert (result.status, result.gate) == ("guaranteed", "inconclusive")
    assert suffice.certify(table, **options, accept="no-better-than-constant").gate == "pass"


def test_a_plan_on_noise_is_no_better_than_a_constant():
    rng = np.random.default_rng(0)
    table = {"x": rng.integers(0, 3, 3000), "p": rng.integers(0, 3, 3000), "y": rng.random(3000) < 0.02}
    options = {"evidence": "x", "action": "y", "probes": "p", "risk": 0.05, "acquire_cost": 9, "error_cost": 90}

    def gate(table, require):
        return suffice.complete(table, **options, splits=1, require=require)

    result = gate(table, "status == 'guaranteed'")
    assert (result.status, result.gate) == ("guaranteed", "inconclusive")
    assert "no better than one answer" in result.verdict
    assert gate(table, "costs.adaptive < 9").gate == "pass"
    assert gate(table | {"y": table["p"] == 1}, "status == 'guaranteed'").gate == "pass"


def test_a_rare_decision_that_is_often_wrong_is_in_the_verdict():
    rng = np.random.default_rng(0)
    flagged = rng.random(20_000) < 0.04
    table = {"flag": flagged, "y": rng.random(20_000) < np.where(flagged, 0.65, 0.005)}
    result = suffice.certify(table, evidence="flag", action="y", risk=0.05, require="max(by_decision.error) < 0.1")
    called = result.by_decision[1]
    assert called.low < 0.35 < called.high
    assert result.error_among_decided == sum(each.wrong for each in result.by_decision) / result.calibration_rows
    assert f"of {called.rows} calibration rows called true" in result.verdict
    assert codes(result) & {"decision-often-wrong", "no-better-than-constant"} == {"decision-often-wrong"}
    assert result.gate == "fail"


def test_unique_text_needs_features_and_does_not_block_other_evidence():
    table = screen(2000).with_columns(smiles=pl.format("C{}O", pl.int_range(2000)))
    alone = suffice.certify(table, evidence="smiles", action="hit")
    assert (alone.reason, alone.labels_needed) == ("evidence-needs-features", None)
    assert "fingerprint" in alone.next_steps[0]
    beside = suffice.certify(table, evidence="smiles,score", action="hit", risk=0.2)
    assert "unique-text" in codes(alone) & codes(beside)
    assert suffice.decide(beside, {"score": [2.0]}).decided == 1


@pytest.mark.parametrize("names", [np.arange(300), np.array([f"class {n}" for n in range(12)])])
def test_a_predicted_label_is_trusted_where_it_is_confident(names, tmp_path):
    rng = np.random.default_rng(0)
    truth, other = rng.choice(names, (2, 4000))
    confidence = rng.random(4000) ** 0.3
    table = {"pred": np.where(rng.random(4000) < confidence, truth, other), "conf": confidence, "y": truth}
    result = suffice.certify(table, evidence="pred,conf", action="y", risk=0.1, output=tmp_path / "c.json")
    assert result.decided_fraction > 0.35  # The best rule decides about 52%.
    assert 0.74 < result.cutoffs[0].low < 0.88
    new = {"pred": [*names[[3, 3]].tolist(), 999], "conf": [0.99, 0.5, 0.99]}
    assert suffice.decide(tmp_path / "c.json", new).table["decision"].to_list() == [names[3], None, None]


@pytest.mark.parametrize("missing", ["keep", "drop"])
def test_a_wide_array_is_screened(missing, tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 900)
    X = rng.normal(size=(900, 400))
    X[:, 390:] += y[:, None]
    result = suffice.certify(X[:600], action=y[:600], risk=0.1, missing=missing, output=tmp_path / "c.json")
    assert "columns-screened" in codes(result)
    table = suffice.decide(tmp_path / "c.json", X[600:]).table.with_columns(hit=y[600:])
    assert table["decision"].count() > 200
    assert errors(table) <= 0.1
    X[600:, :390] = np.nan
    assert missing == "keep" or suffice.decide(result, X[600:]).decided == 0


def test_an_array_of_actions_beside_a_frame_is_named_and_checked():
    table = screen(1000)
    by_name = suffice.certify(table, evidence="score", action="hit", risk=0.2)
    assert suffice.certify(table.select("score"), action=table["hit"], risk=0.2).verdict == by_name.verdict
    with pytest.raises(suffice.InputError, match="999"):
        suffice.certify(table, evidence="score", action=table["hit"].to_numpy()[1:])


def test_digits(monkeypatch):
    from sklearn.datasets import load_digits

    monkeypatch.setattr(learn_scores, "_TREES", 150)
    X, y = load_digits(return_X_y=True)
    known, new = np.array_split(np.random.default_rng(0).permutation(len(y)), 2)
    result = suffice.certify(X[known], action=y[known], risk=0.03)
    table = suffice.decide(result, X[new]).table
    spoilt = np.repeat(X[new][table["decision"].is_not_null().arg_max()][None], 3, axis=0)
    spoilt[:, 2] = [25, 9999, np.nan]
    assert suffice.decide(result, spoilt).table["reason"].to_list()[1:] == [
        "out of range: x2",
        "unseen evidence: x2 is empty",
    ]
    assert table["decision"].count() > 0.82 * len(new)  # benchmarks/bench_certify.py has the mean of 20 splits.
    assert errors(table.with_columns(hit=y[new])) < 0.04


def test_the_page_shows_groups_and_cutoffs(open_page):
    result = suffice.certify(screen(), evidence="score", action="hit", by="site", risk=0.1)
    text = open_page(result.to_html(), width=360).locator("body").inner_text()
    assert all(heading in text for heading in ("Cut-offs", "Groups", "The error of each decision"))


@pytest.mark.parametrize(
    ("name", "new", "decisions"),
    [
        ("groups", {"score": [-9, 0.5, 9, 9], "site": ["hard", "hard", "easy", "blind"]}, [0, None, 1, None]),
        ("label", {"pred": ["b", "c", "z"], "conf": [0.99, 0.2, 0.99]}, ["b", None, None]),
        ("votes", {"u": [2, -2, -2], "v": [2, 2, -2]}, [2, 0, 2]),
    ],
)
def test_format_2_certificates_open(name, new, decisions):
    assert suffice.decide(STORED / f"certificate-2-{name}.json", new).table["decision"].to_list() == decisions


def two_fibers(rows, seed):
    """Either fiber's likelier action is wrong for 10% of it, so also for 10% of each action and of each decision."""
    rng = np.random.default_rng(seed)
    flag = rng.random(rows) < 0.5
    return {"flag": flag, "y": flag ^ (rng.random(rows) < 0.1)}


def test_gates_on_error_rates_pass_only_where_they_are_true():
    rates = ["min(curve.error_among_decided)", "error_among_decided", "min(by_decision.error)"]
    rates.append("by_action[1].decided_wrongly / by_action[1].rows")

    def passes(rows, seed, limit, joined):
        require = joined.join(f"{rate} <= {limit}" for rate in rates)
        return (
            suffice.certify(two_fibers(rows, seed), evidence="flag", action="y", risk=0.2, require=require).gate
            == "pass"
        )

    assert sum(passes(1000, seed, 0.0999, " or ") for seed in range(30)) <= 3
    assert passes(4000, 0, 0.14, " and ")


def test_gates_on_a_replay_pass_only_where_they_are_true():
    def gate(seed, require):
        options = {"splits": 4, "acquire_cost": 1, "error_cost": 2, "require": require}
        return suffice.replay(two_fibers(1000, seed), evidence="flag", action="y", **options).gate

    assert sum(gate(seed, "policies.majority.false_rate <= 0.0999") == "pass" for seed in range(30)) <= 3
    assert gate(0, "policies.majority.false_rate <= 0.18 and cheapest == 'majority'") == "pass"


def test_gates_on_a_completion_pass_only_where_they_are_true():
    def gate(seed, require):
        table = two_fibers(1000, seed) | {"site": np.arange(1000) % 2}
        options = {"probes": {"flag": 0.01}, "acquire_cost": 1, "error_cost": 2, "splits": 2, "require": require}
        return suffice.complete(table, evidence="site", action="y", **options).gate

    # The best plan pays 0.01 for the probe and is wrong for 10%.
    hair = "costs.adaptive <= 0.2099 or outcomes.adaptive.false_rate <= 0.0999"
    assert sum(gate(seed, hair) == "pass" for seed in range(12)) <= 1
    assert gate(0, "costs.adaptive <= 0.4 and outcomes.adaptive.false_rate <= 0.18") == "pass"


def test_replay_and_complete_see_replicates():
    copies = pl.concat([screen(200).with_columns(probe=pl.col("score") * 3 + pl.col("hit"))] * 3)
    options = {"evidence": "score", "action": "hit", "splits": 2}
    assert "repeated-rows" in codes(suffice.replay(copies, **options))
    assert "repeated-rows" in codes(suffice.complete(copies, probes={"probe": 1}, **options))


def test_few_labels_on_a_logistic_score_usually_give_a_rule():
    rng, certified = np.random.default_rng(7), []
    for _ in range(60):
        score = rng.normal(size=500)
        table = {"score": score, "hit": rng.random(500) < special.expit(4 * score)}
        certified.append(suffice.certify(table, evidence="score", action="hit", risk=0.05).decided_fraction > 0)
    assert np.mean(certified) >= 0.78


def test_a_score_that_levels_off_is_followed_where_labels_are_many():
    rng, decided = np.random.default_rng(7), []
    for _ in range(20):
        score = rng.normal(size=3000)
        table = {"score": score, "hit": rng.random(3000) < 0.01 + 0.69 * special.expit(6 * (score - 0.5))}
        decided.append(suffice.certify(table, evidence="score", action="hit", risk=0.05).decided_fraction)
    assert np.mean(decided) >= 0.64  # A logistic model alone decides 0.62.
