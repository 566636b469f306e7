"""The first page of a package."""

from collections.abc import Sequence

from suffice._base._format import UNKNOWN, join_names, number, percent, pluralize
from suffice._core._result import Result
from suffice.report._page import Bullets, Page, Paragraph, Section, Stat, Table, Tone
from suffice.study._package import Card, Package, Score

_STATUS: dict[str | None, tuple[str, Tone]] = {
    "pass": ("Suffices", "good"),
    "fail": ("Does not suffice", "bad"),
    "inconclusive": ("Cannot tell", "open"),
    None: ("No gate", "open"),
}
_KINDS = {
    "exact": "true of these rows only",
    "calibrated": "holds for new candidates, at a bounded error rate",
    "predicted": "rests on declared assumptions",
    "none": "no step produced one",
}


def card_page(package: Package, reports: Sequence[tuple[Result, Page]]) -> Page:
    sections = [
        _comparison(package.card),
        *_backing(package.card),
        *_requirements(package),
        *_opinions(package),
        *_provenance(package),
    ]
    status, tone = _STATUS[package.gate]
    title = package.title + (" (redacted)" if package.redacted else "")
    return Page(title, status, tone, _figures(package), sections, package.next_steps, True, reports)


def _figures(package: Package) -> list[Stat]:
    card = package.card
    evidence = card.evidence_map or ()
    results = [step.result for step in package.steps if step.result]
    goal = next((result.get("goal") for result in results if "completion_cost" in result), None)
    known = {
        "score": _score(card.score) if card.score else None,
        "evidence_map": Stat("Evidence map", pluralize(len(evidence), "column"), join_names(evidence, 3)),
        "action": Stat("Action", card.action or "", "what each candidate really needs"),
        "certified_fraction": Stat("Certified fraction", percent(card.certified_fraction), _settled(package)),
        "ambiguous_fraction": Stat(
            "Ambiguous fraction", percent(card.ambiguous_fraction), "the evidence leaves it open"
        ),
        "completion_cost": Stat(
            "Completion cost", number(card.completion_cost), f"in probes for each candidate, to certify {percent(goal)}"
        ),
    }
    absent = {"completion_cost": "none found"} if goal is not None else {}
    figures = [
        Stat(item.replace("_", " ").capitalize(), absent.get(item, UNKNOWN), card.needs[item])
        if item in card.needs or not figure
        else figure
        for item, figure in known.items()
    ]
    return [*figures, Stat("Certificate", card.certificate, _KINDS[card.certificate]), _fit(card)]


def _settled(package: Package) -> str:
    """What the certified fraction means. Luck is said here, as the warnings are below the first screen."""
    card = package.card
    source = next((backing.step for backing in card.backing if backing.certificate == card.certificate), None)
    result = next((step.result for step in package.steps if step.name == source), None) or {}
    if any(finding["code"] == "pure-by-chance" for finding in result.get("findings", ())):
        return "but luck alone would certify most of that"
    return "a guaranteed rule decides them" if card.certificate == "calibrated" else "the evidence settles the action"


def _fit(card: Card) -> Stat:
    differing, blank = (
        [compared.aspect for compared in card.comparison if compared.status == kind] for kind in ("mismatch", "blank")
    )
    notes = [f"in {join_names(differing)}"] if differing else []
    notes += [f"{join_names(blank)} left blank"] if blank else []
    fit = "differs" if differing else "not stated" if blank else "as stated"
    return Stat("Fit to deployment", fit, "; ".join(notes) or "task, distribution and scoring match")


def _score(score: Score) -> Stat:
    written = percent if score.metric == "accuracy" and not score.declared else number
    if score.declared:
        return Stat(
            "Score (declared)",
            number(score.value, 4),
            f"{score.metric}, from {score.source or 'the study'}; not checked",
        )
    interval = f", {written(score.low)} to {written(score.high)}" if score.low is not None else ""
    note = f"{score.metric} on {pluralize(score.rows or 0, 'row')}{interval}"
    return Stat("Score", written(score.value), "; ".join(filter(None, [note, score.source])))


def _comparison(card: Card) -> Section:
    rows = [
        [compared.aspect, compared.benchmark or "not stated", compared.deployment or "not stated", compared.status]
        for compared in card.comparison
    ]
    caption = "As the study states them. Only the words are compared."
    is_empty = not any(compared.benchmark or compared.deployment for compared in card.comparison)
    return Section(
        "Benchmark and deployment", [Table(["", "Benchmark", "Deployment", "Status"], rows, caption)], is_empty
    )


def _backing(card: Card) -> list[Section]:
    rows = [[backing.step, backing.certificate, percent(backing.fraction), backing.says] for backing in card.backing]
    return [Section("Certificates", [Table(["Step", "Kind", "Settles", "What it says"], rows)])] if rows else []


def _requirements(package: Package) -> list[Section]:
    rows = [
        [
            requirement.step,
            requirement.require,
            requirement.gate,
            requirement.owner or "not named",
            ", ".join(requirement.notify) or "not named",
        ]
        for requirement in package.requirements
    ]
    verdicts = [
        f"{step.name}: {step.result['verdict'] if step.result else f'{step.status}. {step.error}'}"
        for step in package.steps
    ]
    due = [Paragraph(f"This evidence is due for review on {package.review_date}.")] if package.review_date else []
    grid = (
        [Table(["Step", "Requirement", "Gate", "Owner", "To be told"], rows, terminal_rows=len(rows))] if rows else []
    )
    return [*([Section("Requirements", [*grid, *due])] if grid or due else []), Section("Steps", [Bullets(verdicts)])]


def _opinions(package: Package) -> list[Section]:
    notes = [f"{note.author}{f', {note.date}' if note.date else ''}: {note.text}" for note in package.notes]
    caveat = Paragraph("These notes are opinion. They are not evidence, and affect no figure and no gate.")
    return [Section("Opinions", [caveat, Bullets(notes)])] if notes else []


def _provenance(package: Package) -> list[Section]:
    provenance = package.provenance
    rows = [
        [record.path, number(record.rows), number(len(record.columns) if record.columns else None), record.sha256]
        for record in provenance.inputs
    ]
    software = ", ".join(f"{name} {version}" for name, version in provenance.versions.items())
    check = Paragraph(
        f"Seed {provenance.seed}; {software}. Check this package with: suffice verify FOLDER --expect DIGEST"
    )
    sections = [Section("Provenance", [Table(["Input", "Rows", "Columns", "SHA-256"], rows), check], detail=True)]
    return sections + ([Section("Digest", [Paragraph(package.digest)])] if package.digest else [])
