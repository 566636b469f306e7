"""The three commands of `holdout`."""

import math
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import polars as pl

from suffice._base._errors import InputError
from suffice._base._files import PathLike
from suffice._base._findings import Finding
from suffice._base._format import join_names
from suffice._core._options import Names
from suffice._core._result import IntervalAt
from suffice._core._store import Chain, create_store, extend_store, read_store
from suffice.stats._means import Estimate
from suffice.stats._metrics import sign_findings
from suffice.tables._open import open_table, reading_errors
from suffice.tables._table import Table
from suffice.validity._holdout.key import AnswerKey, losses_of, make_key
from suffice.validity._holdout.ladder import LEDGER, Ruling, record_submission, stored_estimate
from suffice.validity._holdout.result import Final, HoldoutResult, Submission

_COMMANDS_OF_OPTIONS = {
    **dict.fromkeys(("truth", "metric", "budget", "step", "final_share"), ("init",)),
    **dict.fromkeys(("prediction", "submission", "final"), ("submit",)),
    "expect": ("submit", "status"),
}
_BUDGET, _FINAL_SHARE = 100, 0.2


@dataclass(frozen=True, kw_only=True)
class HoldoutOptions:
    command: Literal["init", "submit", "status"]
    id: Names | None
    truth: Names | None
    metric: str | None
    budget: int | None
    step: float | None
    final_share: float | None
    prediction: Names | None
    submission: str | None
    final: bool
    expect: str | None
    seed: int
    confidence: float

    def __post_init__(self) -> None:
        given = {name for name, value in vars(self).items() if value is not None and value is not False}
        if misplaced := [
            "--" + name.replace("_", "-")
            for name, commands in _COMMANDS_OF_OPTIONS.items()
            if name in given and self.command not in commands
        ]:
            raise InputError(
                f"`holdout {self.command}` does not take {join_names(misplaced)}. The rules are fixed by init."
            )


def run_holdout(ledger: PathLike, source: Any, options: HoldoutOptions) -> HoldoutResult:
    if not isinstance(ledger, str | os.PathLike):
        raise InputError(f"The ledger must be a path, not a {type(ledger).__name__}.")
    path, command = Path(ledger), options.command
    if command == "status":
        chain = read_store(path, LEDGER, expected_head=options.expect)
        if chain.fault:
            verdict = f"The ledger was tampered with: {chain.fault}."
            return HoldoutResult(verdict=verdict, intact=False, gate="fail", _source=path.name)
        return _result(path, chain, None, Ruling(), options)
    if source is None:
        raise InputError(f"`holdout {command}` needs a table of {'labels' if command == 'init' else 'predictions'}.")
    table = open_table(source, id=options.id)
    with reading_errors(table.name):
        chain, ruling = (_init(path, table, options), Ruling()) if command == "init" else _submit(path, table, options)
    return _result(path, chain, table, ruling, options)


def _init(path: Path, table: Table, options: HoldoutOptions) -> Chain:
    share = _FINAL_SHARE if options.final_share is None else options.final_share
    key = make_key(table, options.truth, options.metric or "accuracy", share, options.seed)
    with create_store(path, LEDGER) as ledger:
        ledger.append({"budget": options.budget or _BUDGET, "step": options.step}, key.to_bytes())
    return ledger.chain


def _submit(path: Path, table: Table, options: HoldoutOptions) -> tuple[Chain, Ruling]:
    with extend_store(path, LEDGER, expected_head=options.expect) as ledger:
        key = _key_of(path, ledger.chain)
        losses, digest = losses_of(key, table, options.prediction, options.final)
        ruling = record_submission(
            ledger,
            losses,
            digest=digest,
            name=options.submission,
            is_final=options.final,
            upper_bound=1.0 if key.scoring.is_share else None,
        )
    return ledger.chain, ruling


def _key_of(path: Path, chain: Chain) -> AnswerKey:
    try:
        return AnswerKey.from_bytes(chain.entries[0].payload)
    except (ValueError, TypeError):
        raise InputError(f"{path.name} does not begin with an answer key. Restore it from a copy.") from None


def _result(path: Path, chain: Chain, table: Table | None, ruling: Ruling, options: HoldoutOptions) -> HoldoutResult:
    key, (rules, *bodies) = _key_of(path, chain), [entry.body for entry in chain.entries]
    history: list[Submission] = []
    intervals: dict[tuple[str | int, ...], IntervalAt] = {}
    best, leader, final, sealed = math.nan, None, None, sum(key.sealed)
    for body in bodies:
        if "estimate" in body:
            loss = stored_estimate(body["estimate"])
            interval = intervals["final", "score"] = _score_interval(key, loss)
            final = Final(body["name"], key.score(loss.value), *interval(options.confidence), sealed)
            continue
        if accepted := body["released"] is not None:
            best, leader = body["released"], body["name"]
        history.append(Submission(body["name"], len(history) + 1, accepted, key.score(best)))
    repeated = Finding("repeated", "These predictions were submitted before. This is that answer, at no cost.")
    reused = "That figure comes from items that were used again and again. Gate on final.score."
    return HoldoutResult(
        intact=True,
        head=chain.head,
        metric=key.metric,
        step=rules["step"],
        items=len(key.ids) - sealed,
        sealed_items=sealed,
        budget=rules["budget"],
        submissions=len(history),
        remaining=0 if final else rules["budget"] - len(history),
        accepted=ruling.accepted,
        leader=leader,
        best_score=key.score(best) if history else None,
        best_loss=best * key.span if history else None,
        final=final,
        history=tuple(history),
        findings=(
            *([repeated] if ruling.is_repeat else []),
            *(table.findings if table else ()),
            *sign_findings(options.metric or ""),
        ),
        used=table.frame.select(pl.len()).collect().item() if table else 0,
        _source=path.name,
        _tables={"history": pl.DataFrame(list(map(asdict, history)))} if history else {},
        _intervals=intervals,
        _gate_blockers={(name,): reused for name in ("leader", "best_score", "best_loss", "history")},
    )


def _score_interval(key: AnswerKey, loss: Estimate) -> IntervalAt:
    def interval(confidence: float) -> tuple[float, float]:
        low, high = sorted(map(key.score, loss.interval(confidence)))
        return low, high

    return interval
