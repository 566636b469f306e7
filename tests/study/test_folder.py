import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys

import pytest

import suffice
from suffice.study import _folder, _write_package

OPERATIONS = ("mkdir", "fsync", "replace", "rename", "unlink", "rmdir")


@pytest.fixture(params=["exchange", "two renames"])
def swap(request, monkeypatch):
    if request.param == "two renames":
        monkeypatch.setattr(_folder, "_swapped", lambda *_: False)
    return request.param


@pytest.fixture
def earlier(study, tally, tmp_path):
    """A study, and the folder of its first run."""
    path = study(tally)
    suffice.run(path, output=tmp_path / "home/out")
    return path, tmp_path / "home/out"


def run_interrupted(path, folder, interrupt):
    """Run with `interrupt` called before each operation on files."""
    busy = []

    def wrapped(operation):
        def call(*arguments, **options):
            if not busy:
                busy.append(True)
                try:
                    interrupt()
                finally:
                    busy.clear()
            return operation(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in OPERATIONS:
            patch.setattr(os, name, wrapped(getattr(os, name)))
        return suffice.run(path, output=folder, seed=1)


def test_a_kill_at_any_operation_leaves_a_whole_package(earlier, swap, tmp_path):
    path, folder = earlier
    ledger, states = (folder / "ledger.jsonl").read_bytes(), []
    # A kill runs no clean-up, so it leaves exactly what is on disk at that moment.
    run_interrupted(path, folder, lambda: states.append(shutil.copytree(folder.parent, tmp_path / f"at{len(states)}")))
    seen = set()
    for state in states:
        left = state / "out"
        if swap == "two renames" and not left.exists():
            left = state / ".out.previous"
        found = suffice.verify(left)
        assert found.intact
        assert (left / "ledger.jsonl").read_bytes().startswith(ledger)
        seen.add(found.runs)
        suffice.run(path, output=state / "out")
        after = suffice.verify(state / "out")
        assert (after.intact, after.runs) == (True, found.runs + 1)
        assert {path.name for path in state.iterdir()} <= {"out", ".out.lock"}
    assert seen == {1, 2}


def test_a_full_disk_at_any_operation_leaves_the_earlier_package(earlier, swap, contents):
    path, folder = earlier
    refusals = 0
    for failing in itertools.count():
        before, calls = contents(folder), itertools.count()

        def fill(calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")

        try:
            run_interrupted(path, folder, fill)
        except suffice.InputError as error:
            refusals += 1
            assert "No space" in str(error)
            assert contents(folder) == before, failing
        assert suffice.verify(folder).intact
        if next(calls) <= failing:
            break
    assert refusals > 10


@pytest.mark.skipif(sys.platform == "win32", reason="Needs SIGKILL")
def test_runs_at_once_and_a_real_kill_keep_the_ledger(study, tmp_path):
    path, folder = study(), tmp_path / "out"
    script = """
import os, signal, sys, suffice
def run(): suffice.run(sys.argv[1], output=sys.argv[2], redact=True, seed=1)
run()
print(flush=True)
for _ in range(5): run()
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
run()
"""
    suffice.run(path, output=folder, redact=True)
    with subprocess.Popen([sys.executable, "-c", script, path, folder], stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        for _ in range(5):
            suffice.run(path, output=folder, redact=True)
    assert other.returncode == -signal.SIGKILL
    assert suffice.verify(folder).intact
    suffice.run(path, output=folder, redact=True)  # The dead run's lock is free.
    result = suffice.verify(folder)
    assert (result.intact, result.runs) == (True, 13)


@pytest.mark.parametrize("name", ["thesis.txt", "package.json", "report.html", "deep/.notes"])
def test_a_folder_of_other_files_is_never_cleared(study, tally, tmp_path, cli, contents, name):
    (tmp_path / "out" / name).parent.mkdir(parents=True)
    (tmp_path / "out" / name).write_text("{}")
    assert cli("run", study(tally), "-o", tmp_path / "out").status == 2
    assert contents(tmp_path / "out") == {name: b"{}"}


@pytest.mark.parametrize("name", ["tables/mine.csv", "ledger.jsonl"])
def test_a_package_with_an_added_file_or_broken_ledger_is_kept(earlier, contents, name):
    path, folder = earlier
    (folder / name).write_text("mine")
    before = contents(folder)
    with pytest.raises(suffice.InputError, match=r"mine\.csv|ledger"):
        suffice.run(path, output=folder)
    assert contents(folder) == before


@pytest.mark.parametrize(("name", "message"), [("home/out/late.txt", "late"), ("in/rows.csv", "changed while")])
def test_a_file_written_during_the_run_stops_it(earlier, tmp_path, monkeypatch, name, message):
    monkeypatch.setattr(_write_package, "to_junit", lambda _: str((tmp_path / name).write_text("mine")))
    with pytest.raises(suffice.InputError, match=message):
        suffice.run(earlier[0], output=earlier[1])
    assert (tmp_path / name).read_text() == "mine"
    assert suffice.verify(earlier[1]).runs == 1


@pytest.mark.skipif(sys.platform == "win32", reason="Needs POSIX modes")
def test_a_private_folder_stays_private(earlier):
    earlier[1].chmod(0o700)
    suffice.run(earlier[0], output=earlier[1])
    assert earlier[1].stat().st_mode & 0o777 == 0o700


def test_a_report_cannot_be_written_into_the_sealed_package(earlier, contents):
    path, folder = earlier
    before = contents(folder)
    with pytest.raises(suffice.InputError, match="`html` points"):
        suffice.run(path, output=folder, html=folder / "card.html")
    assert contents(folder) == before
