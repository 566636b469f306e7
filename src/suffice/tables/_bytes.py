"""From a file as it was saved, perhaps compressed and in any encoding, to plain UTF-8 on disk."""

import atexit
import bz2
import codecs
import functools
import gzip
import lzma
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names
from suffice.tables import _limits

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ARCHIVE_ERRORS = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
    RuntimeError,
    ValueError,
)
_COMPRESSED: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_MOST_WRAPPINGS = 3


@dataclass(frozen=True)
class File:
    """A file on disk. `name` is the user's name for it; `ending` is that of what it holds."""

    name: str
    path: Path
    ending: str
    findings: tuple[Finding, ...] = ()

    def start(self, size: int = 65536) -> bytes:
        with self.path.open("rb") as stream:
            return stream.read(size)


@functools.cache
def _scratch_folder() -> str:
    # Results read their tables lazily, so these files have to last as long as the process.
    folder = tempfile.mkdtemp(prefix="suffice-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def scratch_file() -> IO[bytes]:
    return tempfile.NamedTemporaryFile(dir=_scratch_folder(), delete=False)


def spooled(name: str, stream: IO[Any]) -> File:
    """A stream, which can be read only once, as a file."""
    with scratch_file() as copy:
        while chunk := stream.read(_limits.MIB):
            copy.write(chunk.encode() if isinstance(chunk, str) else chunk)
    return File(name, Path(copy.name), "")


def standard_input() -> File:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("The table is '-', but nothing is piped to standard input. Pipe a table or name a file.")
    return spooled("standard input", getattr(sys.stdin, "buffer", sys.stdin))


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(_limits.EXPANSION_FREE_BYTES, _limits.EXPANSION * packed):
        raise InputError(
            f"{name} expands more than {_limits.EXPANSION}-fold, which is past the limit. "
            "If you trust it, unpack it yourself and give the unpacked file."
        )


def is_workbook(file: File) -> bool:
    if not file.start(4).startswith(b"PK"):
        return False
    with zipfile.ZipFile(file.path) as archive:
        return bool({"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()))


def unpacked(file: File) -> File:
    """The file inside any gzip, bzip2, xz, zstd or zip wrapping."""
    packed = file.path.stat().st_size
    try:
        for _ in range(_MOST_WRAPPINGS + 1):
            start = file.start(8)
            opener = next((opener for magic, opener in _COMPRESSED.items() if start.startswith(magic)), None)
            if opener is not None:
                with file.path.open("rb") as source, opener(source) as stream:
                    file = _inflated(file, source, stream, Path(Path(file.name).stem).suffix, packed)
            elif start.startswith((b"PK\x03\x04", b"PK\x05\x06")) and not is_workbook(file):
                with (
                    file.path.open("rb") as source,
                    zipfile.ZipFile(source) as archive,
                    archive.open(_only_member(file, archive)) as member,
                ):
                    file = _inflated(file, source, member, Path(member.name).suffix, packed)
            else:
                return file
    except InputError:
        raise
    except ARCHIVE_ERRORS as error:
        raise InputError(f"{file.name} is a damaged or locked archive ({error}). Fetch or save it again.") from error
    raise InputError(f"{file.name} is packed more than {_MOST_WRAPPINGS} times over. Unpack it first.")


def _only_member(file: File, archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not re.search(r"(^|/)(\.|__MACOSX)|/$", name)]
    tables = [name for name in names if not re.match(r"readme|licen[cs]e", Path(name).name, re.IGNORECASE)]
    if len(tables) != 1:
        held = join_names(tables) if tables else "no table"
        raise InputError(f"{file.name} holds {held}. A zip file must hold one table: unpack it and name the file.")
    return tables[0]


def _inflated(file: File, source: IO[bytes], stream: IO[bytes], ending: str, packed: int) -> File:
    """Growth is held against the part of `source` read so far, so that a refusal comes before the disk fills."""
    size = file.path.stat().st_size
    with scratch_file() as copy:
        while chunk := stream.read(_limits.MIB):
            copy.write(chunk)
            check_expansion(file.name, packed * source.tell() // size, copy.tell())
    return replace(file, path=Path(copy.name), ending=ending.lower())


def as_utf8(file: File, encoding: str | None) -> File:
    """The same text in UTF-8. A byte-order mark may remain."""
    stated = encoding or _marked_encoding(file.start(4096))
    if stated is None and _is_utf8(file):
        return file
    used = stated or "cp1252"
    try:
        "".encode(used)
        with scratch_file() as copy:
            for text in _decoded(file, used):
                copy.write(text.encode())
    except InputError:
        raise
    except UnicodeError as error:
        problem = f"{used} text" if stated else "UTF-8, UTF-16 or cp1252 text"
        raise InputError(f"{file.name} is not {problem}. If it is a table, name its --encoding.") from error
    except (LookupError, ValueError) as error:
        raise InputError(f"--encoding {used!r} is not a known text encoding. Try utf-8 or cp1252.") from error
    guess = f"{file.name} is not UTF-8, and was read as cp1252. If letters look wrong, give --encoding."
    findings = () if stated else (Finding("encoding-guessed", guess),)
    return replace(file, path=Path(copy.name), findings=file.findings + findings)


def _marked_encoding(start: bytes) -> str | None:
    if marked := next((name for bom, name in _BOMS.items() if start.startswith(bom)), None):
        return marked
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 > 4 * min(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _decoded(file: File, encoding: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)()
    unbroken = 0
    with file.path.open("rb") as stream:
        while chunk := stream.read(_limits.MIB):
            text = decoder.decode(chunk)
            unbroken = 0 if "\n" in text or "\r" in text else unbroken + len(chunk)
            if unbroken > _limits.LINE_BYTES and file.ending in (".csv", ".tsv"):
                raise InputError(f"{file.name} has a line past the limit of {_limits.LINE_BYTES // _limits.MIB} MiB.")
            yield text
    yield decoder.decode(b"", final=True)


def _is_utf8(file: File) -> bool:
    try:
        for _ in _decoded(file, "utf-8"):
            pass
    except UnicodeError:
        return False
    return True
