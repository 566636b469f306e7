"""The one way to open, unpack and decode a file: as a stream, or as plain UTF-8 on disk."""

import atexit
import bz2
import codecs
import functools
import gzip
import io
import itertools
import lzma
import re
import shutil
import struct
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple, TextIO

from suffice._base._encoding import SPREADSHEET, detect_encoding
from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names
from suffice.tables import _limits

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

ARCHIVE_ERRORS = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
    struct.error,
    RuntimeError,
    ValueError,
)
Format = Literal["gzip", "bzip2", "xz", "zstd", "zip", "xls", "arrow", "parquet"]
_MAGIC: dict[Format, bytes] = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]",
    "xz": rb"\xfd7zXZ",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "xls": rb"\xd0\xcf\x11\xe0",
    "arrow": rb"ARROW1",
    "parquet": rb"PAR1[^\x00]*\x00",  # A CSV file may open with the gene PAR1.
}
_DECOMPRESSORS: dict[Format | None, Callable[..., Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "zstd": zstd.open,
}
PACKED_ENDINGS = (".gz", ".bz2", ".xz", ".zst", ".zip")
START_BYTES = 65536
_MOST_WRAPPINGS = 3
_EXCERPT_BLOCKS = 128


def format_of(start: bytes) -> Format | None:
    """The binary format that a file's first bytes announce."""
    return next((name for name, magic in _MAGIC.items() if re.match(magic, start)), None)


@dataclass(frozen=True)
class File:
    """A file on disk. `name` is the user's name for it; `ending` is that of what it holds."""

    name: str
    path: Path
    ending: str
    findings: tuple[Finding, ...] = ()

    @classmethod
    def at(cls, path: Path, name: str | None = None) -> "File":
        return cls(name or path.name, path, path.suffix.lower())

    @property
    def format(self) -> Format | None:
        return format_of(self.start())

    def start(self, size: int = START_BYTES) -> bytes:
        with self.path.open("rb") as stream:
            return stream.read(size)


class Content(NamedTuple):
    """What a file holds, as a stream that has not been read yet."""

    stream: io.BufferedReader
    ending: str
    was_packed: bool

    @property
    def start(self) -> bytes:
        return self.stream.peek(START_BYTES)

    @property
    def encoding(self) -> str:
        """A Unicode encoding, judged from the start alone, so that a stream of any length is read once."""
        encoding = detect_encoding(self.start)
        return "utf-8-sig" if encoding == "utf-8" else encoding

    def text(self, errors: str = "strict", newline: str | None = None) -> TextIO:
        return io.TextIOWrapper(self.stream, self.encoding, errors, newline)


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


@contextmanager
def undamaged(name: str) -> Iterator[None]:
    """Turn the failures of unpacking into an error that names the file."""
    try:
        yield
    except InputError:
        raise
    except ARCHIVE_ERRORS as error:
        raise InputError(f"{name} is a damaged or locked archive ({error}). Fetch or save it again.") from error


class _Unpacking(io.RawIOBase):
    """Growth is held against the part of `source` read so far, so that a refusal comes before the disk fills."""

    def __init__(self, name: str, source: IO[bytes], unpacked: Any) -> None:
        self._name, self._source, self._unpacked, self._size = name, source, unpacked, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with undamaged(self._name):
            count: int = self._unpacked.readinto(buffer)
        self._size += count
        if self._source.seekable():
            check_expansion(self._name, self._source.tell(), self._size)
        return count


@contextmanager
def opened(file: File) -> Iterator[Content]:
    """The content inside any gzip, bzip2, xz, zstd or zip wrapping, held to the limits on expansion."""
    with ExitStack() as stack:
        source = stack.enter_context(io.BufferedReader(io.FileIO(file.path), START_BYTES))
        stream: io.BufferedReader[Any] = source
        ending = file.ending
        for _ in range(_MOST_WRAPPINGS + 1):
            format = format_of(stream.peek(START_BYTES))
            if format in _DECOMPRESSORS:
                inner, ending = _DECOMPRESSORS[format](stream), Path(Path(file.name).stem).suffix
            elif format == "zip":
                if not stream.seekable():  # A zip file's directory is at its end.
                    stream = stack.enter_context(io.BufferedReader(io.FileIO(spooled(file.name, stream).path)))
                if (inner := _only_member(file.name, stream)) is None:
                    stream.seek(0)
                    break
                ending = Path(inner.name).suffix
            else:
                break
            unpacking = _Unpacking(file.name, source, stack.enter_context(inner))
            stream = stack.enter_context(io.BufferedReader(unpacking, START_BYTES))
        else:
            raise InputError(f"{file.name} is compressed more than {_MOST_WRAPPINGS} times over. Unpack it first.")
        yield Content(stream, ending.lower(), stream is not source)


def _only_member(name: str, stream: IO[bytes]) -> IO[bytes] | None:
    """The one file in a zip archive, or None if the archive is a workbook."""
    with undamaged(name), zipfile.ZipFile(stream) as archive:
        if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()):
            return None
        members = [member for member in archive.namelist() if not re.search(r"(^|/)(\.|__MACOSX)|/$", member)]
        tables = [member for member in members if not re.match(r"readme|licen[cs]e", Path(member).name, re.IGNORECASE)]
        if len(tables) != 1:
            held = join_names(tables) if tables else "no table"
            raise InputError(f"{name} holds {held}. A zip file must hold one table: unpack it and name the file.")
        return archive.open(tables[0])


def unpacked(file: File) -> File:
    """The file itself, or if it is packed, its content as a temporary file."""
    with opened(file) as content:
        if not content.was_packed:
            return file
        return replace(file, path=spooled(file.name, content.stream).path, ending=content.ending)


def as_utf8(file: File, encoding: str | None) -> File:
    """The same text in UTF-8. A byte-order mark may remain."""
    used = encoding or detect_encoding(_excerpt(file), SPREADSHEET)
    try:
        "".encode(used)
        if codecs.lookup(used).name in ("ascii", "utf-8", "utf-8-sig"):
            for _ in _decoded(file, used):
                pass
            return file
        with scratch_file() as copy:
            copy.writelines(text.encode() for text in _decoded(file, used))
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"{file.name} could not be read as {used}. If it is a table, name its --encoding, such as cp1252 or cp1251."
        ) from error
    except (LookupError, ValueError) as error:
        raise InputError(f"--encoding {used!r} is not a known text encoding. Try utf-8 or cp1252.") from error
    path = Path(copy.name)
    has_accents = path.stat().st_size > file.path.stat().st_size
    guess = f"{file.name} is not UTF-8, and was read as cp1252. If letters look wrong, give --encoding."
    findings = (Finding("encoding-guessed", guess),) if not encoding and used == "cp1252" and has_accents else ()
    return replace(file, path=path, findings=file.findings + findings)


def _excerpt(file: File) -> bytes:
    """The opening block and the first ones that are not ASCII. Leaving out an ASCII block cuts no character."""
    with file.path.open("rb") as stream:
        opening = stream.read(START_BYTES)
        telling = (block for block in iter(lambda: stream.read(START_BYTES), b"") if not block.isascii())
        excerpt = opening + b"".join(itertools.islice(telling, _EXCERPT_BLOCKS))
        is_cut = bool(stream.read(1))
    # Without spaces after it, a last byte in cp1252 passes for UTF-8 that was cut short. They would corrupt UTF-32.
    return excerpt if is_cut or b"\0" in opening else excerpt + b"    "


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
