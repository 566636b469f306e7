"""What a harness's log format is made of, and how its files are opened."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from suffice._base._errors import InputError
from suffice.tables import _limits
from suffice.tables._bytes import PACKED_ENDINGS, File, opened, unpacked
from suffice.tables._json import json_bytes, load_json
from suffice.tables._logs._run import Run


@dataclass(frozen=True)
class LogFile:
    """A file that may be a log. `plain` and `ending` are what it is called when unpacked."""

    path: Path

    @classmethod
    def named(cls, plain: Path) -> "LogFile | None":
        """The file with this path, packed or not, if there is one."""
        paths = (Path(f"{plain}{ending}") for ending in ("", *PACKED_ENDINGS))
        return next((cls(path) for path in paths if path.is_file()), None)

    @property
    def plain(self) -> Path:
        return self.path.with_suffix("") if self.path.suffix.lower() in PACKED_ENDINGS else self.path

    @property
    def ending(self) -> str:
        return self.plain.suffix.lower()

    @cached_property
    def start(self) -> str:
        """The text of the first 64 KiB, without leading spaces."""
        try:
            with opened(self._file) as content:
                return content.start.decode(content.encoding, "ignore").lstrip()
        except (OSError, InputError):
            return ""  # Whichever reader gets the file names the fault.

    def document(self) -> Any:
        return load_json(str(self.path), json_bytes(unpacked(self._file)))

    def records(self) -> Iterator[Any]:
        """Each line of JSON Lines, streamed, or each entry of a JSON list."""
        if self.start.startswith("["):
            yield from self.document()
            return
        with opened(self._file) as content, content.text(newline="\n") as stream:
            for number, line in enumerate(iter(lambda: stream.readline(_limits.JSON_BYTES), ""), 1):
                if line.strip():
                    yield load_json(str(self.path), line, number)

    @property
    def _file(self) -> File:
        return File.at(self.path, str(self.path))


@dataclass(frozen=True)
class LogFormat:
    name: str
    detect: Callable[[LogFile], bool]
    """Asked about every input file, so it looks at the ending before the start."""
    read: Callable[[Sequence[LogFile]], list[Run]]
    """Gets all of the format's files at once, since a run may span several."""
    marker: str | None = None
    """The name of a log that makes its folder a run, whose other files need not be logs."""


@contextmanager
def expecting(path: Path, what: str) -> Iterator[None]:
    """Readers take a log's shape for granted; this is where any other shape becomes an InputError."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check that it is whole and readable.") from error
    except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else "a field is damaged or of another type"
        raise InputError(f"{path} looks like {what}, but {cause}. Fetch or write it again.") from error
