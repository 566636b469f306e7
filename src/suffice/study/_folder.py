"""Replacing a package's folder in one step, so that a kill or a full disk leaves the earlier one whole."""

import ctypes
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from suffice._base._errors import InputError
from suffice._base._files import make_folder
from suffice._base._format import join_names
from suffice._core._stored import read_document
from suffice.study._ledger import LEDGER, BrokenLedger, entries_of
from suffice.study._package import FORMAT, MANIFEST

_LITTER = re.compile(r"\.DS_Store|\._.+|Thumbs\.db|desktop\.ini", re.IGNORECASE)
_AT_FDCWD = -100
_SWAP = 2  # RENAME_EXCHANGE on Linux, RENAME_SWAP on macOS.


def entries_under(folder: Path) -> list[str]:
    """Every file and link in a folder, by its relative name, except what file browsers leave behind."""
    found = []
    for parent, folders, files in os.walk(folder):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        found += [
            Path(parent, name).relative_to(folder).as_posix()
            for name in (*files, *links)
            if not _LITTER.fullmatch(name)
        ]
    return sorted(found)


def _beside(folder: Path, purpose: str) -> Path:
    return folder.with_name(f".{folder.name}.{purpose}")


@contextmanager
def locked(folder: Path) -> Iterator[Path]:
    """Keep other runs away from a package's folder, and yield its real path."""
    folder = folder.resolve()
    if not folder.name or (folder.exists() and not folder.is_dir()):
        raise InputError(f"{folder} is not a folder that a package can have to itself. Choose another for -o.")
    make_folder(folder.parent)
    try:
        with FileLock(_beside(folder, "lock")):
            if not folder.exists() and _beside(folder, "previous").exists():
                _beside(folder, "previous").rename(folder)
            yield folder
    except OSError as error:
        raise InputError(
            f"Cannot write {folder}: {error.strerror or error}. Any earlier package is unchanged."
        ) from error


def earlier_ledger(folder: Path) -> bytes:
    """The ledger to go on from, once it is sure that replacing the folder loses nothing of the user's."""
    present = entries_under(folder)
    if not present:
        return b""
    remedy = "Nothing was changed. Move them, or choose a new or empty folder for -o."
    if MANIFEST not in present or LEDGER not in present:
        raise InputError(f"{folder} holds files that are not a whole package: {join_names(present, 4)}. {remedy}")
    listed = read_document(folder / MANIFEST, "package", FORMAT).get("files")
    known = {MANIFEST, LEDGER, *(listed if isinstance(listed, dict) else ())}
    if strangers := [name for name in present if name not in known]:
        raise InputError(f"{folder} holds files that are not part of its package: {join_names(strangers, 4)}. {remedy}")
    content = (folder / LEDGER).read_bytes()
    try:
        entries_of(content)
    except BrokenLedger as error:
        raise InputError(f"The ledger in {folder} is broken: {error}. Restore it, or choose a new folder.") from None
    return content


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of the locked `folder` if the block succeeds."""
    staging, previous = _beside(folder, "partial"), _beside(folder, "previous")
    for leftover in (staging, previous):
        shutil.rmtree(leftover, ignore_errors=True)
    staging.mkdir()
    try:
        if folder.exists():
            shutil.copymode(folder, staging)  # A private folder stays private.
        yield staging
        earlier_ledger(folder)  # Something may have been put there meanwhile.
        for written, _, _ in os.walk(staging):
            _flush(Path(written))
        is_inside = Path.cwd() == folder
        if not folder.exists():
            staging.rename(folder)
        elif not _swapped(staging, folder):
            _replace_by_renames(staging, folder, previous)
        with suppress(OSError):  # The new package is in place, so this is no failure to write it.
            _flush(folder.parent)
        if is_inside:
            os.chdir(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _replace_by_renames(staging: Path, folder: Path, previous: Path) -> None:
    folder.rename(previous)  # If the run is killed here, the next one moves it back.
    try:
        staging.rename(folder)
    except BaseException:
        previous.rename(folder)
        raise
    shutil.rmtree(previous, ignore_errors=True)


def _swapped(first: Path, second: Path) -> bool:
    """Exchange two folders atomically, where the system can."""
    if sys.platform == "win32":
        return False
    library, paths = ctypes.CDLL(None), (os.fsencode(first), os.fsencode(second))
    call = getattr(library, "renameat2", None) or getattr(library, "renameatx_np", None)
    here = _AT_FDCWD if sys.platform == "linux" else -2
    return call is not None and call(here, paths[0], here, paths[1], _SWAP) == 0


def _flush(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
