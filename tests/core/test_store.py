import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from suffice import InputError
from suffice._core._store import StoreKind, create_store, extend_store, read_store

KIND = StoreKind(noun="diary", verb="test", tag=b"Test", format=2)
PRELUDE = (
    f"import os, pathlib, sys; from suffice._core._store import *\npath, kind = pathlib.Path(sys.argv[1]), {KIND!r}\n"
)
# The kernel refuses writes past this size, as it does on a full disk.
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))\n"


@pytest.fixture
def path(tmp_path):
    with create_store(tmp_path / "store", KIND) as writer:
        writer.append({"count": 0}, b"first")
    return tmp_path / "store"


def in_a_process(path, code):
    return subprocess.run([sys.executable, "-c", PRELUDE + code, path], capture_output=True, text=True)


def counts(path):
    chain = read_store(path, KIND)
    assert chain.fault is None
    return [entry.body["count"] for entry in chain.entries]


def append(path, *values, error=None):
    with extend_store(path, KIND) as writer:
        for value in values:
            writer.append({"count": value})
        if error:
            raise error


def test_a_block_is_kept_whole_or_not_at_all_and_its_error_is_its_own(path):
    append(path, 1, 2)
    with pytest.raises(FileNotFoundError):
        append(path, 3, error=FileNotFoundError())
    assert counts(path) == [0, 1, 2]


def test_writers_take_turns(path):
    def count_up(_):
        with extend_store(path, KIND) as writer:
            writer.append({"count": writer.chain.entries[-1].body["count"] + 1})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count_up, range(12)))
    assert counts(path) == list(range(13))


def test_a_writer_is_useless_after_its_block(path):
    with extend_store(path, KIND) as writer:
        pass
    with pytest.raises(InputError, match="Nothing was recorded"):
        writer.append({"count": 1})
    assert counts(path) == [0]


def test_a_kill_in_mid_write_loses_nothing(path):
    code = "with extend_store(path, kind) as writer:\n writer.append({}, bytes(20_000_000)); os._exit(9)"
    assert in_a_process(path, code).returncode == 9
    assert path.stat().st_size > 1_000_000
    append(path, 1)
    assert counts(path) == [0, 1]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("size", [200_000, 20_000_000], ids=["at the commit", "at the append"])
def test_a_full_disk_loses_nothing_even_if_the_caller_goes_on(path, size):
    code = f"""
with extend_store(path, kind) as writer:
    writer.append({{"count": 1}})
    try:
        writer.append({{"count": 2}}, bytes({size}))
    except ValueError:
        writer.append({{"count": 3}})
"""
    assert "Nothing was recorded" in in_a_process(path, FULL_DISK + code).stderr.splitlines()[-1]
    assert counts(path) == [0]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_store_that_does_not_fit_leaves_no_file(tmp_path):
    code = "with create_store(path, kind) as writer:\n writer.append({}, bytes(200_000))"
    assert "Nothing was recorded" in in_a_process(tmp_path / "store", FULL_DISK + code).stderr
    assert not list(tmp_path.iterdir())


def test_other_kinds_and_later_formats_are_refused_and_earlier_ones_read(path):
    assert read_store(path, replace(KIND, format=3)).format == 2
    with pytest.raises(InputError, match="format 2, which is newer"):
        read_store(path, replace(KIND, format=1))
    with pytest.raises(InputError, match="is not a diary"):
        read_store(path, replace(KIND, tag=b"Else"))


def test_any_changed_byte_of_an_entry_shows(path, tmp_path):
    append(path, 1, 2)
    rng = np.random.default_rng(0)
    for number, column in [(0, "payload"), *((n, c) for n in range(3) for c in ("body", "hash"))]:
        copy = shutil.copy(path, tmp_path / "copy")
        with closing(sqlite3.connect(copy)) as connection, connection:
            query = f"select cast({column} as blob) from entries where number = ?"
            cell = bytearray(connection.execute(query, (number,)).fetchone()[0])
            cell[rng.integers(len(cell))] ^= 1
            connection.execute(f"update entries set {column} = ? where number = ?", (bytes(cell), number))
        chain = read_store(copy, KIND)
        assert (len(chain.entries), chain.fault) == (number, f"entry {number} was changed or removed")
        with pytest.raises(InputError, match="tampered"):
            append(copy, 3)
