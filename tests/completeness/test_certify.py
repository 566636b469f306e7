"""certify and decide, as a user meets them."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import ExtraTreesClassifier

import suffice
from suffice.completeness._certify import learn_scores
from suffice.completeness._decide import run
from suffice.completeness._rules.forest import Forest

STORED = Path(__file__).parents[1] / "stored"


def discrete(rows=2000, seed=0, labels=("safe", "toxic")):
    rng = np.random.default_rng(seed)
    kind = rng.choice(["clean", "dirty", "murky", None], rows)
    chance = np.select([kind == "clean", kind == "dirty", kind == "murky"], [0.002, 0.998, 0.5], 0.002)
    return pl.DataFrame(
        {"kind": kind.tolist(), "lab": rng.integers(0, 2, rows), "act": np.take(labels, rng.random(rows) < chance)}
    )


def continuous(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    x, y, noise = rng.normal(size=(3, rows))
    return pl.DataFrame({"x": x, "y": y, "act": np.digitize(x * y + 0.05 * noise, [-0.2, 0.2])})


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.fixture(scope="module")
def table_rule():
    return suffice.certify(discrete(), evidence="kind,lab", action="act", risk=0.02)


@pytest.fixture(scope="module")
def score_rule():
    return suffice.certify(continuous(3000), evidence="x,y", action="act", risk=0.05)


def test_discrete_evidence_reads_as_a_table_of_fibers(table_rule):
    assert table_rule.status == "guaranteed"
    assert "95% confidence, at most 2%" in table_rule.guarantee
    decisions = set(table_rule.fiber_table.select("kind", "decision").rows())
    assert decisions == {("clean", "safe"), ("dirty", "toxic"), ("murky", None), (None, "safe")}
    assert table_rule.fitting_rows + table_rule.calibration_rows == 2000


def test_decide_keeps_every_row_in_order_with_a_reason(table_rule, tmp_path):
    (tmp_path / "new.csv").write_text("Lab;id;kind\n1;007;dirty\n0;008;murky\n;;\n1;009;alien\n0;010;NA\n5;011;clean\n")
    result = suffice.decide(table_rule, tmp_path / "new.csv")
    assert result.table.select("id", "decision", "reason").rows() == [
        ("007", "toxic", "certified"),
        ("008", None, "evidence does not settle it"),
        (None, None, "unseen evidence"),
        ("009", None, "unseen evidence"),
        ("010", "safe", "certified"),
        ("011", None, "unseen evidence"),
    ]
    assert (result.decided, result.acquire) == (2, 4)


def test_an_interaction_among_three_actions(score_rule):
    new = suffice.decide(score_rule, continuous(4000, seed=1)).table.drop_nulls("decision")
    assert new.height / 4000 == pytest.approx(score_rule.decided_fraction, abs=0.04)
    assert new.height > 2800
    assert (new["decision"] != new["act"]).mean() <= 0.05


def test_out_of_range_and_newly_empty_evidence_is_acquired(score_rule):
    table = suffice.decide(score_rule, {"x": [1.5, 50, np.inf, np.nan], "y": [1.5, 1, 1, 1]}).table
    assert table["decision"].to_list() == [2, None, None, None]
    assert table["reason"].to_list()[1:] == ["out of range: x", "out of range: x", "unseen evidence: x is empty"]


@pytest.mark.parametrize("fixture", ["table_rule", "score_rule"])
def test_a_saved_certificate_streams_to_the_same_decisions(fixture, request, tmp_path, monkeypatch):
    result = request.getfixturevalue(fixture)
    new = (discrete if fixture == "table_rule" else continuous)(3000, seed=2)
    expected = suffice.decide(result, new)
    result.save(tmp_path / "c.json")
    new.write_parquet(tmp_path / "new.parquet", row_group_size=500)
    monkeypatch.setattr(run, "_ROWS_KEPT_IN_MEMORY", 10)
    streamed = suffice.decide(tmp_path / "c.json", tmp_path / "new.parquet", output=tmp_path / "out.parquet")
    assert streamed.to_dict() == expected.to_dict()
    assert pl.read_parquet(tmp_path / "out.parquet").equals(expected.table)


def test_stored_trees_predict_like_scikit_learn(monkeypatch):
    monkeypatch.setattr(learn_scores, "_SHRINKAGE", 0)
    table = continuous(400)
    features = table.select("x", "y").to_numpy().astype(np.float32).astype(float)
    forest = ExtraTreesClassifier(5, min_samples_leaf=3, random_state=0).fit(features, table["act"])
    trees = [learn_scores.stored_tree(tree.tree_, forest.classes_, 3) for tree in forest.estimators_]
    ours = Forest(trees, 1).add_to(np.zeros((400, 3)), features)
    assert ours == pytest.approx(forest.predict_proba(features), abs=1e-4)


def test_equal_inputs_give_equal_bytes(tmp_path):
    for name in "ab":
        suffice.certify(continuous(400), evidence="x,y", action="act", risk=0.2, output=tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize("labels", [(0, 1), (2, 1), (False, True), ("no", "yes")])
def test_the_spelling_of_actions_changes_nothing(labels):
    def certified(own):
        return suffice.certify(discrete(labels=own), evidence="kind", action="act", risk=0.02, miss={own[1]: 0.05})

    result = certified(labels)
    assert result.decided_fraction == certified(("safe", "toxic")).decided_fraction > 0.7
    assert suffice.decide(result, {"kind": ["clean", "dirty"]}).table["decision"].to_list() == list(labels)


def test_too_few_labels_says_how_many_would_do():
    def certified(rows, seed=0):
        return suffice.certify(discrete(rows, seed), evidence="kind", action="act", risk=0.01)

    few = certified(200)
    assert (few.status, few.reason, few.guarantee, few.decided_fraction) == ("insufficient", "too-few-labels", None, 0)
    assert 299 < few.labels_needed_low < few.labels_needed
    assert sum(certified(few.labels_needed, seed).status == "guaranteed" for seed in range(1, 11)) >= 6
    assert suffice.decide(few, discrete(50)).table["reason"].unique().to_list() == ["certificate is insufficient"]


@pytest.mark.parametrize("rows", [2, 5, 40])
@pytest.mark.parametrize("limit", [{"risk": 0.01}, {"false_rate": 0.01}, {"miss": "1=0.01"}])
def test_tiny_tables_are_insufficient(rows, limit):
    result = suffice.certify(
        {"x": np.arange(rows) / 7, "act": np.arange(rows) >= rows / 2}, evidence="x", action="act", **limit
    )
    assert (result.status, result.reason) == ("insufficient", "too-few-labels")
    assert result.labels_needed >= 99


def test_noise_does_not_separate_the_actions():
    result = suffice.certify(discrete(), evidence="lab", action="act", require="status == 'guaranteed'")
    assert (result.reason, result.labels_needed, result.gate) == ("evidence-does-not-separate", None, "fail")
    assert result.settings["risk"] == 0.05


def test_a_rare_action_that_slips_through_is_pointed_out():
    table = {"e": [0, 1] * 2000, "act": np.random.default_rng(0).random(4000) < 0.005}
    result = suffice.certify(table, evidence="e", action="act", risk=0.02)
    assert result.decided_fraction == 1
    assert "action-often-missed" in codes(result)


def test_clusters_count_once_and_the_guarantee_says_so():
    copies = pl.concat([continuous(300).with_row_index("patient")] * 4)
    assert "repeated-rows" in codes(suffice.certify(copies, evidence="x,y", action="act", risk=0.4))
    result = suffice.certify(copies, evidence="*", action="act", risk=0.4, cluster="patient")
    assert result.fitting_rows + result.calibration_rows == 300
    assert "random row of a new cluster" in result.guarantee
    assert result.settings["evidence"] == ["x", "y"]


def test_dropped_incomplete_rows_are_acquired():
    result = suffice.certify(discrete(), evidence="kind", action="act", missing="drop")
    decided = suffice.decide(result, discrete(seed=1))
    assert decided.table.filter(pl.col("kind").is_null())["reason"].unique().to_list() == ["evidence is incomplete"]
    assert not decided.shifted


def test_rows_without_a_cluster_stay_in_the_population():
    table = discrete().with_columns(patient=pl.when(pl.int_range(2000) < 1000).then(pl.int_range(2000) // 2))
    result = suffice.certify(table, evidence="kind", action="act", cluster="patient")
    assert result.fitting_rows + result.calibration_rows == 500 + 1000
    assert "cluster-empty" in codes(result)


def test_single_precision_gives_the_same_decisions():
    table = pl.select(x=pl.int_range(4000) % 40 / 40).with_columns(act=pl.col("x") >= 0.7)
    result = suffice.certify(table, evidence="x", action="act", bins=30)
    narrow = suffice.decide(result, table.cast({"x": pl.Float32}))
    assert narrow.table["decision"].equals(suffice.decide(result, table).table["decision"])


def test_a_stated_decimal_mark_is_kept_for_decide(tmp_path):
    (tmp_path / "t.csv").write_text("x,act\n" + "".join(f"{1 + i % 3}.500,{int(i % 3 > 0)}\n" for i in range(900)))
    result = suffice.certify(tmp_path / "t.csv", evidence="x", action="act", decimal=",", risk=0.01249)
    assert suffice.decide(result, tmp_path / "t.csv").decided == 900
    assert "1.249%" in result.guarantee


def test_a_model_with_too_little_to_learn_from_does_not_blame_the_evidence():
    x = np.random.default_rng(0).normal(size=(100, 10))
    table = pl.DataFrame(x).with_columns(act=x.sum(axis=1) > 0)
    reasons = {suffice.certify(table, evidence="column*", action="act", seed=seed).reason for seed in range(3)}
    assert "evidence-does-not-separate" not in reasons


def test_bins_make_a_table():
    result = suffice.certify(continuous(4000), evidence="x", action="x > 0.1", bins=5)
    assert result.fiber_table["decision"].sort().to_list() == [None, False, False, True, True]
    assert suffice.decide(result, {"x": [-1, 99]}).table["reason"].to_list() == ["certified", "out of range"]


def test_shift_is_flagged_and_its_absence_rarely_is():
    rng = np.random.default_rng(0)

    def batch(rows):
        return pl.DataFrame(rng.normal(size=(rows, 12)), [f"x{i}" for i in range(12)])

    result = suffice.certify(batch(800), evidence=[f"x{i}" for i in range(12)], action="x0 > 0", risk=0.1)
    assert sum(suffice.decide(result, batch(100)).shifted for _ in range(40)) <= 2
    assert suffice.decide(
        result, batch(100).with_columns(pl.when(pl.int_range(100) < 50).then("x3").alias("x3"))
    ).shifted
    assert "distribution-shift" in codes(suffice.decide(result, batch(100).with_columns(pl.col("x7") + 1)))


@pytest.mark.parametrize(
    ("columns", "options"), [("x", {"window": 0.02}), ("x,y", {"window": 0.2}), ("x,y", {"neighbors": 5})]
)
def test_the_unanimous_rule_agrees_with_brute_force_and_promises_nothing(columns, options, tmp_path):
    known, new = continuous(400), continuous(200, seed=1).filter(pl.all_horizontal(pl.col("x", "y").abs() < 2))
    result = suffice.certify(
        known, evidence=columns, action="act", rule="unanimous", min_support=3, output=tmp_path / "u", **options
    )
    assert (result.status, result.guarantee) == ("unguaranteed", None)
    old = known.select(columns.split(",")).to_numpy()
    gaps = new.select(columns.split(",")).to_numpy()[:, None] - old
    if "window" in options:
        fibers = [known["act"].filter(near) for near in np.abs(gaps).max(axis=2) <= options["window"]]
    else:
        fibers = [known["act"][near] for near in np.linalg.norm(gaps / old.std(axis=0), axis=2).argsort()[:, :5]]
    decided = suffice.decide(tmp_path / "u", new)
    assert decided.table["decision"].to_list() == [f[0] if f.len() >= 3 and f.n_unique() == 1 else None for f in fibers]
    assert "no-guarantee" in codes(result) & codes(decided)


def test_the_unanimous_rule_on_exact_fibers():
    table = {"e": list("aaabbbc"), "act": [0, 0, 0, 0, 1, 1, 1]}
    result = suffice.certify(table, evidence="e", action="act", rule="unanimous", min_support=2)
    assert suffice.decide(result, {"e": list("abcd"), "reason": [1] * 4}).table.drop("e").rows() == [
        (1, 0, "fiber is unanimous (no guarantee)"),
        (1, None, "fiber is mixed"),
        (1, None, "fiber is too small"),
        (1, None, "unseen evidence"),
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:200], "not whole, valid JSON"),
        (lambda text: text.replace('"format": ', '"format": 9'), "newer than this release"),
        (lambda text: text.replace('"decided": false', '"decided": true'), "was changed"),
        (lambda text: text.replace('"action": "safe"', '"action": "other"'), "damaged"),
        (lambda text: json.dumps({"kind": "certify"}), "not a certificate"),
        (lambda text: "[" * 100_000, "not whole, valid JSON"),
    ],
)
def test_a_damaged_certificate_is_refused(table_rule, tmp_path, change, message):
    table_rule.save(tmp_path / "c.json")
    (tmp_path / "c.json").write_text(change((tmp_path / "c.json").read_text()))
    with pytest.raises(suffice.InputError, match=message):
        suffice.decide(tmp_path / "c.json", discrete(5))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"risk": 2}, "between 0 and 1"),
        ({"miss": "toxik=0.1"}, "The actions are 'safe' and 'toxic'"),
        ({"miss": "0.1"}, "toxic=0.05"),
        ({"rule": "unanimous", "risk": 0.1}, "no guarantee"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(suffice.InputError, match=message):
        suffice.certify(discrete(50), evidence="kind", action="act", **options)


def test_decide_names_a_missing_column_and_text_among_numbers(score_rule):
    with pytest.raises(suffice.InputError, match="no column 'y'"):
        suffice.decide(score_rule, {"x": [1]})
    with pytest.raises(suffice.InputError, match="row 2: 'high' is not a number"):
        suffice.decide(score_rule, {"x": [1, "high"], "y": [1, 2]})


@pytest.mark.parametrize("rule", ["fibers", "score", "nearby"])
def test_format_1_certificates_still_open(rule):
    table = suffice.decide(STORED / f"certificate-1-{rule}.json", {"x": [-1.5, 1.5, 99]}).table
    assert table["decision"].to_list() == ["low", "high", None]


def test_pages_draw_in_a_browser(table_rule, open_page):
    replayed = suffice.replay(
        discrete(), evidence="kind", action="act", risk=0.02, splits=3, acquire_cost=1, error_cost=9
    )
    for result in (table_rule, suffice.decide(table_rule, discrete(99)), replayed):
        page = open_page(result.to_html(), width=360)
        assert page.locator(".verdict p").inner_text() == result.verdict
        assert page.get_by_role("img").count() >= 1


def test_a_certificate_with_broken_unicode_is_refused(tmp_path):
    table = {"x": [0, 1] * 200, "y": ["no way", "go"] * 200}
    suffice.certify(table, evidence="x", action="y", output=tmp_path / "c.json")
    (tmp_path / "c.json").write_text((tmp_path / "c.json").read_text().replace("no way", "\\ud800"))
    with pytest.raises(suffice.InputError, match="not Unicode"):
        suffice.decide(tmp_path / "c.json", table)
