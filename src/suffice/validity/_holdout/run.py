"""The three commands of `holdout`."""

import math
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, number, percent, pluralize
from suffice.stats._means import Estimate, mean_estimate
from suffice.tables._open import open_table, reading_errors
from suffice.validity._holdout.key import Key, losses_of, make_key
from suffice.validity._holdout.ladder import climb
from suffice.validity._holdout.ledger import Ledger, create, opened
from suffice.validity._holdout.result import Final, HoldoutResult, Submission

_OPTIONS = {
    "init": ("table", "id", "truth", "metric", "budget", "step", "final_share"),
    "submit": ("table", "id", "prediction", "submission", "final", "expect"),
    "status": ("expect",),
}
_BUDGET, _FINAL_SHARE = 100, 0.2


def run_holdout(given: Mapping[str, Any]) -> HoldoutResult:
    command = given["command"]
    _check_options(given)
    path = Path(given["ledger"])
    table = open_table(given["table"], id=given["id"]) if command != "status" else None
    with reading_errors(table.name if table else path.name):
        if command == "init" and table:
            share = _FINAL_SHARE if given["final_share"] is None else given["final_share"]
            key = make_key(table, given["truth"], given["metric"] or "accuracy", share, given["seed"])
            create(path, {"budget": given["budget"] or _BUDGET, "step": given["step"]}, key.to_bytes())
        with opened(path, to_write=command == "submit") as ledger:
            if fault := _fault(ledger, given["expect"]):
                if command == "submit":
                    raise InputError(f"{path.name} was tampered with: {fault}. Restore it from a copy.")
                return HoldoutResult(
                    verdict=f"The ledger was tampered with: {fault}.", intact=False, gate="fail", _source=path.name
                )
            key, notes, judged = Key.from_bytes(ledger.entries[0].payload), list[Finding](), None
            if command == "submit" and table:
                losses, digest = losses_of(key, table, given["prediction"], given["final"])
                judged = _submit(ledger, key, losses, digest, given, notes)
            result = _state(ledger, key, given["confidence"])
    rows = table.frame.select(pl.len()).collect().item() if table else 0
    result = result._replace(
        accepted=judged, findings=(*notes, *(table.findings if table else ())), used=rows, _source=path.name
    )
    return result._replace(verdict=_verdict(result, command))


def _check_options(given: Mapping[str, Any]) -> None:
    command = given["command"]
    if not isinstance(given["ledger"], str | os.PathLike):
        raise InputError(f"The ledger must be a path, not a {type(given['ledger']).__name__}.")
    others = [name for names in _OPTIONS.values() for name in names if name not in (*_OPTIONS[command], "table", "id")]
    if misplaced := [
        "--" + name.replace("_", "-")
        for name in dict.fromkeys(others)
        if given[name] is not None and given[name] is not False
    ]:
        raise InputError(f"`holdout {command}` does not take {join_names(misplaced)}. The rules are fixed by init.")
    if command != "status" and given["table"] is None:
        raise InputError(f"`holdout {command}` needs a table of {'labels' if command == 'init' else 'predictions'}.")


def _fault(ledger: Ledger, expected: str | None) -> str | None:
    is_known = expected is None or any(entry.hash == expected.strip().lower() for entry in ledger.entries)
    return ledger.fault or (None if is_known else "it never had the expected head, so it was rebuilt or rolled back")


def _submit(
    ledger: Ledger, key: Key, losses: Any, digest: str, given: Mapping[str, Any], notes: list[Finding]
) -> bool | None:
    """Returns whether it was accepted, or None for the final score."""
    rules, entries, is_final = ledger.entries[0].body, ledger.entries[1:], given["final"]
    for entry in entries:
        # So a submitter who was cut off before seeing the answer can ask again.
        if entry.body["predictions"] == digest and ("estimate" in entry.body) == is_final:
            notes.append(
                Finding("repeated", "These predictions were submitted before. This is that answer, at no cost.")
            )
            return None if is_final else entry.body["released"] is not None
    if entries and "estimate" in entries[-1].body:
        raise InputError("The final split has been opened, which closed this holdout. Collect new items for a new one.")
    body = {"name": given["submission"] or f"submission {len(entries) + 1}", "predictions": digest}
    if is_final:
        if not len(losses):
            raise InputError("This holdout has no final split: it was made with --final-share 0.")
        estimate = asdict(mean_estimate(losses, None, most=None if key.metric == "mae" else 1.0))
        ledger.append(
            body | {"estimate": {name: own for name, own in estimate.items() if own is not None and math.isfinite(own)}}
        )
        return None
    if len(entries) >= rules["budget"]:
        raise InputError(f"The budget of {pluralize(rules['budget'], 'submission')} is spent. Only --final is left.")
    leader = next((entry for entry in reversed(entries) if entry.body["released"] is not None), None)
    best, its_losses = (leader.body["released"], np.frombuffer(leader.payload, "<f8")) if leader else (None, None)
    released = climb(losses, best, its_losses, rules["step"])
    ledger.append(body | {"released": released}, b"" if released is None else losses.astype("<f8").tobytes())
    return released is not None


def _state(ledger: Ledger, key: Key, confidence: float) -> HoldoutResult:
    def score(loss: float) -> float:
        return round(1 - loss if key.metric == "accuracy" else loss * key.span, 12)

    rules, history, final, intervals = ledger.entries[0].body, list[Submission](), None, {}
    best, leader, sealed = math.nan, None, sum(key.sealed)
    for body in (entry.body for entry in ledger.entries[1:]):
        if kept := body.get("estimate"):
            loss = Estimate(**kept)

            def interval(confidence: float, loss: Estimate = loss) -> tuple[float, float]:
                low, high = sorted(map(score, loss.interval(confidence)))
                return low, high

            final, intervals = (
                Final(body["name"], score(loss.value), *interval(confidence), sealed),
                {("final", "score"): interval},
            )
            continue
        best, leader = (best, leader) if body["released"] is None else (body["released"], body["name"])
        history.append(Submission(body["name"], len(history) + 1, body["released"] is not None, score(best)))
    reused = "That score comes from items that were used again and again. Gate on final.score."
    return HoldoutResult(
        verdict="",
        intact=True,
        head=ledger.entries[-1].hash,
        metric=key.metric,
        step=rules["step"],
        items=len(key.ids) - sealed,
        sealed_items=sealed,
        budget=rules["budget"],
        submissions=len(history),
        remaining=0 if final else rules["budget"] - len(history),
        leader=leader,
        best_score=score(best) if history else None,
        best_loss=best * key.span if history else None,
        final=final,
        history=tuple(history),
        _tables={"history": pl.DataFrame(list(map(asdict, history)))} if history else {},
        _intervals=intervals,  # type: ignore[arg-type]
        _gate_blockers={(name,): reused for name in ("best_score", "best_loss", "history")},
    )


def written(result: HoldoutResult, score: float | None) -> str:
    return percent(score) if result.metric == "accuracy" else number(score)


def _verdict(result: HoldoutResult, command: str) -> str:
    best, left = f"{result.metric} {written(result, result.best_score)}", pluralize(result.remaining or 0, "submission")
    if result.accepted is not None:
        outcome = f"Accepted: the new best is {best}" if result.accepted else f"No clear gain: the best stays at {best}"
        outcome = (
            f"That was accepted before; the best is {best}"
            if result.accepted and result.findings[:1] and result.findings[0].code == "repeated"
            else outcome
        )
        return f"{outcome}, with {left} left."
    if final := result.final:
        ends = f"{written(result, final.low)} to {written(result, final.high)}"
        return (
            f"On the sealed items, {final.name} has {result.metric} {written(result, final.score)} ({ends}); the "
            "holdout is closed."
        )
    if not result.history:
        return f"The holdout is ready: {result.items:,} open and {result.sealed_items:,} sealed items, and {left} left."
    return f"{result.leader} leads with {best}, after {pluralize(len(result.history), 'submission')}; the ledger is intact."
