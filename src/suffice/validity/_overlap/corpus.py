"""A training corpus as a stream of pieces of text."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from suffice._base._errors import InputError, did_you_mean
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize, quoted
from suffice._base._progress import progress
from suffice.tables._bytes import Content, File, format_of, opened, unpacked
from suffice.tables._open import files_of, reading_errors

Pieces = Iterator[tuple[str, bool]]
"""Some text, and whether its document ends there."""
BLOCK = 1 << 20
_OPENS_LIKE_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_MARK = re.compile(r'["{}\[\]:,]')
# The first half of a surrogate pair waits until what follows it can be seen.
_PART = re.compile(
    r'(?:[^"\\]++|\\[^u]|\\u[dD][89abAB]\w\w(?:\\u[dD][c-fC-F]\w\w|(?=.{6})|(?="))|\\u(?![dD][89abAB])\w{4})*+',
    re.DOTALL,
)
_LONGEST_KEY = 1000


class Corpus:
    def __init__(self, given: Any, *, field: str, by_line: bool) -> None:
        self.field, self.by_line = field, by_line
        self.documents = self.characters = self.empty = self.garbled = self.passed_over = 0
        self.texts: Iterable[Any] = () if isinstance(given, tuple) else given
        self.files = list(dict.fromkeys(self._files(given))) if isinstance(given, tuple) else []

    def pieces(self) -> Pieces:
        has_text = False
        for text, ends in self._all():
            self.characters += len(text)
            has_text = has_text or bool(text and not text.isspace())
            if ends:
                self.documents += has_text
                self.empty += not has_text
                has_text = False
            yield text, ends

    def gaps(self) -> list[Finding]:
        """Parts of the corpus that may hide a match."""
        messages = {
            "corpus-tiny": not self.files
            and self.characters < 1000
            and "--corpus was read as a few words of text, not as paths. If it names files, check their spelling.",
            "corpus-empty-records": self.empty
            and f"No text was found in {pluralize(self.empty, 'document')} of the corpus. Check --field.",
            "corpus-encoding": self.garbled
            and f"Matches may hide in {pluralize(self.garbled, 'file')} with bytes that are not UTF-8. Convert them.",
            "corpus-files-skipped": self.passed_over
            and f"A folder was read as Parquet, without {pluralize(self.passed_over, 'other file')}. A glob reads all.",
        }
        return [Finding(code, message, "warning") for code, message in messages.items() if message]

    def _files(self, paths: Iterable[Any]) -> Iterator[Path]:
        for path in paths:
            if not os.fspath(path):
                raise InputError("The path of --corpus is empty. Give a file, a folder or a glob.")
            try:
                files = files_of(path)
            except InputError as error:
                raise InputError(f"--corpus: {error} In Python, give short documents as iter([...]).") from None
            if Path(path).is_dir():
                others = {file for file in Path(path).rglob("[!._]*") if file.is_file()} - set(files)
                self.passed_over += len(others) * (files[0].suffix.lower() in (".parquet", ".pq"))
            yield from files

    def _all(self) -> Pieces:
        for number, text in enumerate(self.texts, 1):
            if isinstance(text, os.PathLike):
                self.files += self._files([text])
            elif isinstance(text, str | None):
                yield text or "", True
            else:
                raise InputError(f"Document {number:,} of the corpus is of type {type(text).__name__}. Give strings.")
        for path in progress(self.files, "Reading the corpus"):
            with reading_errors(path.name), opened(File.at(path)) as content:
                if format_of(content.start) == "parquet":
                    yield from self._parquet(unpacked(File.at(path)))
                else:
                    yield from self._text(path, content)

    def _text(self, path: Path, content: Content) -> Pieces:
        opening = content.start[:512].decode(content.encoding, "ignore")
        endings = {content.ending, *(suffix.lower() for suffix in path.suffixes[-2:])}
        if "\0" in opening or (endings & {".csv", ".tsv"} and not self.by_line):
            raise InputError(
                f"{path.name} is not text, JSON Lines or Parquet. Unpack or convert it, or leave it out with a "
                "glob. --lines reads each line of a CSV file as a document."
            )
        is_json = endings & {".json", ".jsonl", ".ndjson"} or (
            ".txt" not in endings and _OPENS_LIKE_JSON.match(opening)
        )
        garbled = False
        with content.text("replace") as text:
            for piece in self._records(path.name, text, opening) if is_json else self._plain(text):
                garbled = garbled or "\ufffd" in piece[0]
                yield piece
        self.garbled += garbled

    def _plain(self, stream: TextIO) -> Pieces:
        is_open = False
        while text := stream.readline(BLOCK) if self.by_line else stream.read(BLOCK):
            if is_open or text != "\n":
                is_open = not (self.by_line and text.endswith("\n"))
                yield text, not is_open
        if is_open:
            yield "", True

    def _records(self, name: str, stream: TextIO, opening: str) -> Pieces:
        number, has_field, keys = 0, False, list[str]()
        try:
            if opening.lstrip().startswith("["):
                parts: Iterable[str | None] = Scanner("", lambda: stream.read(BLOCK)).pieces(self.field)
                yield from ((part or "", part is None) for part in parts)
                return
            while line := stream.readline(BLOCK):
                number += 1
                if len(line) == BLOCK and not line.endswith("\n"):
                    rest = _rest_of_line(stream)
                    parts, has_field = Scanner(line, rest.__next__).pieces(self.field), True
                    yield from ((part or "", part is None) for part in parts)
                elif not line.isspace():
                    record = json.loads(line, strict=False)
                    is_record = isinstance(record, dict)
                    if not has_field:
                        has_field, keys = not is_record or self.field in record, list(record) if is_record else []
                    yield " ".join(strings_in(record.get(self.field) if is_record else record)), True
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            where = f"{name}, line {number:,}," if number else name
            cause = "nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", error)
            raise InputError(f"{where} is not valid JSON: {cause}. Give one record a line.") from None
        if keys and not has_field:
            raise self._no_field(name, keys)

    def _parquet(self, file: File) -> Pieces:
        frame = pl.scan_parquet(file.path, glob=False)
        if self.field not in (names := frame.collect_schema().names()):
            raise self._no_field(file.name, names)
        for batch in frame.select(pl.nth(names.index(self.field))).collect_batches(chunk_size=1000):
            yield from ((" ".join(strings_in(cell)), True) for cell in batch.to_series().to_list())

    def _no_field(self, name: str, known: list[str]) -> InputError:
        hint = did_you_mean(self.field, known)
        return InputError(
            f"{name} has no field {quoted(self.field)}.{hint} Give --field, one of: {join_names(known, 12)}."
        )


def _rest_of_line(stream: TextIO) -> Iterator[str]:
    """Blocks up to the line's end, and then empty ones."""
    while block := stream.readline(BLOCK):
        yield block
        if block.endswith("\n"):
            break
    while True:
        yield ""


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings_in(part)


class Scanner:
    """Reads one record, or a list of them, in blocks. It checks strings and brackets, and skips numbers.

    ijson and json-stream hold a whole string at once and refuse lone surrogates, which scraped text has.
    """

    def __init__(self, start: str, more: Callable[[], str]) -> None:
        self.text, self.place, self.more = start, 0, more

    def pieces(self, field: str) -> Iterator[str | None]:
        """The strings under `field`, in parts, and None at the end of each record."""
        opened: list[str] = []
        key, is_key, records = None, False, 0
        while mark := self._next_mark():
            if mark in "{[":
                opened.append(mark)
                records += mark == "{"
                is_key = mark == "{"
                if len(opened) > 1000:
                    raise ValueError("nested too deeply")
            elif mark in "}]":
                if not opened or opened.pop() + mark not in ("{}", "[]"):
                    raise ValueError("unmatched bracket")
                records -= mark == "}"
                if mark == "}" and not records:
                    key = None
                    yield None
            elif mark != '"':
                is_key = mark == "," and opened[-1:] == ["{"]
            elif is_key:
                name = ""
                for part in self._string():
                    name = (name + part)[:_LONGEST_KEY]
                key = name if records == 1 else key
            else:
                yield from (part for part in self._string() if key == field or not records)
                yield " " if records else None
        if opened:
            raise ValueError("it ends too early")

    def _next_mark(self) -> str:
        while not (found := _MARK.search(self.text, self.place)):
            self.text, self.place = self.more(), 0
            if not self.text:
                return ""
        self.place = found.end()
        return found.group()

    def _string(self) -> Iterator[str]:
        while part := _PART.match(self.text, self.place):
            yield json.loads(f'"{part.group()}"', strict=False)
            self.place = part.end() + 1
            if self.text[part.end() : self.place] == '"':
                return
            rest = self.text[part.end() :]
            if len(rest) > 12 or not (more := self.more()):
                raise ValueError("a string is broken")
            self.text, self.place = rest + more, 0
