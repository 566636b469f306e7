import hashlib
import json
import random
import shutil
from contextlib import nullcontext

import pytest

import suffice
from suffice._core._result import dump_json
from suffice.study._folder import earlier_ledger
from suffice.study._ledger import appended
from suffice.study._package import content_digest
from suffice.study._steps import Runner, check_allowed, refusing_code
from suffice.study._study import load_study


def problems(folder, **options):
    return [(change.name, change.after) for change in suffice.verify(folder, **options).problems]


def reseal(folder, change):
    """Change package.json and rebuild every hash, as anyone with the folder could."""
    package = json.loads((folder / "package.json").read_text())
    change(package)
    package["files"] = {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in package["files"]}
    package["digest"] = content_digest(package)
    (folder / "package.json").write_bytes(dump_json(package).encode())
    (folder / "ledger.jsonl").write_bytes(appended(b"", digest=package["digest"], inputs="../in")[0])


def test_an_untouched_package_verifies_without_running_anything(copy, cli, monkeypatch):
    monkeypatch.delattr(Runner, "run_all")
    assert cli("verify", copy).status == cli("verify", copy / "package.json").status == 0


def test_a_changed_byte_in_any_file_fails(copy, contents, cli):
    rng = random.Random(0)
    for name, content in sorted(contents(copy).items()):
        for place in (0, len(content) - 1, *rng.sample(range(len(content)), 3)):
            (copy / name).write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
            assert suffice.verify(copy).gate == "fail", (name, place)
        assert cli("verify", copy).status == 1
        (copy / name).write_bytes(content)
    assert suffice.verify(copy).intact


@pytest.mark.parametrize("name", ["ledger.jsonl", "package.json"])
def test_the_records_cover_their_own_bytes(study, tally, tmp_path, name):
    for _ in range(2):
        suffice.run(study(tally), output=tmp_path / "out")
    path = tmp_path / "out" / name
    content = path.read_bytes()
    for place, byte in list(enumerate(content))[:: 1 if name == "ledger.jsonl" else 7]:
        # A tab for a space leaves the JSON's meaning as it was.
        path.write_bytes(content[:place] + bytes([9 if byte in b" \n" else byte ^ 1]) + content[place + 1 :])
        assert not suffice.verify(tmp_path / "out").intact, place


def test_each_missing_file_is_named(copy, contents):
    for name, content in contents(copy).items():
        (copy / name).unlink()
        assert problems(copy) == [(name, "missing")]
        (copy / name).write_bytes(content)


@pytest.mark.parametrize("name", ["extra.txt", ".hidden", "tables/package.json"])
def test_an_added_file_is_named(copy, name):
    (copy / name).touch()
    assert problems(copy) == [(name, "added")]


def test_a_link_does_not_stand_in_for_a_file(copy):
    (copy / "summary.md").symlink_to((copy / "summary.md").rename(copy.parent / "summary.md"))
    assert problems(copy) == [("summary.md", "changed")]


@pytest.mark.parametrize("kept", [[], [1, 2], [0, 2], [1, 0, 2], [0, 1], [0, 1, 2, 2]])
def test_removed_or_reordered_runs_break_the_ledger(study, tally, tmp_path, kept):
    for seed in range(3):
        suffice.run(study(tally), output=tmp_path / "out", seed=seed)
    ledger = tmp_path / "out/ledger.jsonl"
    lines = ledger.read_bytes().splitlines(keepends=True)
    ledger.write_bytes(b"".join(lines[place] for place in kept))
    assert [change.area for change in suffice.verify(tmp_path / "out").problems] == ["ledger"]


def test_only_an_expected_digest_catches_a_rebuilt_package(whole, copy, cli):
    digest, head = whole[1].digest, suffice.verify(copy).ledger_head
    for expected in (digest, f"sha256:{digest.upper()}", head):
        assert cli("verify", copy, "--expect", expected).status == 0
    assert cli("verify", copy, "--expect", digest[:8]).status == 1
    reseal(copy, lambda package: package.update(title="Another claim"))
    assert cli("verify", copy).status == 0
    assert cli("verify", copy, "--expect", digest).status == cli("verify", copy, "--expect", head).status == 1


def test_a_requirement_cannot_pass_a_changed_package(copy):
    (copy / "extra").touch()
    assert suffice.verify(copy, require="files > 0").gate == "fail"


def test_recompute_compares_figures_within_the_tolerance(copy):
    result = suffice.verify(copy, recompute=True)
    assert (result.intact, result.recomputed) == (True, True)
    reseal(copy, lambda package: package["card"].update(certified_fraction=0.7501))
    assert problems(copy, recompute=True) == [("card.certified_fraction", 0.75)]
    assert problems(copy, recompute=True, tolerance=0.001) == []


def test_recompute_needs_the_same_inputs(study, tally, tmp_path):
    suffice.run(study(tally), output=tmp_path / "out", seed=5)
    moved = (tmp_path / "in").rename(tmp_path / "moved")
    with pytest.raises(suffice.InputError, match=r"rows\.csv.*inputs"):
        suffice.verify(tmp_path / "out", recompute=True)
    assert problems(tmp_path / "out", recompute=True, inputs=moved) == []
    (moved / "rows.csv").write_text("a,b\n1,2\n")
    assert ("tally.total", 1) in problems(tmp_path / "out", recompute=True, inputs=moved)


def test_a_newer_package_is_refused_by_every_reader(whole, copy, cli, contents):
    reseal(copy, lambda package: package.update(format=3))
    before = contents(copy)
    for command in (["verify"], ["diff", whole[0]], ["run", copy.parent / "in/study.toml", "-o"]):
        ran = cli(*command, copy)
        assert (ran.status, "newer" in ran.err) == (2, True)
    assert contents(copy) == before


def test_a_newer_ledger_is_refused(whole, copy):
    (copy / "ledger.jsonl").write_bytes(appended(b"", digest=whole[1].digest, format=2)[0])
    with pytest.raises(suffice.InputError, match="newer"):
        suffice.verify(copy)


def test_another_folder_is_not_a_package(tmp_path, cli):
    assert cli("verify", tmp_path).status == cli("verify", tmp_path / "absent").status == 2


def test_diff_of_equal_packages_warns_if_one_was_changed(whole, copy):
    assert suffice.diff(whole[0], copy).identical
    (copy / "report.html").write_text("other")
    result = suffice.diff(whole[0], copy)
    assert [finding.code for finding in result.findings] == ["not-intact"]


def test_diff_shows_each_area(study, tally, tmp_path, cli):
    gated = tally + 'require = "total > 100"\n'
    suffice.run(study(gated), output=tmp_path / "old")
    path = study(gated + "weight = 2")
    path.with_name("rows.csv").write_text("id,a,new\nx,word,1\n")
    suffice.run(path, output=tmp_path / "new")
    result = suffice.diff(tmp_path / "old", tmp_path / "new")
    assert {(change.area, change.name, change.before, change.after) for change in result.changes} >= {
        ("data", "rows.csv.rows", 400, 1),
        ("schema", "rows.csv.a", "number", "text"),
        ("schema", "rows.csv.new", None, "number"),
        ("settings", "tally.weight", 1, 2),
        ("figures", "tally.total", 400, 2),
        ("verdicts", "gate", "pass", "fail"),
    }
    assert "pass to fail" in " ".join(cli("diff", tmp_path / "old", tmp_path / "new").out.split())


def test_a_step_named_card_hides_nothing_from_diff(study, tally, tmp_path):
    for score in (1, 2):
        suffice.run(study(f'declared_score = {score}\n{tally}name = "card"'), output=tmp_path / str(score))
    assert "card.score.value" in [change.name for change in suffice.diff(tmp_path / "1", tmp_path / "2").changes]


def codes(result):
    return {finding.code for finding in result.findings}


def test_only_a_package_of_an_earlier_release_may_lack_fields(study, tally, tmp_path):
    new, old = tmp_path / "new", tmp_path / "old"
    suffice.run(study(tally), output=new)
    shutil.copytree(new, old)

    def edit(change):
        reseal(old, lambda package: change(package["steps"][0]["result"]))

    edit(lambda result: (result.pop("total"), result["settings"].pop("weight")))
    assert problems(old, recompute=True) == [("tally.weight", 1), ("tally.total", 400)]
    edit(lambda result: result.pop("next_steps"))
    checked = suffice.verify(old, recompute=True)
    assert checked.intact
    (skipped,) = (finding for finding in checked.findings if finding.code == "fields-not-compared")
    assert skipped.details["fields"] == ["tally.total", "tally.settings.weight"]
    assert suffice.diff(old, new).changes == suffice.diff(new, old).changes == ()
    suffice.run(study(tally + "weight = 2", folder="other"), output=new)
    assert [change.name for change in suffice.diff(old, new).changes] == ["tally.weight"]
    edit(lambda result: result.update(used=399))
    assert problems(old, recompute=True) == [("tally.used", 400)]


def test_other_figures_from_another_release_fail_and_name_that_release(study, tally, tmp_path):
    folder = tmp_path / "package"
    suffice.run(study(tally), output=folder)
    reseal(folder, lambda package: package["steps"][0]["result"].update(used=399))
    assert "other-release" not in codes(suffice.verify(folder, recompute=True))
    reseal(folder, lambda package: package["provenance"]["versions"].update(suffice="0.1.0"))
    checked = suffice.verify(folder, recompute=True)
    assert not checked.intact
    (finding,) = (finding for finding in checked.findings if finding.code == "other-release")
    assert "Suffice 0.1.0 wrote this package" in finding.message


def test_notes_on_writing_and_on_checking(study, tally, tmp_path):
    path = study(f'{tally}{tally}trouble = "error"')
    assert codes(suffice.run(path)) == {"step-failed", "not-written"}
    assert codes(suffice.run(path, output=tmp_path / "out")) == {"step-failed", "written"}
    reseal(tmp_path / "out", lambda package: package["provenance"]["versions"].update(numpy="1.0"))
    assert codes(suffice.verify(tmp_path / "out", recompute=True)) == {"versions-differ", "no-expected-digest"}
    assert "guessed" in codes(suffice.init(path.with_name("rows.csv"), output=tmp_path / "first.toml"))


@pytest.mark.parametrize(("model", "is_refused"), [("linear", False), ("saved.joblib", True), ("mine:fit", True)])
def test_only_a_built_in_model_counts_as_no_code(study, model, is_refused):
    (step,) = load_study(study(f'[[step]]\nrun = "lifecycle"\nmodel = "{model}"\ntarget = "toxic"')).steps
    with refusing_code(True), pytest.raises(suffice.InputError, match="loads code") if is_refused else nullcontext():
        check_allowed(step)


def test_what_file_browsers_leave_stops_neither_verify_nor_run(copy):
    for name in (".DS_Store", "Thumbs.db", "tables/._audit.fibers.csv"):
        (copy / name).write_bytes(b"\0")
    assert suffice.verify(copy).intact
    assert earlier_ledger(copy) == (copy / "ledger.jsonl").read_bytes()


def test_changed_line_ends_are_told_from_changed_content(copy):
    for path in copy.rglob("*.*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    result = suffice.verify(copy)
    assert (result.gate, "only the line ends" in result.verdict) == ("fail", True)
    (copy / "summary.md").write_text("Supported.\r\n")
    assert "only the line ends" not in suffice.verify(copy).verdict


def test_a_count_of_no_changes_is_a_figure(copy):
    assert suffice.diff(copy, copy, require="counts.figures == 0").gate == "pass"
    with pytest.raises(suffice.InputError, match="no figure"):
        suffice.diff(copy, copy, require="counts.figuers == 0")
