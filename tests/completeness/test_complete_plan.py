"""The adaptive plan: its cost, its guarantee, and its use in `decide`."""

import json

import numpy as np
import polars as pl
import pytest

import suffice
from suffice._core._stored import digest_of

CLAIM = {"evidence": "e", "action": "y", "probes": "p*", "acquire_cost": 20, "error_cost": 200}
PROBES = ["p0", "p1", "p2", "p3"]


def routed(rows, seed=0, noise=(0, 0, 0, 0), empty=0.0):
    """In fiber k, probe k gives the action, and is wrong at that fiber's rate of noise."""
    rng = np.random.default_rng(seed)
    fiber, results = rng.integers(4, size=rows), rng.integers(2, size=(rows, 4)).astype(float)
    action = results[np.arange(rows), fiber].astype(int) ^ (rng.random(rows) < np.array(noise)[fiber])
    results[rng.random((rows, 4)) < empty] = np.nan
    return pl.DataFrame({"e": np.array(list("abcd"))[fiber], "y": action, **dict(zip(PROBES, results.T, strict=True))})


def run_lab(plan, table):
    """Measure what `decide` asks for until it asks no more. Returns its last table and the probes run on each row."""
    sheet = table.select("e", no_result=pl.lit(""), **dict.fromkeys(PROBES, pl.lit(None, pl.Float64)))
    runs = np.zeros(table.height)
    for _ in range(len(PROBES) + 1):
        answer = suffice.decide(plan, sheet).table
        if not answer["next_probe"].count():
            return answer, runs
        runs += answer["next_probe"].is_not_null().to_numpy()
        for probe in PROBES:
            asked, found = answer["next_probe"].eq_missing(probe), table[probe].fill_nan(None)
            sheet = sheet.with_columns(
                pl.when(asked).then(found).otherwise(probe).alias(probe),
                pl.when(asked & found.is_null())
                .then(pl.col("no_result") + f"{probe}; ")
                .otherwise("no_result")
                .alias("no_result"),
            )
    raise AssertionError("the plan keeps asking")


@pytest.fixture(scope="module")
def learned():
    return suffice.complete(routed(2000), **CLAIM, splits=3)


def test_different_fibers_get_different_probes(learned):
    assert (learned.costs.no_probes, learned.costs.best_panel, learned.costs.adaptive) == (20, 4, 1)
    assert (learned.panel, learned.status, learned.guarantee) == (tuple(PROBES), "unguaranteed", None)
    measured = {step.condition: step.column for step in learned.plan if step.do == "measure"}
    assert measured == dict(zip("abcd", PROBES, strict=True))


def test_a_saved_plan_names_the_next_probe_and_then_decides(learned, tmp_path):
    learned.save(path := tmp_path / "plan.json")
    assert learned._documents() == {"plan.json": path.read_text()}
    new = pl.DataFrame({"e": ["a", "b", "b", "b", "z"], "p1": [1, None, 1, 7, 1]})
    table = suffice.decide(path, new).table
    assert table["next_probe"].to_list() == ["p0", "p1", None, None, None]
    assert table["decision"].to_list() == [None, None, 1, None, None]
    assert table["reason"][3:].to_list() == ["unseen evidence: p1", "unseen evidence: e"]


@pytest.mark.parametrize("missing", ["keep", "drop"])
def test_a_probe_without_a_result_is_not_asked_for_again(missing):
    result = suffice.complete(routed(2000, empty=0.1), **CLAIM, missing=missing, splits=1)
    new = routed(400, seed=1, empty=0.1)
    table, runs = run_lab(result, new)
    failed = np.isnan(new.select(PROBES).to_numpy()[np.arange(400), new["e"].rank("dense").to_numpy() - 1])
    assert runs.tolist() == [1] * 400
    assert table["decision"].to_list() == [None if lost else y for lost, y in zip(failed, new["y"], strict=True)]


def test_the_reported_cost_is_what_a_lab_would_pay():
    table = routed(3000, noise=(0, 0.01, 0.04, 0.4), empty=0.05)
    result = suffice.complete(table, **CLAIM, splits=1, seed=0)
    held_out = table[np.random.default_rng(0).permutation(3000)[1500:]]
    answer, runs = run_lab(result, held_out)
    paid = runs.sum() + 20 * answer["decision"].null_count() + 200 * (answer["decision"] != held_out["y"]).sum()
    assert result.costs.adaptive == pytest.approx(paid / 1500)
    assert not runs[held_out["e"].to_numpy() == "d"].any()


def test_a_probe_is_skipped_where_it_costs_more_than_it_saves():
    result = suffice.complete(routed(2000), **CLAIM | {"probes": "p*,p3=25"}, splits=2)
    assert {step.column for step in result.plan if step.do == "measure"} == {"p0", "p1", "p2"}
    assert result.costs.adaptive == pytest.approx(0.75 * 1 + 0.25 * 20, rel=0.1)


def test_three_probes_that_help_only_together():
    table = routed(1500).with_columns(y=(pl.col("p0") + pl.col("p2") + pl.col("p3")) % 2)
    result = suffice.complete(table, **CLAIM, splits=2)
    assert (result.panel, result.costs.best_panel, result.costs.adaptive) == (("p0", "p2", "p3"), 3, 3)


def test_continuous_evidence_and_probes_with_three_actions():
    rng = np.random.default_rng(0)
    e, low, high = rng.normal(size=(3, 4000))
    action = np.array(["drop", "hold", "ship"])[np.digitize(np.where(e < 0, low, high), [-0.5, 0.5])]
    table = pl.DataFrame({"e": e, "p_low": low, "p_high": high, "y": action})
    result = suffice.complete(table, **CLAIM | {"probes": "p*=4"}, splits=2)
    assert result.costs.adaptive < 0.8 * result.costs.best_panel < 0.6 * result.costs.no_probes
    assert sum(step.share for step in result.plan if step.do in ("decide", "acquire")) == pytest.approx(1)
    new = pl.DataFrame({"e": [-1, 1, 1, 99], "p_low": [-2, None, None, 0], "p_high": [None, 2, None, 0]})
    decided = suffice.decide(result, new).table
    assert decided["decision"].to_list() == ["drop", "ship", None, None]
    assert decided["next_probe"].to_list() == [None, None, "p_high", None]


def test_useless_probes_are_not_bought():
    result = suffice.complete(routed(1000, noise=[0.5] * 4), **CLAIM, splits=3)
    assert (result.costs.adaptive, [step.do for step in result.plan]) == (20, ["acquire"])


@pytest.mark.parametrize("limit", [{"risk": 0.05}, {"miss": {1: 0.04}}, {"false_rate": 0.03}], ids=str)
def test_the_guarantee_holds_over_many_samples(limit):
    """The cheapest plan decides all four fibers, and would break each limit."""
    noise = np.array([0, 0.02, 0.06, 0.14])
    cells = pl.DataFrame({"e": list("abcd")})
    for probe in PROBES:
        cells = cells.join(pl.DataFrame({probe: [0, 1]}), how="cross")
    fiber = np.repeat(np.arange(4), 16)
    chance = np.abs(cells.select(PROBES).to_numpy()[np.arange(64), fiber] - noise[fiber])
    rates, shares = [], []
    for seed in range(20):
        claim = CLAIM | {"error_cost": 100, "max_probes": 1, "confidence": 0.8, "calibration_share": 0.01}
        result = suffice.complete(routed(1200, seed, noise), **claim, **limit, splits=1, seed=seed)
        decision = suffice.decide(result, cells).table["decision"].to_numpy()
        assert (result.status == "guaranteed") == (result.guarantee is not None) == np.isfinite(decision).any()
        missed, decided = (decision == 0) * chance, np.isfinite(decision).mean()
        false = (missed + (decision == 1) * (1 - chance)).mean()
        rates.append({"risk": false / (decided or 1), "miss": missed.sum() / chance.sum(), "false_rate": false})
        shares.append(decided)
    (name,), true = limit, np.array([rate[next(iter(limit))] for rate in rates])
    assert true.mean() <= 0.03 if name == "false_rate" else np.mean(true > {"risk": 0.05, "miss": 0.04}[name]) <= 0.2
    assert np.mean(shares) > 0.4


def test_calibration_alone_stops_a_plan_that_looked_flawless():
    table = routed(2000)
    calibration = np.isin(np.arange(2000), np.random.default_rng(0).permutation(2000)[1000:])
    spoiled = table.with_columns(y=table["y"].to_numpy() ^ (calibration & (np.arange(2000) % 5 == 0)))
    assert suffice.complete(table, **CLAIM, risk=0.05, splits=1).status == "guaranteed"
    result = suffice.complete(spoiled, **CLAIM, risk=0.05, splits=1)
    assert (result.status, result.guarantee) == ("insufficient", None)
    assert suffice.decide(result, table).decided == 0


def test_a_guarantee_covers_rows_with_empty_probes_even_if_asked_to_drop():
    table = routed(2000, empty=0.1).with_columns(e=pl.when(pl.int_range(2000) >= 10).then("e"))
    result = suffice.complete(table, **CLAIM, risk=0.05, missing="drop", splits=1)
    assert (result.status, result.used, result.dropped) == ("guaranteed", 1990, 10)


def test_equal_inputs_give_equal_bytes(learned):
    again = suffice.complete(routed(2000), **CLAIM, splits=3)
    assert (again.to_json(), again._documents()) == (learned.to_json(), learned._documents())


def test_a_plan_that_loops_is_refused(learned, tmp_path):
    document = json.loads(learned._documents()["plan.json"])
    del document["digest"]
    document["rule"]["steps"][0]["yes"] = 0
    (path := tmp_path / "plan.json").write_text(json.dumps(document | {"digest": digest_of(document)}))
    with pytest.raises(suffice.InputError, match="leads nowhere"):
        suffice.decide(path, routed(5))


def test_the_tree_is_drawn_in_every_form_with_users_text_as_text():
    table = routed(1000).with_columns(pl.col("e").replace("a", "<b>"))
    result = suffice.complete(table, **CLAIM, splits=1)
    assert "- <b>: measure p0 (price 1)" in str(result)
    assert "\n  - &lt;b&gt;: measure p0" in result.to_markdown()
    assert '<li>&lt;b&gt;: <span class="step stressed">measure p0' in result.to_html()


@pytest.mark.parametrize("error_cost", [400, 1000])
@pytest.mark.parametrize("missing", ["keep", "drop"])
def test_on_tox21_the_plan_costs_no_more_than_the_simpler_ways(data, missing, error_cost):
    claim = {"evidence": "NR-*", "action": "SR-p53", "probes": "SR-*", "acquire_cost": 20, "error_cost": error_cost}
    costs = suffice.complete(data / "tox21/tox21.csv", **claim, missing=missing, splits=10).costs
    assert costs.adaptive <= 1.03 * min(costs.no_probes, costs.best_panel)
