"""A user's own function as a perturbation."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from suffice._base._errors import InputError
from suffice._base._format import quoted
from suffice.robustness._calls import described
from suffice.robustness._catalogue.base import ROWS_CHANGED, Applied, Perturbation, rows_changed
from suffice.robustness._dataset import Dataset
from suffice.robustness._images import ImageFiles, PendingPerturbation
from suffice.robustness._sample import Sample

NO_SEVERITY = "1: the function, which takes no severity, is applied"
_ARGUMENTS = ("table", "severity", "rng")


@dataclass(frozen=True)
class _Function:
    function: Callable[..., Any]
    name: str
    dataset: Dataset
    count: int
    """How many of the table, the severity and the generator it takes."""
    target_at: int | None
    """Where among its arguments it takes the target, if it does."""

    def apply(self, sample: Sample, severity: float, rng: Generator) -> Applied:
        if isinstance(sample.images, ImageFiles):
            after = self._on_files(sample, severity, int(rng.integers(2**63)))
            return Applied(after, rows_changed(after, sample))
        table, targets = self._call(self.dataset.build(sample), self._targets(sample), severity, rng)
        try:
            after = self._retargeted(self.dataset.read(table, sample), targets)
        except (InputError, TypeError, ValueError) as error:
            reason = error if isinstance(error, InputError) else "Return the kind and shape that it was given."
            raise InputError(f"The perturbation {quoted(self.name)} returned no usable table. {reason}") from error
        return Applied(after, rows_changed(after, sample))

    def _targets(self, sample: Sample) -> list[Any]:
        return [] if self.target_at is None else self.dataset.targets_of(sample)

    def _retargeted(self, sample: Sample, targets: Any) -> Sample:
        return sample if self.target_at is None else self.dataset.with_targets(sample, list(targets))

    def _call(self, table: Any, targets: list[Any], severity: float, rng: Generator) -> tuple[Any, Any]:
        arguments, name = [table, severity, rng][: self.count], quoted(self.name)
        if self.target_at is not None:
            arguments.insert(self.target_at, targets)
        try:
            returned = self.function(*arguments)
        except (Exception, SystemExit) as error:
            raise InputError(f"The perturbation {name} raised {described(error)}. Fix it.") from error
        if self.target_at is None or returned is None:
            return table if returned is None else returned, targets
        if not isinstance(returned, tuple) or len(returned) != 2:
            raise InputError(f"The perturbation {name} takes the target, so it must return (table, target).")
        return returned[0], returned[1]

    def _on_files(self, sample: Sample, severity: float, seed: int) -> Sample:
        """It gets one image at a time, in a list."""
        from PIL import Image

        files, before = sample.images, dict(zip(sample.images.rows.tolist(), self._targets(sample), strict=False))

        def changed(pixels: Any, row: int, rng: Generator) -> tuple[Any, Any]:
            images, targets = self._call([Image.fromarray(pixels)], [before.get(row)], severity, rng)
            if not isinstance(images, list) or len(images) != 1 or not isinstance(images[0], Image.Image):
                raise InputError(f"The perturbation {quoted(self.name)} must return a list of Pillow images.")
            return np.asarray(images[0].convert(files.mode)), targets[0]

        step = PendingPerturbation(f"{self.name}={severity}", lambda *arguments: changed(*arguments)[0], seed)
        rows = zip(before, files, strict=False)
        targets = (changed(pixels, row, np.random.default_rng([seed, row]))[1] for row, pixels in rows)
        return self._retargeted(replace(sample, images=files.then(step), images_changed=True), targets)


def user_perturbation(function: Callable[..., Any], name: str, dataset: Dataset) -> Perturbation:
    count, target_at = _arguments(function, name)
    if target_at is not None and not dataset.clean.has_target:
        raise InputError(f"The perturbation {quoted(name)} takes the target. Give --target.")
    meaning, severities = ("the function's own severity", (0.1, 0.3, 0.5)) if count > 1 else (NO_SEVERITY, (1.0,))
    apply = _Function(function, name, dataset, count, target_at).apply
    return Perturbation(name, "own", meaning, severities, apply, lambda _: None, realised_meaning=ROWS_CHANGED)


def _arguments(function: Callable[..., Any], name: str) -> tuple[int, int | None]:
    """It gets those that it requires, and optional ones that are called `severity` and `rng`."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return 1, None
    positional = [
        parameter for parameter in signature.parameters.values() if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
    ]
    required = [parameter.name for parameter in positional if parameter.default is parameter.empty]
    target_at = required.index("target", 1) if "target" in required[1:] else None
    others = [parameter for place, parameter in enumerate(positional) if place != target_at]
    pairs = enumerate(zip(others, _ARGUMENTS, strict=False), 1)
    count = max((at for at, (parameter, usual) in pairs if parameter.name in (usual, *required)), default=1)
    try:
        signature.bind(*range(count + (target_at is not None)))
    except TypeError:
        raise InputError(
            f"The perturbation {quoted(name)} must take (table), (table, severity) or (table, severity, rng), and "
            "may take `target` among them."
        ) from None
    return count, target_at
