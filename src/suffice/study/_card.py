"""The card: its score, and the other five items, drawn from whichever results have them."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._format import percent
from suffice._base._source import Reading, Source
from suffice._core._verb import VERBS
from suffice.stats._arrays import Floats, finite_or_none
from suffice.stats._binomial import clopper_pearson
from suffice.stats._intervals import t_interval
from suffice.stats._metrics import ACCURACY, AUC, MAE, Target
from suffice.study._package import Backing, Card, Comparison, Score
from suffice.study._steps import Runner, StepOutcome
from suffice.study._study import Claim, Setting
from suffice.tables._columns import has_many_values, typed_columns
from suffice.tables._labels import dense_codes
from suffice.tables._open import open_table, reading_errors
from suffice.tables._table import Table

_ASPECTS: tuple[Literal["task", "distribution", "scoring"], ...] = ("task", "distribution", "scoring")
_NEEDS_CERTIFIED = "Needs an audit of one evidence map, a certify step or a bound step that finishes."
_FEWEST_FOR_T = 30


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
                score = _score_of(table, prediction, table.one(options["truth"], "truth"), options["confidence"])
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


def _score_of(table: Table, prediction: str, truth: str, confidence: float) -> Score:
    """Accuracy for classes, AUC for scores of two classes, and MAE for measurements."""
    names = [table.resolve(prediction, "prediction"), truth]
    predicted, actual = columns = typed_columns(table, names)
    if predicted.kind == "text" and actual.kind == "number":
        typed_columns(table, names, numbers=names)
    rows = table.frame.select(p=predicted.values, t=actual.values).drop_nulls("t").collect()
    are_classes = [
        column.kind == "text" or not (has_many_values(table, column) or (rows[key] != rows[key].round()).any())
        for column, key in zip(columns, "pt", strict=True)
    ]
    scored = rows.drop_nulls("p")
    if scored.is_empty():
        raise InputError(f"no row has both {names[0]} and {truth}")
    if all(are_classes) and predicted.kind == actual.kind:
        right = int((rows["p"] == rows["t"]).sum())  # A missing prediction is not a right one.
        low, high = clopper_pearson(right, rows.height, confidence)
        return Score(metric=ACCURACY.name, value=right / rows.height, low=low, high=high, rows=rows.height)
    lacking = (
        f"leaves out {rows.height - scored.height:,} rows with no prediction" if scored.height < rows.height else None
    )
    if are_classes[1] and len(labels := scored["t"].unique().sort()) == 2:
        target = Target(dense_codes(scored["t"]).astype(float), tuple(labels))
        estimate = AUC.estimate(target, dense_codes(scored["p"]).astype(float))
        name, value, ends = f"AUC for {actual.label(labels[1])}", estimate.value, estimate.interval(confidence)
    elif actual.kind == "text":
        raise InputError(f"{names[0]} holds numbers, but {truth} holds more than two words")
    else:
        pairs = scored.cast(pl.Float64).to_numpy()
        if not np.isfinite(pairs).all():
            raise InputError(f"{names[0]} or {truth} holds an infinite value")
        # Sorted, so that the sum does not depend on the order of the rows.
        errors = np.sort(MAE.item_values(Target(pairs[:, 1]), pairs[:, :1])[:, 0])
        name, value, ends = "MAE", float(errors.mean()), _mean_error_interval(errors, confidence)
    return Score(
        metric=name,
        value=value,
        low=finite_or_none(ends[0]),
        high=finite_or_none(ends[1]),
        rows=scored.height,
        source=lacking,
    )


def _mean_error_interval(errors: Floats, confidence: float) -> tuple[float, float]:
    if len(errors) < _FEWEST_FOR_T or not errors.std():
        return math.nan, math.nan
    stderr = float(errors.std(ddof=1)) / math.sqrt(len(errors))
    low, high = t_interval(float(errors.mean()), stderr, len(errors) - 1, confidence)
    return max(0.0, low), high
