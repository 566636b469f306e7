"""The card: the six items, drawn from whichever results have them."""

from collections.abc import Sequence
from typing import Any, Literal

from suffice._base._errors import InputError
from suffice._base._format import percent
from suffice._base._source import Reading, Source
from suffice._core._verb import VERBS
from suffice.study._package import Backing, Card, Comparison, Score
from suffice.study._score import score_of
from suffice.study._steps import Runner, StepOutcome
from suffice.study._study import Claim, Setting
from suffice.tables._open import open_table, reading_errors

_ASPECTS: tuple[Literal["task", "distribution", "scoring"], ...] = ("task", "distribution", "scoring")
_NEEDS_CERTIFIED = "Needs an audit of one evidence map, a certify step or a bound step that finishes."


def build_card(runner: Runner, auc_interval: bool) -> tuple[Card, StepOutcome | None]:
    """The card, and the step that its certified fraction comes from."""
    claim, done = runner.study.claim, [step for step in runner.finished if step.result is not None]
    backed = [(step, backing) for step in done if (backing := _backing(step))]
    # A rule with no guarantee certifies nothing; an audit's exact figure comes before a rule's estimate.
    certifying = sorted(
        (pair for pair in backed if pair[1].certificate != "none"), key=lambda pair: pair[1].certificate == "calibrated"
    )
    source, lead = certifying[0] if certifying else (None, None)
    settings = next(
        (
            step.result.settings
            for step in [source, *done]
            if step and step.result and "evidence" in step.result.settings
        ),
        {},
    )
    score, score_needs = _score(runner, settings)
    if not auc_interval and score and is_auc(score):
        score = score.model_copy(update={"low": None, "high": None})
    completion = next((step.result for step in done if hasattr(step.result, "completion_cost")), None)
    items: dict[str, Any] = {
        "score": score,
        "evidence_map": settings.get("evidence"),
        "action": settings.get("action"),
        "certified_fraction": lead.fraction if lead else None,
        "ambiguous_fraction": 1 - lead.fraction if lead else None,
        "completion_cost": getattr(completion, "completion_cost", None),
    }
    if source and lead and lead.certificate != "calibrated":
        items["ambiguous_fraction"] = getattr(source.result, "ambiguous_fraction", items["ambiguous_fraction"])
    needs = {
        "score": score_needs,
        "evidence_map": "Needs evidence: the columns that the benchmark measured.",
        "action": "Needs action: what each candidate really needs.",
        "certified_fraction": _NEEDS_CERTIFIED,
        "ambiguous_fraction": _NEEDS_CERTIFIED,
        "completion_cost": _completion_needs(completion),
    }
    card = Card(
        **items,
        needs={item: needs[item] for item, value in items.items() if value is None},
        certificate=lead.certificate if lead else "none",
        backing=tuple(backing for _, backing in backed),
        comparison=_comparison(claim),
    )
    return card, source


def _backing(done: StepOutcome) -> Backing | None:
    result, name = done.result, done.step.name
    kind = getattr(result, "certificate", None)
    if kind in ("exact", "predicted") and (fraction := getattr(result, "certified_fraction", None)) is not None:
        says = {
            "exact": "True of these rows only; it promises nothing about new candidates.",
            "predicted": "True only if the declared assumptions are.",
        }
        doubt = result._gate_blockers.get(()) if result else None
        if not doubt and result and any(finding.code == "pure-by-chance" for finding in result.findings):
            doubt = "Most of it would be certified by chance alone."
        return Backing(step=name, certificate=kind, fraction=fraction, says=" ".join(filter(None, [says[kind], doubt])))
    if kind == "calibrated" and (fraction := getattr(result, "decided_fraction", None)) is not None:
        if getattr(result, "status", None) == "unguaranteed":
            return Backing(step=name, certificate="none", fraction=fraction, says="This rule carries no guarantee.")
        promise = (
            getattr(result, "guarantee", None) or "No rule could be guaranteed, so every candidate must be measured."
        )
        return Backing(step=name, certificate="calibrated", fraction=fraction, says=promise)
    return None


def _completion_needs(result: Any) -> str:
    if result is None:
        return "Needs probes: the further measurements on offer, with their prices, and a complete step."
    return f"Needs other probes or more labels to reach {percent(result.goal)} certified."


def _score(runner: Runner, settings: Any) -> tuple[Score | None, str]:
    claim = runner.study.claim
    evidence = list(settings.get("evidence") or ())
    prediction = claim.prediction or (evidence[0] if len(evidence) == 1 else None)
    needs = "Needs prediction and truth columns, or a declared_score."
    if prediction and "truth" in claim.options and "table" in claim.options:
        options = {
            name: option.check({**runner.defaults, **claim.options}.get(name))
            for name, option in VERBS["audit"].options.items()
            if not option.required
        }
        written = claim.options["table"]
        try:
            paths = [
                runner.recorded(path, Reading.among(options))
                for path in (written if isinstance(written, list) else [written])
            ]
            table = open_table(Source(paths, Reading.among(options)), id=options["id"])
            with reading_errors(table.name):
                score = score_of(table, prediction, table.one(options["truth"], "truth"), options["confidence"])
            # The interval takes rows to be independent, which clusters are not.
            return score.model_copy(update={"low": None, "high": None}) if "cluster" in claim.options else score, ""
        except InputError as error:
            raise InputError(f"The claim's score cannot be computed: {str(error).rstrip('.')}.") from None
    if declared := claim.declared_score:
        return Score(metric=declared.metric, value=declared.value, declared=True, source=declared.source), ""
    return None, needs


def _comparison(claim: Claim) -> tuple[Comparison, ...]:
    def compared(aspect: Literal["task", "distribution", "scoring"], sides: Sequence[Setting]) -> Comparison:
        texts = [" ".join((getattr(side, aspect) or "").split()) or None for side in sides]
        folded = {(text or "").casefold().rstrip(".") for text in texts}
        status: Any = "blank" if None in texts else "same" if len(folded) == 1 else "mismatch"
        return Comparison(aspect=aspect, benchmark=texts[0], deployment=texts[1], status=status)

    return tuple(compared(aspect, (claim.benchmark or Setting(), claim.deployment or Setting())) for aspect in _ASPECTS)


def is_auc(score: Score) -> bool:
    return not score.declared and score.metric.startswith("AUC")
