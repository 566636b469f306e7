import hashlib
import json
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import suffice

DOCS = Path(__file__).parents[2] / "docs"


def test_the_card_matches_a_hand_count(whole):
    card = whole[1].card
    assert (card.certified_fraction, card.ambiguous_fraction, card.certificate) == (0.75, 0.25, "exact")
    assert (card.score.metric, card.score.value, card.score.declared) == ("accuracy", 0.9, False)
    assert (card.evidence_map, card.action, card.needs) == (("a", "b"), "toxic", {})
    assert 0 < card.completion_cost <= 2
    assert [aspect.status for aspect in card.comparison] == ["same", "mismatch", "blank"]
    assert [step.name for step in whole[1].steps] == ["audit", "certify", "complete"]
    whole[1].assert_passes()


def test_the_folder_holds_the_package_and_its_provenance(whole, contents):
    folder, result = whole
    files = contents(folder)
    named = {"package.json", "report.html", "summary.md", "junit.xml", "study.toml", "ledger.jsonl"}
    assert {name.split("/")[0] for name in files} == named | {"certificates", "tables"}
    package = json.loads(files.pop("package.json"))
    assert json.loads(files.pop("ledger.jsonl"))["digest"] == package["digest"] == result.digest
    assert package["files"] == {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    (table,) = package["provenance"]["inputs"]
    assert table["sha256"] == hashlib.sha256((folder.parent / "in/rows.csv").read_bytes()).hexdigest()
    assert (table["path"], table["rows"], list(table["columns"])) == (
        "rows.csv",
        400,
        ["id", "a", "b", "probe", "toxic"],
    )
    assert package["provenance"]["versions"]["suffice"] == suffice.__version__
    assert not any(str(folder.parent).encode() in content for content in contents(folder).values())
    for words in ("the lab lead", "quality", "2999-01-01", "Probably fine", "opinion"):
        assert words in files["report.html"].decode()
    assert suffice.decide(folder / "certificates/certify.json", folder.parent / "in/rows.csv").decided > 0


def test_the_digest_depends_on_neither_place_nor_time(whole, copy, contents, monkeypatch, cli):
    monkeypatch.chdir(copy.parent / "in")
    assert json.loads(cli("run", "study.toml", "-o", copy, "--json").out)["digest"] == whole[1].digest
    before, after = contents(whole[0]), contents(copy)
    old, new = before.pop("ledger.jsonl"), after.pop("ledger.jsonl")
    assert before == after
    assert new.startswith(old)
    first, second = map(json.loads, new.splitlines())
    assert second["previous"] == first["hash"]
    assert not any(second["time"][:10].encode() in content for content in after.values())


def test_package_and_study_fit_the_published_schemas(whole):
    study = json.loads(json.dumps(tomllib.loads((whole[0] / "study.toml").read_text()), default=str))
    package = json.loads((whole[0] / "package.json").read_text())
    for name, document in (("study", study), ("package", package)):
        validator = jsonschema.Draft202012Validator(json.loads((DOCS / f"{name}.schema.json").read_text()))
        validator.validate(document)
        assert not validator.is_valid(document | {"format": 3})
        assert not validator.is_valid(document | {"stranger": 1})


def test_missing_items_say_what_they_need(study, tally):
    card = suffice.run(study("declared_score = 0.9\n" + tally)).card
    assert card.score.declared
    assert card.certified_fraction is None
    assert "audit" in card.needs["certified_fraction"]
    assert "probes" in card.needs["completion_cost"]


@pytest.mark.parametrize(
    ("claim", "step", "status", "gate"),
    [
        ("", "", 0, None),
        ("", 'require = "total == 400"', 0, "pass"),
        ("", 'require = "total > 400"', 1, "fail"),
        ('declared_score = 0.9\nrequire = "score > 0.5"\n', "", 3, "inconclusive"),
        ('require = "certified_fraction > 0"\n', 'require = "total == 400"', 3, "inconclusive"),
    ],
)
def test_gates_reach_the_status_and_junit(study, tally, cli, tmp_path, claim, step, status, gate):
    ran = cli("run", study(claim + tally + step), "-o", tmp_path / "out", "--json")
    assert (ran.status, json.loads(ran.out).get("gate")) == (status, gate)
    assert len(ElementTree.parse(tmp_path / "out/junit.xml").findall(".//failure")) == bool(status)


def test_a_failure_names_who_is_told(study, tally):
    result = suffice.run(study(tally + 'require = "total < 1"\nowner = "lead"\nnotify = ["buyer"]'))
    assert "lead and buyer" in result.next_steps[0]
    with pytest.raises(AssertionError, match="fail"):
        result.assert_passes()


@pytest.mark.parametrize("trouble", ["error", "exit", "panic", "view", "table"])
def test_a_crash_never_passes_and_the_rest_is_kept(study, tally, cli, tmp_path, trouble):
    text = f'{tally}trouble = "{trouble}"\n{tally}table = "@tally"\n{tally}require = "total == 400"'
    ran = cli("run", study(text), "-o", tmp_path / "out", "--json")
    steps = json.loads(ran.out)["steps"]
    assert ran.status == 3
    assert [step["status"] for step in steps] == ["crashed", "skipped", "done"]
    assert steps[2]["result"]["total"] == 400
    assert len(ElementTree.parse(tmp_path / "out/junit.xml").findall(".//error")) == 2
    assert suffice.verify(tmp_path / "out").package_gate == "inconclusive"


@pytest.mark.parametrize(("step", "gate"), [('trouble = "error"', "inconclusive"), ('require = "total < 1"', "fail")])
def test_a_requirement_on_the_command_cannot_lift_the_gate(study, tally, step, gate):
    assert suffice.run(study(tally + step), require="rows >= 0").gate == gate


def test_bad_input_in_one_step_exits_2_and_keeps_the_others(study, tally, cli, tmp_path):
    ran = cli("run", study(tally + '[[step]]\nrun = "audit"\naction = "toxik"'), "-o", tmp_path / "out", "--json")
    first, second = json.loads(ran.out)["steps"]
    assert (ran.status, first["status"], second["status"]) == (2, "done", "bad input")
    assert "toxic" in second["error"]
    assert suffice.verify(tmp_path / "out").package_gate == "inconclusive"


def test_a_missing_table_writes_nothing(study, tally, cli, tmp_path):
    ran = cli("run", study(tally + 'table = "absent.csv"'), "-o", tmp_path / "out")
    assert ran.status == 2
    assert "absent.csv" in ran.err
    assert not (tmp_path / "out").exists()


def test_steps_read_what_earlier_ones_made(study, tally, tmp_path):
    text = f"""risk = 0.1
[[step]]
run = "audit"
name = "first"
{tally}table = "@first.fibers"
[[step]]
run = "certify"
output = "rule.json"
[[step]]
run = "decide"
certificate = "rule.json"
output = "decided.csv"
{tally}table = "decided.csv"
"""
    results = suffice.run(study(text), output=tmp_path / "out").results
    assert (results["tally"].total, results["tally-2"].total) == (4, 400)
    direct = suffice.decide(tmp_path / "out/outputs/rule.json", tmp_path / "in/rows.csv")
    assert results["decide"].decided == direct.decided > 0
    assert sorted(path.name for path in (tmp_path / "in").iterdir()) == ["rows.csv", "study.toml"]


def test_a_step_overrides_or_declines_the_claim(study, tally):
    results = suffice.run(study(f'weight = 2\n{tally}{tally}weight = 3\n{tally}without = "weight"')).results
    assert [result.total for result in results.values()] == [800, 1200, 400]


def test_paths_start_at_the_study(study, tally, tmp_path, monkeypatch):
    study()
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n")
    monkeypatch.chdir(tmp_path)
    study(f'{tally}{tally}table = "../rows.csv"')
    assert [result.total for result in suffice.run("in/study.toml").results.values()] == [400, 1]


def test_the_study_verbs_are_steps_too(study, tally, tmp_path):
    suffice.run(study(tally), output=tmp_path / "old")
    steps = ['"verify"\npackage = "../old"', '"diff"\nbefore = "../old"\nafter = "../old"', '"init"']
    steps += ['"run"\nstudy = "../in/study.toml"']
    path = study("".join(f"[[step]]\nrun = {step}\n" for step in steps), folder="other")
    result = suffice.run(path)
    assert [step.error for step in result.steps] == [None] * 4
    assert result.gate == "pass"
    assert suffice.run(path).digest == result.digest


def test_a_study_cannot_run_itself(study):
    with pytest.raises(suffice.InputError, match="runs itself"):
        suffice.run(study('[[step]]\nrun = "run"\nstudy = "study.toml"'))


def test_an_overdue_review_is_said_but_not_stored(study, tally, tmp_path):
    result = suffice.run(study("review_date = 2001-01-01\n" + tally), output=tmp_path / "out")
    for reported in (result, suffice.verify(tmp_path / "out")):
        assert "review-overdue" in [finding.code for finding in reported.findings]
    assert "review-overdue" not in (tmp_path / "out/package.json").read_text()


def test_the_study_that_init_writes_runs(study, tmp_path, cli):
    study()
    assert cli("init", tmp_path / "in/rows.csv", "--action", "toxic", "-o", tmp_path / "new.toml").status == 0
    result = suffice.run(tmp_path / "new.toml", redact=True)
    assert {step.status for step in result.steps} == {"done"}
    assert result.card.certified_fraction == 1  # With the probe as evidence, no fiber is mixed.


def test_the_cards_auc_has_the_interval_of_rank_and_can_pass_a_gate(study, tally):
    path = study('prediction = "p"\ntruth = "toxic"\nrequire = "score > 0.6"\n' + tally)
    rows = pl.read_csv(path.with_name("rows.csv"))
    rows = rows.with_columns(p=rows["toxic"] + np.random.default_rng(0).normal(size=400))
    rows.write_csv(path.with_name("rows.csv"))
    result = suffice.run(path)
    ranked = suffice.rank(rows.with_columns(q=-pl.col("p")), models="p,q", truth="toxic", metric="auc").models[0]
    score = result.card.score
    assert score.value == pytest.approx(roc_auc_score(rows["toxic"], rows["p"]))
    assert (score.low, score.high) == pytest.approx((ranked.low, ranked.high))
    assert score.low < stats.norm.cdf(0.5**0.5) < score.high  # The true AUC of this noise.
    assert result.gate == "pass"


def test_the_cards_mae_has_an_interval_no_narrower_than_students(study, tally):
    path = study('prediction = "p"\ntruth = "t"\n' + tally)
    predicted, truth = np.random.default_rng(0).normal(size=(2, 400))
    pl.read_csv(path.with_name("rows.csv")).with_columns(p=predicted, t=truth).write_csv(path.with_name("rows.csv"))
    score, errors = suffice.run(path).card.score, np.abs(predicted - truth)
    expected = errors.mean(), *stats.ttest_1samp(errors, 0).confidence_interval()
    assert (score.value, score.low, score.high) == pytest.approx(expected, abs=0.01)
    assert score.high >= expected[2]  # Errors are skewed upwards.
