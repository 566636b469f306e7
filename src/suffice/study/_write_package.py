"""Running a study and writing its package."""

import datetime
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from suffice._base._errors import InputError
from suffice._base._files import make_folder, replacing, write_text
from suffice._base._findings import Finding
from suffice._base._format import printable
from suffice.study._assemble import Draft, assemble
from suffice.study._folder import earlier_ledger, entries_under, locked, replacing_folder
from suffice.study._ledger import LEDGER, appended
from suffice.study._package import MANIFEST, STUDY, Package
from suffice.study._provenance import sha256_of
from suffice.study._results import RunResult
from suffice.study._steps import Runner, StepOutcome
from suffice.study._study import Study
from suffice.tables._write import write_table


def run_study(
    study: Study, output: Path | None, redact: bool, common: Mapping[str, Any], bundled: Sequence[str] = ()
) -> RunResult:
    """`bundled` names inputs to copy into the package."""
    study.inputs.check_outputs((f"--{name}", common[name]) for name in ("html", "markdown"))
    if output is not None:
        with locked(output) as folder:
            if (lost := study.inputs.within(folder)) is not None:
                raise InputError(f"-o would delete {lost}, which the study reads. Move it, or choose another folder.")
            for name in ("html", "markdown", "tables"):
                if common[name] is not None and Path(common[name]).resolve().is_relative_to(folder):
                    raise InputError(
                        f"--{name} points into the package, which would then not verify. Choose a path outside it."
                    )
            earlier_ledger(folder)  # Refuse a folder in use before the work, not after it.
    runner = Runner(study, {"seed": common["seed"], "confidence": common["confidence"]}, common["accept"] or ())
    runner.run_all()
    draft = assemble(runner, redact)
    if output is None:
        with tempfile.TemporaryDirectory() as scratch:
            package, _ = _fill(Path(scratch), runner, draft, common["raw"], bundled)
        notes = [Finding("not-written", "No package was written. Give -o FOLDER to keep one.")]
    else:
        with locked(output) as folder, replacing_folder(folder) as staging:
            package, notes = _fill(staging, runner, draft, common["raw"], bundled)
            ledger, _ = appended(
                earlier_ledger(folder),
                digest=package.digest,
                gate=package.gate,
                inputs=None if redact or bundled else _way_to(study.folder, folder),
            )
            with replacing(staging / LEDGER) as scratch_file:
                scratch_file.write_bytes(ledger)
        notes.append(Finding("written", f"The full report, with charts, is {output / 'report.html'}"))
    return draft.result(package, [*notes, *review_findings(package)])


def _way_to(inputs: Path, package: Path) -> str | None:
    try:
        return Path(os.path.relpath(inputs.resolve(), package)).as_posix()
    except ValueError:
        return None  # On another drive.


def review_findings(package: Package) -> list[Finding]:
    """This depends on today's date, so it is said to the reader and never stored."""
    if package.review_date is None or package.review_date >= datetime.date.today().isoformat():
        return []
    return [Finding("review-overdue", f"This evidence was due for review on {package.review_date}.", "warning")]


def _fill(
    folder: Path, runner: Runner, draft: Draft, raw: bool, bundled: Sequence[str]
) -> tuple[Package, list[Finding]]:
    study, package, result = runner.study, draft.package, draft.result()
    copies = {STUDY: study.content} | {name: (study.folder / name).read_bytes() for name in bundled}
    for name, content in copies.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)
    notices = [] if package.redacted else [notice for done in draft.finished for notice in _products(folder, done, raw)]
    write_text(folder / "report.html", result.to_html())
    write_text(folder / "summary.md", result.to_markdown())
    write_text(folder / "junit.xml", to_junit(package))
    runner.check_inputs_unchanged()
    package = package.sealed({name: sha256_of(folder / name) for name in entries_under(folder)})
    write_text(folder / MANIFEST, package.to_json())
    return package, notices


def _products(folder: Path, done: StepOutcome, raw: bool) -> list[Finding]:
    """A step's certificates and tables, and any outputs that it names."""
    result, name, options = done.result, done.step.name, done.step.options
    if result is None:
        return []
    raw = options.get("raw", raw)
    for document, text in result._documents().items():
        write_text(make_folder(folder / "certificates") / f"{name}{Path(document).suffix}", text)
    wanted = [key for key in ("html", "markdown", "tables") if key in options]
    wanted += ["output"] if "output" in options and done.step.verb.saves_result else []
    named = {key: make_folder(folder / "outputs") / options[key] for key in wanted}
    exported = result._export(raw=raw, **{key: named.get(key) for key in ("output", "html", "markdown", "tables")})
    notices = list(exported.findings[len(result.findings) :])
    # A table that the step already names as an output is not stored a second time.
    first_is_output = "output" in named and not result._documents()
    for table, rows in [] if "tables" in named else list(result._tables.items())[first_is_output:]:
        notices += write_table(rows.lazy(), make_folder(folder / "tables") / f"{name}.{table}.csv", raw=raw)
    return notices


def to_junit(package: Package) -> str:
    """Inconclusive counts as a failure: CI would show a skipped test as green."""
    suite = ElementTree.Element("testsuite", name=_xml_text(package.title))
    requirements = {requirement.step: requirement for requirement in package.requirements}
    steps = {step.name: step for step in package.steps}
    for name in {**steps, **requirements}:
        step, requirement = steps.get(name), requirements.get(name)
        label = f"{name}: {requirement.require}" if requirement else name
        case = ElementTree.SubElement(suite, "testcase", classname="suffice", name=_xml_text(label))
        if step and step.result is None:
            error = _xml_text(step.error or "")
            ElementTree.SubElement(case, "error", type=step.status, message=error).text = error
        elif requirement and requirement.gate != "pass":
            failure = ElementTree.SubElement(
                case, "failure", type=requirement.gate, message=_xml_text(requirement.reason)
            )
            people = f"Owner: {requirement.owner or 'none'}. Notify: {', '.join(requirement.notify) or 'none'}."
            failure.text = _xml_text(f"{requirement.reason} {people}")  # GitLab shows the text, not the message.
        if step and step.result:
            ElementTree.SubElement(case, "system-out").text = _xml_text(step.result["verdict"])
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def _xml_text(text: str) -> str:
    return printable(text).replace("\ufffe", "").replace("\uffff", "")
