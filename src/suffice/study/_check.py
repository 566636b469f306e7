"""Checking a package's folder against its own records."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from suffice._base._errors import InputError
from suffice._core._result import dump_json
from suffice._core._stored import check_format, validated
from suffice.study._folder import entries_under
from suffice.study._ledger import LEDGER, BrokenLedger, entries_of
from suffice.study._package import FORMAT, MANIFEST, Package, content_digest
from suffice.study._provenance import sha256_of
from suffice.study._results import Change
from suffice.tables._open import reading_errors

_MOST_BYTES = 256 * 2**20


@dataclass
class Checked:
    folder: Path
    package: Package | None = None
    ledger: list[dict[str, Any]] = field(default_factory=list)
    problems: list[Change] = field(default_factory=list)


def check_folder(given: Any) -> Checked:
    """Only what is found in the folder is opened, never a name that the package gives."""
    try:
        folder = Path(given)
    except TypeError:
        raise InputError(f"A package is a folder, not a {type(given).__name__}. Give the path that -o named.") from None
    folder = folder.parent if folder.name == MANIFEST and not folder.is_dir() else folder
    present = entries_under(folder)
    if MANIFEST not in present and LEDGER not in present:
        raise InputError(f"{folder} is not a package: it has no {MANIFEST}. Give a folder that `suffice run` wrote.")
    regular = {name for name in present if (folder / name).is_file() and not (folder / name).is_symlink()}
    checked = Checked(folder)
    with reading_errors(str(folder)):
        contents = {name: _start_of(folder / name) for name in (MANIFEST, LEDGER) if name in regular}
        checked.problems += [
            Change("file", name, "present", "missing") for name in (MANIFEST, LEDGER) if name not in regular
        ]
        if MANIFEST in contents:
            _check_manifest(checked, contents[MANIFEST])
        if checked.package is not None:
            found = {
                name: sha256_of(folder / name) if name in regular else "not a file"
                for name in present
                if name not in (MANIFEST, LEDGER)
            }
            _check_files(checked, checked.package.files, found)
    if LEDGER in contents:
        _check_ledger(checked, contents[LEDGER])
    return checked


def _start_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_MOST_BYTES)


def _check_manifest(checked: Checked, content: bytes) -> None:
    try:
        values = json.loads(content)
        is_as_written = dump_json(values).encode() == content and values["digest"] == content_digest(values)
        is_newer = values["format"] > FORMAT
    except (ValueError, RecursionError, TypeError, KeyError):
        checked.problems.append(Change("file", MANIFEST, "whole", "damaged"))
        return
    if is_newer or is_as_written:
        check_format(MANIFEST, values, "package", FORMAT)
    try:
        checked.package = validated(Package, MANIFEST, values)
    except InputError:
        is_as_written = False
    if not is_as_written:
        checked.problems.append(Change("file", MANIFEST, "as written", "changed"))


def _check_files(checked: Checked, listed: dict[str, str], found: dict[str, str]) -> None:
    for name in sorted({*listed, *found}):
        if name not in found:
            checked.problems.append(Change("file", name, "present", "missing"))
        elif name not in listed:
            checked.problems.append(Change("file", name, "absent", "added"))
        elif listed[name] != found[name]:
            checked.problems.append(Change("file", name, "as written", "changed"))


def _check_ledger(checked: Checked, content: bytes) -> None:
    try:
        checked.ledger = entries_of(content)
    except BrokenLedger as error:
        checked.problems.append(Change("ledger", LEDGER, "an unbroken chain", str(error)))
        return
    last = checked.ledger[-1].get("digest")
    if checked.package is not None and last != checked.package.digest:
        checked.problems.append(Change("ledger", "the digest of its last run", last, checked.package.digest))
