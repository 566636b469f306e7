"""A model's answers kept on disk, so that an interrupted run need not ask again."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from suffice._base._files import replacing
from suffice.robustness._adapter import Predictions
from suffice.robustness._images import ImageFiles
from suffice.robustness._predict import Predictor, Usage
from suffice.robustness._sample import Sample, Texts
from suffice.stats._arrays import Integers

_FORMAT = 1
_SPOT_CHECKS = 32


@dataclass(frozen=True)
class Checkpoint:
    """Files are named after the inputs and the model's clean answers, and spot-checked against the model."""

    folder: Path

    def answer(self, predictor: Predictor, sample: Sample, positions: Integers) -> Predictions:
        # The name would miss what a user's own perturbation did to dates, types and the like.
        if not sample.inputs_changed or sample.native is not None:
            return predictor.answer(sample, positions)
        path = self.folder / f"{_key(predictor, sample, positions)}.parquet"
        found = _read(path, len(sample))
        if found is None or not _still_holds(found[0], predictor, sample, positions):
            asked = replace(predictor, usage=Usage())
            found = asked.answer(sample, positions), asked.usage
            if found[0].answered.all():
                _write(path, *found)
        predictor.usage.add(found[1])
        return found[0]


def _key(predictor: Predictor, sample: Sample, positions: Integers) -> str:
    digest = hashlib.sha256(repr((predictor.name, predictor.adapter.threshold, predictor.adapter.output)).encode())
    is_files = isinstance(sample.images, ImageFiles)
    arrays = [predictor.clean.values, predictor.clean.scores, positions, None if is_files else sample.images]
    if is_files:
        digest.update(repr(sample.images.identities()).encode())
    if sample.references is not None:
        digest.update(repr(sample.references.tolist()).encode())
    for name, cells in sample.columns.items():
        digest.update(repr((name, cells.labels if isinstance(cells, Texts) else ())).encode())
        arrays.append(cells.codes if isinstance(cells, Texts) else cells)
    for values in arrays:
        digest.update(b"" if values is None else values.tobytes())
    return digest.hexdigest()[:32]


def _write(path: Path, answers: Predictions, usage: Usage) -> None:
    columns = {"value": answers.values} | ({} if answers.scores is None else {"scores": answers.scores})
    notes = {"suffice": json.dumps({"format": _FORMAT, "usage": asdict(usage)})}
    with replacing(path) as scratch:
        pl.DataFrame(columns).write_parquet(scratch, metadata=notes)


def _read(path: Path, rows: int) -> tuple[Predictions, Usage] | None:
    """Whatever is missing, damaged or of another format is simply done again."""
    try:
        notes, table = json.loads(pl.read_parquet_metadata(path)["suffice"]), pl.read_parquet(path, glob=False)
        scores = table["scores"].to_numpy(writable=True) if "scores" in table.columns else None
        found = Predictions(table["value"].to_numpy(writable=True), scores), Usage(**notes["usage"])
        return found if notes["format"] == _FORMAT and table.height == rows else None
    except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None


def _still_holds(kept: Predictions, predictor: Predictor, sample: Sample, positions: Integers) -> bool:
    """Two versions of a model can agree on every clean row, and differ on just such rows as these."""
    rng, changed = np.random.default_rng(0), sample.differs_from(predictor.dataset.clean.take(positions))
    rows = np.concatenate(
        [
            rng.permutation(np.flatnonzero(group))[:_SPOT_CHECKS]
            for group in (changed & kept.failed, changed & ~kept.failed)
        ]
    )
    if not len(rows):
        return True
    now = replace(predictor, usage=Usage()).answer(sample.take(rows), positions[rows])
    pairs: list[Any] = [(now.values, kept.values)] + ([] if kept.scores is None else [(now.scores, kept.scores)])
    return all(np.allclose(new, old[rows], rtol=1e-6, equal_nan=True) for new, old in pairs)
