import itertools
import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import suffice
from suffice.validity._adjust.estimators import fit_hinge, measure_agreement, measure_lead

FIT = {"before": "before", "after": "after", "compute": "flops", "newer": "new", "chance": 0.25, "family": "family"}


def world(rng, leads=(0.1, 0.0), families=20, size=3, noise=0.02):
    family = np.repeat(np.arange(families), size)
    new = (family % 3 == 0).astype(float)
    x = rng.uniform(21, 23, families)[family] + rng.uniform(0, 1.5, len(family)) + 0.4 * new

    def scatter():
        return rng.normal(0, noise, families)[family] * (1 + new) + rng.normal(0, noise, len(family))

    shared = scatter()
    before = 0.25 + 0.15 * np.maximum(x - 22.3, 0) + leads[0] * new + shared + scatter() / 2
    after = 0.25 + 0.2 * np.maximum(x - 21.6, 0) + leads[1] * new + shared + scatter() / 2
    columns = {"family": family, "flops": 10**x, "new": new, "before": before, "after": after}
    return pl.DataFrame({"model": [f"f{code}-{row}" for row, code in enumerate(family)], **columns})


@pytest.mark.parametrize("size", [{"compute": "pretraining_flops"}, {"parameters": "params_b", "tokens": "tokens_b"}])
def test_published_thetas(data, size):
    path = data / "test_task/training_on_the_test_task.csv"
    options = {"before": "*_before", "after": "*_after", "newer": "release_month >= '2023-11'", "chance": [0.25, 0]}
    result = suffice.adjust(path, **options, **size)
    found = [figure.value for lead in result.leads.values() for figure in (lead.before, lead.after)]
    assert found == pytest.approx([0.0682, -0.0049, 0.1683, -0.0011], abs=1e-4)
    assert result.leads["mmlu"].newer == 19
    assert "may remain" in result.verdict
    raw = suffice.adjust(path, **options, **size, after_score="raw")
    assert raw.leads["gsm8k"].after.value < found[3] - 0.001


def test_published_agreement(data):
    path = data / "test_task/lm_harmony_all_results.json"
    agreement = suffice.adjust(path).agreement
    assert (agreement.benchmarks, round(agreement.before.value, 3), round(agreement.after.value, 3)) == (
        24,
        0.517,
        0.755,
    )
    assert suffice.adjust(json.loads(path.read_text())).agreement == agreement
    assert "opposite-direction" in [note.code for note in suffice.adjust(path, tasks="*").findings]
    assert suffice.adjust(path, losses="*_2025").agreement.benchmarks == 27


@pytest.mark.parametrize("seed", range(25))
def test_no_knee_on_a_grid_fits_better(seed):
    rng = np.random.default_rng(seed)
    x, newer = rng.uniform(20, 24, 14).round(seed % 3), (np.arange(14) < 5).astype(float)
    gain = rng.normal(size=14) + seed % 2 * np.maximum(x - 22, 0)
    fit = fit_hinge(x, newer, gain)
    designs = (np.column_stack([np.maximum(x - knee, 0), newer]) for knee in np.linspace(10, 24, 500))
    best = min(((gain - design @ np.linalg.lstsq(design, gain)[0]) ** 2).sum() for design in designs)
    assert ((gain - fit.curve(x) - fit.theta * newer) ** 2).sum() <= best + 1e-9


@pytest.mark.parametrize(("families", "size"), [(9, 4), (24, 2)])
def test_lead_intervals_cover(families, size):
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        rows = world(rng, (0.1, 0.05), families, size)
        gains = rows.select("before", "after").to_numpy().T - 0.25
        found = measure_lead(
            "", np.log10(rows["flops"].to_numpy()), rows["new"].to_numpy(), gains, rows["family"].to_numpy()
        )
        ends = [estimate.interval(0.95) for estimate in (*found.estimates.values(), found.past_half)]
        covered.append([low <= truth <= high for (low, high), truth in zip(ends, (0.1, 0.05, -0.05, 0), strict=True)])
    assert np.mean(covered, axis=0).min() >= 0.92


def test_agreement_and_its_jackknife_match_scipy():
    rng = np.random.default_rng(1)
    values, families = rng.integers(0, 6, (1, 18, 3)).astype(float), np.arange(18) // 3
    values[0, [2, 7], [0, 1]] = np.nan

    def mean_tau(rows):
        return np.mean([stats.kendalltau(a, b, nan_policy="omit")[0] for a, b in itertools.combinations(rows.T, 2)])

    found, whole = measure_agreement(values, families)[1]["before"], mean_tau(values[0])
    squares = sum((mean_tau(values[0, families != family]) - whole) ** 2 for family in range(6))
    assert (found.value, found.stderr) == pytest.approx((whole, np.sqrt(5 / 6 * squares)))


def test_agreement_intervals_cover():
    rng, covered, families = np.random.default_rng(0), [], np.arange(30) // 2
    taus = 2 / np.pi * np.arcsin([0.5, 0.8])
    for _ in range(150):
        ability = (rng.normal(size=15)[families] + rng.normal(size=30))[:, None] / np.sqrt(2)
        values = np.array([ability + spread * rng.normal(size=(30, 4)) for spread in (1, 0.5)])
        ends = [estimate.interval(0.95) for estimate in measure_agreement(values, families)[1].values()]
        covered.append([low <= tau <= high for (low, high), tau in zip(ends, (*taus, taus[1] - taus[0]), strict=True)])
    assert np.mean(covered, axis=0).min() >= 0.92


@pytest.mark.parametrize(
    ("leads", "status"), [((0.15, 0), "explained"), ((0.15, 0.15), "persists"), ((0, 0), "no-lead-shown")]
)
def test_planted_leads(leads, status):
    result = suffice.adjust(world(np.random.default_rng(2), leads, 60, noise=0.01), **FIT)
    assert result.leads["score"].status == status
    assert "<svg" in result.to_html()


def test_an_interval_around_zero_does_not_pass_for_zero():
    rows = world(np.random.default_rng(2), noise=0.06)
    assert suffice.adjust(rows, **FIT, require="leads.score.after.value < 0.02").gate == "inconclusive"


def test_nothing_is_concluded_without_after():
    result = suffice.adjust(
        world(np.random.default_rng(0)), **FIT | {"after": None}, require="leads.score.before.value > 0"
    )
    assert result.verdict.startswith("Nothing can be concluded")
    assert result.gate == "inconclusive"
    assert "--after" in str(result)
    assert result.next_steps[0].startswith("Fine-tune every model")


def test_one_newer_family_gives_no_interval():
    lead = suffice.adjust(world(np.random.default_rng(0)), **FIT | {"newer": "family == 0"}).leads["score"]
    assert (lead.status, lead.before.low) == ("not-estimable", None)


def test_every_shape_gives_the_same():
    rows = world(np.random.default_rng(0))
    other = rows.with_columns(pl.col("before", "after") ** 2 + 0.2)
    long = pl.concat([rows.with_columns(task=pl.lit("a")), other.with_columns(task=pl.lit("b"))])
    traits = ["model", "family", "flops", "new"]
    longer = long.unpivot(["before", "after"], index=[*traits, "task"], variable_name="stage", value_name="score")
    wide = long.pivot("task", index=traits, values=["before", "after"])
    expected = suffice.adjust(long, **FIT)
    for result in (
        suffice.adjust(longer, **FIT, condition="stage"),
        suffice.adjust(longer.pivot("task", values="score"), **FIT, condition="stage", tasks="a,b"),
        suffice.adjust(wide, **FIT | {"before": "before_*", "after": "after_*"}),
        suffice.adjust(long, **FIT | {"family": None}, family_pattern="^(f[0-9]+)-"),
    ):
        assert result.leads["b"].change.low == pytest.approx(expected.leads["b"].change.low)
        assert result.agreement.after.low == pytest.approx(expected.agreement.after.low)
    losses = suffice.adjust(
        long.with_columns(-pl.col("before", "after")), **FIT | {"chance": -0.25}, lower_is_better=True
    )
    assert losses.leads["a"].after == expected.leads["a"].after


def test_incomplete_models_are_counted():
    rows = world(np.random.default_rng(0))
    rows[0, "flops"], rows[1, "after"] = None, None
    result = suffice.adjust(rows, **FIT, where="family != 5")
    assert (result.used, result.dropped) == (55, 5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"chance": None}, "Give `chance`"),
        ({"chance": "0,1"}, "one for each"),
        ({"newer": "flops"}, "not yes or no"),
        ({"newer": "family > 99"}, "of both kinds"),
        ({"after": "before"}, "none in both"),
        ({"compute": "new"}, "not above zero"),
        ({"model": "family"}, "several rows"),
        ({"compute": None, "newer": None, "chance": None}, "nothing to compare"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(suffice.InputError, match=message):
        suffice.adjust(world(np.random.default_rng(0)), **FIT | change)


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.mark.parametrize(
    ("code", "columns", "options"),
    [
        ("no-families", {}, {"family": None}),
        ("few-families", {}, {"where": "family < 7"}),
        ("chance-doubtful", {}, {"chance": 25}),
        ("compute-narrow", {"flops": pl.col("flops").log10()}, {}),
        ("compute-differs", {"flops": pl.col("flops") * 1e5 ** pl.col("new")}, {}),
        ("ceiling", {"after": 0.96 + pl.col("after") / 100}, {}),
        ("incomplete-models", {"after": pl.when(pl.col("family") != 1).then("after")}, {}),
    ],
)
def test_findings_of_a_fit(code, columns, options):
    rows = world(np.random.default_rng(0), families=12, size=2)
    assert codes(suffice.adjust(rows, **FIT)) == {"after-is-best", "columns-guessed"}
    assert code in codes(suffice.adjust(rows.with_columns(**columns), **FIT | options))


@pytest.mark.parametrize(
    ("code", "odd"),
    [("opposite-direction", [4, 3, 2, 1]), ("no-ranking", [1, 1, 1, 1]), ("partial-benchmarks", [1, 2, 3, None])],
)
def test_findings_of_the_agreement(code, odd):
    scores = {"a": [1, 2, 3, 4], "b": [1, 3, 2, 4], "c": [1, 2, 4, 3], "d": odd}
    assert codes(suffice.adjust(scores, before="*")) == {code, "no-families", "few-families"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_nested_scores_in_any_encoding(tmp_path, encoding):
    models = ["Modèle léger", "Modèle moyen", "Modèle très grand"]
    tasks = {task: dict(zip(models, scores, strict=True)) for task, scores in {"a": [1, 2, 3], "b": [1, 3, 2]}.items()}
    path = tmp_path / "scores.json"
    path.write_text(json.dumps({"before": tasks}, ensure_ascii=False), encoding=encoding)
    result = suffice.adjust(path)
    assert (result.agreement.before.value, set(result.table["model"])) == (pytest.approx(1 / 3), set(models))
