import json
import math

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import suffice
from suffice.completeness._decide import run as deciding
from suffice.stats import _confidence_sequences
from suffice.stats._confidence_sequences import log_evidence, log_recent_evidence, rate_limits

ALARM = math.log(20)


def population(count, wrong=0.0, seed=0, labels=(0, 1)):
    """x of 0 or 1 gives the action, but for a share `wrong`; x of 2 is a coin."""
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 3, count)
    y = np.where(x == 2, rng.integers(0, 2, count), x ^ (rng.random(count) < wrong))
    return pl.DataFrame({"x": x, "y": pl.Series(labels).gather(y)})


def certified(table=None, **options):
    table = population(4000) if table is None else table
    result = suffice.certify(table, **{"evidence": "x", "action": "y", "risk": 0.02, **options})
    assert result.status == "guaranteed"
    return result


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.fixture(scope="module")
def certificate():
    return certified()


def test_evidence_is_the_sum_over_bets_and_starts():
    errors, limit = np.random.default_rng(0).random(30) < 0.3, 0.1
    left = [
        1,
        *(_confidence_sequences._HELD_BACK / math.sqrt(1 + start / _confidence_sequences._PACE) for start in range(30)),
    ]
    total = left[-1]
    for odds, share in _confidence_sequences._BETS.items():
        rate = odds * limit / (1 - limit + odds * limit)
        ratios = np.where(errors, rate / limit, (1 - rate) / (1 - limit))
        total += share * sum((left[start] - left[start + 1]) * ratios[start:].prod() for start in range(30))
    assert math.exp(log_evidence(errors, limit)[-1]) == pytest.approx(total)


def test_evidence_has_mean_one_at_the_limit():
    lives = (np.arange(256)[:, None] >> np.arange(8)) % 2 == 1
    assert sum(
        np.where(life, 0.2, 0.8).prod() * math.exp(log_evidence(life, 0.2)[-1]) for life in lives
    ) == pytest.approx(1)


@pytest.mark.parametrize("risks", [np.full(4000, 0.01), np.repeat([0.001, 0.01], 2000)])
def test_false_alarms_are_rare_however_often_it_is_read(risks):
    rng = np.random.default_rng(0)
    assert np.mean([log_evidence(rng.random(4000) < risks, 0.01).max() >= ALARM for _ in range(1000)]) <= 0.05


@pytest.mark.parametrize(("limit", "good"), [(0.01, 0), (0.01, 5000), (0.02, 0)])
def test_a_rise_from_one_to_five_percent_is_caught_within_500_checks(limit, good):
    rng, risks = np.random.default_rng(0), np.repeat([0.01, 0.05], [good, 500])
    caught = [
        log_evidence(rng.random(len(risks)) < risks, limit)[good:].max() >= ALARM for _ in range(500 if good else 3000)
    ]
    assert np.mean(caught) >= 0.9


def test_limits_cover_a_drifting_rate_at_every_look():
    rng, risks = np.random.default_rng(0), np.linspace(0.01, 0.3, 1000)

    def covers(errors):
        spans = {count: rate_limits(errors[:count].sum(), count, 0.8) for count in (10, 100, 400, 1000)}
        return all(low <= risks[:count].mean() <= high for count, (low, high) in spans.items())

    assert np.mean([covers(rng.random(1000) < risks) for _ in range(80)]) >= 0.8
    (low, high), once = rate_limits(50, 1000, 0.95), binomtest(50, 1000).proportion_ci()
    assert 0.025 < low < once.low < once.high < high < 0.085


def test_spot_checks_are_a_seeded_share_of_the_decided_rows(certificate, monkeypatch):
    new = population(20_000, seed=1)
    result = suffice.decide(certificate, new, spot_check=0.1)
    marked = result.table.filter("spot_check")
    assert marked.height == result.spot_checks
    assert marked["decision"].null_count() == 0
    assert binomtest(marked.height, result.decided, 0.1).pvalue > 0.001
    assert binomtest(marked["x"].sum(), marked.height).pvalue > 0.001
    assert result.table.drop("spot_check").equals(suffice.decide(certificate, new).table)
    assert not result.table.equals(suffice.decide(certificate, new, spot_check=0.1, seed=1).table)
    assert suffice.decide(certificate, new, spot_check=1).spot_checks == result.decided
    monkeypatch.setattr(deciding, "_ROWS_KEPT_IN_MEMORY", 10)
    batches = pl.concat(list(new.iter_slices(777)), rechunk=False)
    assert suffice.decide(certificate, batches, spot_check=0.1).table.equals(result.table)


def test_tables_are_marked_at_different_positions(certificate):
    tables = [population(900, seed=seed).filter(pl.col("x") < 2).head(500) for seed in (1, 2)]
    first, second = (suffice.decide(certificate, table, spot_check=0.2).table["spot_check"] for table in tables)
    assert (first & second).sum() < 40


@pytest.mark.parametrize("rate", [0, 1.5, -0.1, "often"])
def test_a_bad_rate_is_refused(certificate, rate):
    with pytest.raises(suffice.InputError, match="`spot_check` must be"):
        suffice.decide(certificate, population(5), spot_check=rate)


def test_once_refuted_always_refuted(certificate):
    life = pl.concat([population(500), population(400, 0.2), population(20_000)])
    result = suffice.monitor(certificate, life)
    assert result.gate == "fail"
    assert 500 < result.refuted_at < 900
    assert result.risk < 0.02
    assert suffice.monitor(certificate, life.head(result.refuted_at)).refuted_at == result.refuted_at
    assert suffice.monitor(certificate, life.head(result.refuted_at - 1)).gate == "inconclusive"
    assert "<svg" in result.to_html()


def test_it_never_passes(certificate):
    assert suffice.monitor(certificate, population(5000), require="risk < 0.5").gate == "inconclusive"


def test_rows_measured_for_a_reason_are_left_out(certificate):
    rows = suffice.decide(certificate, population(6000, 0.01), spot_check=0.1).table
    rows = rows.with_columns(y=pl.when(pl.col("spot_check") | (pl.col("y") != pl.col("decision"))).then("y"))
    result = suffice.monitor(certificate, rows)
    assert (result.gate, result.checked, result.rows) == ("inconclusive", rows["spot_check"].sum(), 6000)
    assert not codes(result)
    blind = suffice.monitor(certificate, rows.drop("spot_check").with_columns(decision=0))
    assert blind.refuted
    assert codes(blind) == {"sample-assumed-random", "decisions-differ"}
    with pytest.raises(suffice.InputError, match="no random sample of all rows"):
        suffice.monitor(certificate, rows, sample="all")


def test_other_limits_need_a_sample_of_all_rows():
    certificate, rows = certified(miss={"1": 0.05}, false_rate=0.02), population(900, 0.2)
    assert [check.status for check in suffice.monitor(certificate, rows).checks] == ["refuted", *["not checked"] * 2]
    result = suffice.monitor(certificate, rows, sample="all")
    wrong = rows.filter(pl.col("x") < 2, pl.col("x") != pl.col("y"))
    expected = [(len(wrong), (rows["x"] < 2).sum()), (wrong["y"].sum(), rows["y"].sum()), (len(wrong), 900)]
    assert [(check.errors, check.checked) for check in result.checks] == expected
    assert result.log10_evidence_needed == pytest.approx(math.log10(60))
    assert "operating-limit" in codes(result)


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), ("0.0", " TRUE")])
def test_spellings_of_an_action_agree(certificate, labels):
    expected = suffice.monitor(certificate, population(300, 0.1)).checks
    assert suffice.monitor(certificate, population(300, 0.1, labels=labels)).checks == expected


def test_words_and_unknown_actions():
    certificate = certified(population(4000, labels=("keep", "007")))
    result = suffice.monitor(certificate, pl.DataFrame({"x": [0, 1, 1, 0], "y": ["Keep", "007", "other", "NA"]}))
    assert (result.checked, result.errors, result.dropped) == (3, 1, 1)
    assert "unknown-actions" in codes(result)


def test_an_expression_or_another_column(certificate):
    rows = population(300, 0.1)
    expected = suffice.monitor(certificate, rows).checks
    assert suffice.monitor(certified(action="y > 0.5"), rows).checks == expected
    assert suffice.monitor(certificate, rows.rename({"y": "lab"}), action="lab").checks == expected
    with pytest.raises(suffice.InputError, match="different values"):
        suffice.monitor(certificate, rows.with_columns(y=np.linspace(0, 1, 300)))


@pytest.mark.parametrize("text", ["x,y\n", "x,y\n0,\n1,\n"])
@pytest.mark.parametrize("action", ["y", "y == 'a'"])
def test_no_outcomes_yet(certificate, tmp_path, text, action):
    (tmp_path / "log.csv").write_text(text)
    result = suffice.monitor(certificate, tmp_path / "log.csv", action=action)
    assert (result.gate, result.checked, result.risk) == ("inconclusive", 0, None)
    assert "no outcomes" in result.to_html()


def test_an_insufficient_certificate_has_nothing_to_refute():
    certificate = suffice.certify(population(30), evidence="x", action="y", risk=0.01)
    result = suffice.monitor(certificate, population(500, 0.5))
    assert (result.gate, result.checked) == ("inconclusive", 0)
    assert "insufficient" in str(result)


def test_a_cluster_counts_once():
    certificate = certified(population(4000).with_row_index("site"), cluster="site")
    rows = pl.DataFrame({"x": 0, "y": [1] * 50 + [0] * 50, "site": [0] * 50 + list(range(1, 51))})
    result = suffice.monitor(certificate, rows)
    assert (result.gate, result.checked, result.errors) == ("inconclusive", 51, 1)


@pytest.mark.parametrize(("limit", "gate"), [({"risk": 0.05}, "fail"), ({}, "inconclusive")])
def test_a_saved_plan(tmp_path, limit, gate):
    rows = population(4000).with_columns(probe="y")
    prices = {"probes": {"probe": 1}, "acquire_cost": 10, "error_cost": 100}
    suffice.complete(rows, evidence="x", action="y", **prices, output=tmp_path / "plan.json", **limit)
    result = suffice.monitor(tmp_path / "plan.json", rows.head(200).with_columns(y=1 - pl.col("y")))
    assert (result.gate, result.risk) == (gate, 1)
    assert "<svg" in result.to_html()
    assert "plan-unfinished" in codes(suffice.monitor(tmp_path / "plan.json", rows.drop("probe")))


def test_in_a_study_and_as_a_command(certificate, tmp_path, cli):
    population(4000).write_csv(tmp_path / "old.csv")
    population(900, 0.3).write_csv(tmp_path / "new.csv")
    (tmp_path / "study.toml").write_text(
        '[claim]\ntable = "old.csv"\nevidence = "x"\naction = "y"\nrisk = 0.02\n[[step]]\nrun = "certify"\n'
        '[[step]]\nrun = "decide"\ntable = "new.csv"\nspot_check = 0.5\n'
        '[[step]]\nrun = "monitor"\noutcomes = "@decide"\n'
    )
    assert cli("run", tmp_path / "study.toml", "-o", tmp_path / "package").status == 1
    assert cli("verify", tmp_path / "package", "--recompute").status == 0
    certificate.save(tmp_path / "certificate.json")
    done = cli("monitor", tmp_path / "certificate.json", tmp_path / "old.csv", "--json")
    assert (done.status, json.loads(done.out)["errors"]) == (3, 0)


def test_recent_evidence_is_the_sum_over_bets_and_starts():
    errors, limit = np.random.default_rng(0).random(30) < 0.3, 0.1
    expected = sum(
        share * np.prod(np.where(errors[start:], odds, 1) / (1 + limit * (odds - 1)))
        for odds, share in _confidence_sequences._BETS.items()
        for start in range(30)
    )
    assert math.exp(log_recent_evidence(errors, limit)[-1]) == pytest.approx(expected)


def test_false_alarms_keep_their_rate_per_10000_checks():
    lives = np.random.default_rng(1).random((300, 10_000)) < 0.02
    assert 0 < np.mean([log_recent_evidence(life, 0.02).max() >= math.log(10_000 / 0.2) for life in lives]) <= 0.2


def test_a_late_rise_raises_the_alarm_sooner_than_it_refutes(certificate):
    history = pl.concat([population(60_000, 0.01, 1), population(3000, 0.06, 2)])
    result = suffice.monitor(certificate, history, false_alarms=0.05)
    assert 60_000 < result.alarm_at < result.refuted_at
    early = suffice.monitor(certificate, history.head(result.alarm_at), false_alarms=0.05)
    assert (early.gate, early.alarm, early.refuted, early.checks[0].status) == ("fail", True, False, "alarm")
    assert "0.05 such alarms per 10,000 checks" in str(early).replace("\n", " ")
    assert suffice.monitor(certificate, history.head(result.alarm_at)).gate == "inconclusive"


def test_each_group_is_tested_on_its_own():
    def sites(count, wrong, seed):
        return pl.concat(population(count, w, seed + i).with_columns(site=pl.lit("ab"[i])) for i, w in enumerate(wrong))

    certificate = certified(sites(2000, (0, 0), 0), by="site", risk=0.05)
    result = suffice.monitor(certificate, sites(900, (0, 0.15), 5))
    assert [(check.group, check.status) for check in result.checks] == [
        (None, "no limit"),
        ("site = a", "not refuted"),
        ("site = b", "refuted"),
    ]
    assert result.checks[1].checked + result.checks[2].checked == result.checked
    assert "where site = b" in result.verdict


def test_precision_is_tested_on_the_rows_given_that_action():
    outcomes = pl.DataFrame({"x": [0, 1] * 100, "y": [0, 1, 0, 0] * 50})
    result = suffice.monitor(certified(risk=None, precision="1=0.9"), outcomes)
    check = result.checks[1]
    assert (check.name, check.action, check.checked, check.errors, check.status) == ("precision", 1, 100, 50, "refuted")
    assert check.limit == pytest.approx(0.1)
