"""`verify` and `diff`: checking a package's folder against its own records, a rerun or another package."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, number, pluralize
from suffice._base._version import __version__
from suffice._core._result import dump_json
from suffice._core._stored import check_format, validated
from suffice.study._assemble import assemble
from suffice.study._compare import changes_between, without_new_fields
from suffice.study._folder import entries_under
from suffice.study._ledger import LEDGER, BrokenLedger, entries_of
from suffice.study._package import FORMAT, MANIFEST, STUDY, Package, content_digest
from suffice.study._provenance import sha256_of
from suffice.study._results import Change, DiffResult, VerifyResult
from suffice.study._steps import Runner, check_allowed
from suffice.study._study import load_study
from suffice.study._write_package import review_findings
from suffice.tables._open import files_of, reading_errors

_MOST_BYTES = 256 * 2**20
_NOT_A_FILE = "not a file"
_LINE_ENDS = "only line ends changed"


@dataclass
class Checked:
    folder: Path
    package: Package | None = None
    ledger: list[dict[str, Any]] = field(default_factory=list)
    problems: list[Change] = field(default_factory=list)


def verify_package(given: Any, *, expect: str | None, recompute: bool, inputs: Any, tolerance: float) -> VerifyResult:
    checked = _check_folder(given)
    package, problems = checked.package, checked.problems
    head = checked.ledger[-1]["hash"] if checked.ledger else None
    if expect is not None and package is not None:
        wanted = expect.strip().lower().removeprefix("sha256:")
        if wanted not in (package.digest, head):
            problems.append(Change("digest", "against --expect", wanted, package.digest))
    findings = review_findings(package) if package else []
    recomputed = recompute and package is not None and not problems
    if recomputed and package is not None:
        rerun = _rerun(checked, package, inputs)
        changes, notes = _changes(package, rerun, tolerance)
        findings += notes
        if (release := package.provenance.versions.get("suffice")) != __version__:
            # A later release may settle what an earlier one left open, which refutes nothing that was recorded.
            changes = [change for change in changes if change.before not in (None, "inconclusive")]
            if any(change.area in ("figures", "verdicts") for change in changes):
                message = (
                    f"Suffice {release} wrote this package, and methods have changed. Recompute with that release."
                )
                findings.append(Finding("other-release", message, "warning"))
        problems += [change for change in changes if change.area != "versions"]
        if differing := [change.name for change in changes if change.area == "versions"]:
            findings.append(Finding("versions-differ", f"Recomputed with other versions of {join_names(differing)}."))
    if expect is None and not problems:
        message = (
            "Whoever can write to this folder could have rebuilt all of it. Use --expect with a digest kept elsewhere."
        )
        findings.append(Finding("no-expected-digest", message))
    if problems and all(problem.after == _LINE_ENDS for problem in problems):
        verdict = (
            f"The package does not verify, but only the line ends of {pluralize(len(problems), 'file')} changed, as "
            "Git may do on checkout; copy it again, or put '* -text' in a .gitattributes above it."
        )
    elif problems:
        named = join_names(
            [
                f"{problem.name} ({problem.after if problem.area in ('file', 'ledger') else 'differs'})"
                for problem in problems
            ],
            3,
        )
        verdict = f"The package does not verify: {named}."
    else:
        also = [", and it has the expected digest"] if expect else []
        also += (
            [f"; rerunning the study gives the same figures, within a relative {number(tolerance)}"]
            if recomputed
            else []
        )
        verdict = f"The package and its ledger are as they were written{''.join(also)}."
    return VerifyResult(
        verdict=verdict,
        gate="fail" if problems else "pass",
        intact=not problems,
        digest=package.digest if package else None,
        files=len(package.files) if package else 0,
        runs=len(checked.ledger),
        ledger_head=head,
        package_gate=package.gate if package else None,
        recomputed=recomputed,
        problems=tuple(problems),
        findings=tuple(findings),
    )


def _changes(before: Package, after: Package, tolerance: float) -> tuple[list[Change], list[Finding]]:
    before, after, new_fields = without_new_fields(before, after)
    findings = []
    if new_fields:
        message = f"Not compared: {pluralize(len(new_fields), 'field')} that the earlier release did not record."
        details = {"fields": new_fields}
        findings.append(Finding("fields-not-compared", message, details=details, examples=tuple(new_fields[:5])))
    return changes_between(before, after, tolerance), findings


def _rerun(checked: Checked, package: Package, inputs: Any) -> Package:
    study = load_study(checked.folder / STUDY, _inputs_folder(checked, package, inputs))
    provenance = package.provenance
    runner = Runner(study, {"seed": provenance.seed, "confidence": provenance.confidence}, provenance.accept)
    for step in study.steps:
        check_allowed(step)
    runner.run_all()
    return assemble(runner, package.redacted).package


def _inputs_folder(checked: Checked, package: Package, given: Any) -> Path:
    recorded = checked.ledger[-1].get("inputs")
    places = [(checked.folder / recorded).resolve()] if isinstance(recorded, str) else []
    for place in [Path(given)] if given is not None else [*places, checked.folder, Path()]:
        try:
            for record in package.provenance.inputs:
                files_of(place / record.path)
        except InputError:
            continue
        return place
    needed = join_names([record.path for record in package.provenance.inputs])
    raise InputError(
        f"Cannot recompute without {needed}. Give --inputs FOLDER, the folder that the study's paths start from."
    )


def diff_packages(before: Any, after: Any, tolerance: float) -> DiffResult:
    packages, findings = [], []
    for side, given in (("first", before), ("second", after)):
        checked = _check_folder(given)
        if checked.package is None:
            raise InputError(f"The package.json of {checked.folder} is missing or damaged. Restore it.")
        if checked.problems:
            message = f"The {side} package does not verify, so its records may not be true. Run `suffice verify` on it."
            findings.append(Finding("not-intact", message, "warning"))
        packages.append(checked.package)
    old, new = packages
    changes, notes = _changes(old, new, tolerance)
    findings += notes
    if not changes:
        differing = [name for name in {**old.files, **new.files} if old.files.get(name) != new.files.get(name)]
        changes = [Change("file", name, old.files.get(name), new.files.get(name)) for name in differing]
    counts = Counter[str](change.area for change in changes)
    if changes:
        gate = f"; the gate went from {old.gate or 'none'} to {new.gate or 'none'}" if old.gate != new.gate else ""
        verdict = (
            f"There {'is' if len(changes) == 1 else 'are'} {pluralize(len(changes), 'change')}, in "
            f"{join_names(list(counts))}{gate}."
        )
    else:
        verdict = "The two packages are identical."
    return DiffResult(
        verdict=verdict,
        identical=not changes,
        counts=dict(counts),
        changes=tuple(changes),
        findings=tuple(findings),
    )


def _check_folder(given: Any) -> Checked:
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
        for name in [name for name, content in contents.items() if b"\r\n" in content]:
            contents[name] = contents[name].replace(b"\r\n", b"\n")
            checked.problems.append(Change("file", name, "as written", _LINE_ENDS))
        checked.problems += [
            Change("file", name, "present", "missing") for name in (MANIFEST, LEDGER) if name not in regular
        ]
        if MANIFEST in contents:
            _check_manifest(checked, contents[MANIFEST])
        if checked.package is not None:
            found = {
                name: sha256_of(folder / name) if name in regular else _NOT_A_FILE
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
        # A package whose digest fits a known format is one of ours with its number changed.
        digests = [content_digest(values | {"format": known}) for known in range(1, FORMAT + 1)]
        is_newer = values["format"] > FORMAT and values["digest"] not in digests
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
            is_file = found[name] != _NOT_A_FILE
            is_same_text = is_file and listed[name] in _with_other_line_ends(checked.folder / name)
            checked.problems.append(Change("file", name, "as written", _LINE_ENDS if is_same_text else "changed"))


def _with_other_line_ends(path: Path) -> list[str]:
    """The hashes that the file would have with LF, and with CRLF."""
    unix = _start_of(path).replace(b"\r\n", b"\n")
    return [hashlib.sha256(text).hexdigest() for text in (unix, unix.replace(b"\n", b"\r\n"))]


def _check_ledger(checked: Checked, content: bytes) -> None:
    try:
        checked.ledger = entries_of(content)
    except BrokenLedger as error:
        checked.problems.append(Change("ledger", LEDGER, "an unbroken chain", str(error)))
        return
    last = checked.ledger[-1].get("digest")
    if checked.package is not None and last != checked.package.digest:
        checked.problems.append(Change("ledger", "the digest of its last run", last, checked.package.digest))
