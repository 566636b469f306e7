"""The Ladder (Blum and Hardt 2015), whose best loss moves only for a clear gain, and its record in the ledger.

The first entry holds the rules and the key. Each later one is a submission, with the leader's losses as its payload.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice._base._format import pluralize
from suffice._core._store import StoreKind, StoreWriter
from suffice.stats._arrays import Floats
from suffice.stats._means import Estimate, mean_estimate

LEDGER = StoreKind(noun="ledger", verb="holdout", tag=b"Sufh", format=1)
_STORED_NAMES = {
    "value": "value",
    "stderr": "error",
    "df": "freedom",
    "skewness": "lean",
    "trials": "trials",
    "upper_bound": "most",
    "is_root": "is_root",
}
"""The fields of an `Estimate`, and what format 1 calls them."""


@dataclass(frozen=True)
class Ruling:
    accepted: bool | None = None
    """None for the final score, or where nothing was submitted."""
    is_repeat: bool = False


def climb(losses: Floats, best: float | None, leader: Floats | None, step: float | None) -> float | None:
    """The loss to release, or None if the submission is no clear gain. Losses run from 0 to 1.

    Without a `step`, the gain must exceed the standard error of the difference from the leader's losses.
    """
    items, mean = len(losses), float(losses.mean())
    if best is not None and leader is not None:
        needed = step or float(np.std(losses - leader, ddof=1)) / math.sqrt(items)
        if not mean < best - needed - 1e-12:
            return None
    unit = step or 1 / items
    released = round(round(mean / unit) * unit, 12)
    return released if best is None or released < best else None


def record_submission(
    ledger: StoreWriter, losses: Floats, *, digest: str, name: str | None, is_final: bool, upper_bound: float | None
) -> Ruling:
    """`digest` is that of the predictions, and `upper_bound` that of an item's loss."""
    first, *entries = ledger.chain.entries
    for entry in entries:
        # So a submitter who was cut off before seeing the answer can ask again.
        if entry.body["predictions"] == digest and ("estimate" in entry.body) == is_final:
            return Ruling(None if is_final else entry.body["released"] is not None, is_repeat=True)
    if entries and "estimate" in entries[-1].body:
        raise InputError("The final split has been opened, which closed this holdout. Collect new items for a new one.")
    body = {"name": name or f"submission {len(entries) + 1}", "predictions": digest}
    if is_final:
        if not len(losses):
            raise InputError("This holdout has no final split: it was made with --final-share 0.")
        ledger.append(body | {"estimate": _as_stored(mean_estimate(losses, None, upper_bound=upper_bound))})
        return Ruling()
    if len(entries) >= (budget := first.body["budget"]):
        raise InputError(f"The budget of {pluralize(budget, 'submission')} is spent. Only --final is left.")
    leader = next((entry for entry in reversed(entries) if entry.body["released"] is not None), None)
    best, its_losses = (leader.body["released"], np.frombuffer(leader.payload, "<f8")) if leader else (None, None)
    released = climb(losses, best, its_losses, first.body["step"])
    ledger.append(body | {"released": released}, b"" if released is None else losses.astype("<f8").tobytes())
    return Ruling(released is not None)


def stored_estimate(stored: Mapping[str, Any]) -> Estimate:
    return Estimate(**{field: stored[name] for field, name in _STORED_NAMES.items() if name in stored})


def _as_stored(estimate: Estimate) -> dict[str, Any]:
    """What JSON cannot hold is left out, and comes back as the field's default."""
    values = {name: getattr(estimate, field) for field, name in _STORED_NAMES.items()}
    return {name: value for name, value in values.items() if value is not None and math.isfinite(value)}
