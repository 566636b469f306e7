"""The work of `verify` and `diff`."""

from collections import Counter
from pathlib import Path
from typing import Any

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, number, pluralize
from suffice.study._assemble import assemble
from suffice.study._check import Checked, check_folder
from suffice.study._code import check_allowed
from suffice.study._compare import changes_between
from suffice.study._package import STUDY, Package
from suffice.study._results import Change, DiffResult, VerifyResult
from suffice.study._steps import Runner
from suffice.study._study import load_study
from suffice.study._write_package import review_findings
from suffice.tables._open import files_of


def verify_package(given: Any, expect: str | None, recompute: bool, inputs: Any, tolerance: float) -> VerifyResult:
    checked = check_folder(given)
    package, problems = checked.package, checked.problems
    head = checked.ledger[-1]["hash"] if checked.ledger else None
    if expect is not None and package is not None:
        wanted = expect.strip().lower().removeprefix("sha256:")
        if wanted not in (package.digest, head):
            problems.append(Change("digest", "against --expect", wanted, package.digest))
    findings = review_findings(package) if package else []
    recomputed = recompute and package is not None and not problems
    if recomputed and package is not None:
        changes = _recomputed(checked, package, inputs, tolerance)
        problems += [change for change in changes if change.area != "versions"]
        if differing := [change.name for change in changes if change.area == "versions"]:
            findings.append(Finding("versions-differ", f"Recomputed with other versions of {join_names(differing)}."))
    if expect is None and not problems:
        message = (
            "Whoever can write to this folder could have rebuilt all of it. Use --expect with a digest kept elsewhere."
        )
        findings.append(Finding("no-expected-digest", message))
    if problems:
        named = join_names(
            [f"{own.name} ({own.after if own.area in ('file', 'ledger') else 'differs'})" for own in problems], 3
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


def _recomputed(checked: Checked, package: Package, inputs: Any, tolerance: float) -> list[Change]:
    study = load_study(checked.folder / STUDY, _inputs_folder(checked, package, inputs))
    provenance = package.provenance
    runner = Runner(study, {"seed": provenance.seed, "confidence": provenance.confidence})
    for step in study.steps:
        check_allowed(step)
    runner.run_all()
    return changes_between(package, assemble(runner, package.redacted)._package, tolerance)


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
        checked = check_folder(given)
        if checked.package is None:
            raise InputError(f"The package.json of {checked.folder} is missing or damaged. Restore it.")
        if checked.problems:
            message = f"The {side} package does not verify, so its records may not be true. Run `suffice verify` on it."
            findings.append(Finding("not-intact", message, "warning"))
        packages.append(checked.package)
    old, new = packages
    changes = changes_between(old, new, tolerance)
    if not changes:
        differing = [name for name in {**old.files, **new.files} if old.files.get(name) != new.files.get(name)]
        changes = [Change("file", name, old.files.get(name), new.files.get(name)) for name in differing]
    counts: dict[str, int] = dict(Counter(change.area for change in changes))
    if changes:
        gate = f"; the gate went from {old.gate or 'none'} to {new.gate or 'none'}" if old.gate != new.gate else ""
        verdict = (
            f"There {'is' if len(changes) == 1 else 'are'} {pluralize(len(changes), 'change')}, in "
            f"{join_names(list(counts))}{gate}."
        )
    else:
        verdict = "The two packages are identical."
    return DiffResult(
        verdict=verdict, identical=not changes, counts=counts, changes=tuple(changes), findings=tuple(findings)
    )
