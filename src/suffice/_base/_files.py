"""Writing files whole or not at all, and never over an input."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from suffice._base._errors import InputError

PathLike = str | os.PathLike[str]


_REPORTS = (".html", ".md")


@dataclass(frozen=True)
class Inputs:
    """What a run reads: files, folders and globs, by absolute path."""

    tables: tuple[str, ...] = ()
    """A report that lies in such a folder is not read."""
    others: tuple[str, ...] = ()

    def __add__(self, other: "Inputs") -> "Inputs":
        return Inputs(self.tables + other.tables, self.others + other.others)

    def within(self, path: PathLike) -> Path | None:
        """An existing input that replacing `path`, a file or a folder, would destroy."""
        target = Path(path).resolve()
        if not (target.is_file() or target.is_dir()):
            return None
        for written in (*self.tables, *self.others):
            for found in [written] if os.path.lexists(written) else glob.iglob(written, recursive=True):  # noqa: PTH207
                source = Path(found).resolve()
                if source.is_relative_to(target) or (source.is_file() and source.samefile(target)):
                    return Path(found)
                is_read = written in self.others or target.suffix.lower() not in _REPORTS
                if is_read and source.is_dir() and _holds(source, target):
                    return target
        return None

    def protect(self, path: PathLike, option: str = "Saving") -> None:
        if self.within(path) is not None:
            raise InputError(f"{option} would overwrite {path}, which is an input. Choose another path.")

    def check_outputs(self, outputs: Iterable[tuple[str, PathLike | None]]) -> None:
        """Refuse files, each given with its option, that would replace an input or one another."""
        taken: dict[Path, str] = {}
        for option, path in outputs:
            if path is not None:
                self.protect(path, option)
                if other := taken.get(Path(path).resolve()):
                    raise InputError(
                        f"{option} would overwrite {path}, which is written by {other}. Choose another path."
                    )
                taken[Path(path).resolve()] = option


def _holds(folder: Path, file: Path) -> bool:
    return file.is_relative_to(folder) or any(p.is_symlink() and p.resolve() == file for p in folder.rglob("*"))


def check_writable(path: PathLike) -> None:
    """Refuse a path that cannot become a file, before any work is spent on its contents."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"Cannot write {target}: it is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: the folder {target.parent} does not exist. Create it first.")
    is_stream = target.exists() and not target.is_file()
    if not is_stream and not os.access(target.resolve().parent, os.W_OK):
        raise InputError(f"Cannot write {target}: its folder is read-only. Choose another path.")


def make_folder(path: PathLike) -> Path:
    """The folder at `path`, created if need be."""
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the folder {path}: {error.strerror}. Choose another path.") from error
    return Path(path)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place only if the block succeeds."""
    check_writable(path)
    target = Path(path).resolve()
    is_stream = Path(path).exists() and not Path(path).is_file()  # A pipe or device is written to, never replaced.
    scratch = Path(path) if is_stream else target.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        yield scratch
        if not is_stream:
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
    except OSError as error:
        unchanged = "" if is_stream else " Nothing was changed."
        raise InputError(f"Cannot write {path}: {error.strerror or error}.{unchanged}") from error
    finally:
        if not is_stream and scratch.exists():
            scratch.unlink()


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically, with the same bytes on every platform."""
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode("utf-8", errors="backslashreplace"))
