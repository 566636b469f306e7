"""A user's plain function as a perturbation."""

import inspect
from collections.abc import Callable
from typing import Any

from numpy.random import Generator

from suffice._base._errors import InputError
from suffice._base._format import quoted
from suffice.robustness._catalogue.base import Applied, Perturbation
from suffice.robustness._catalogue.columns import ROWS_CHANGED, rows_changed
from suffice.robustness._dataset import Dataset
from suffice.robustness._models import described
from suffice.robustness._sample import Sample

NO_SEVERITY = "1: the function, which takes no severity, is applied"
_ARGUMENTS = ("table", "severity", "rng")


def own_perturbation(function: Callable[..., Any], name: str, dataset: Dataset) -> Perturbation:
    count = _argument_count(function, name)

    def apply(sample: Sample, severity: float, rng: Generator) -> Applied:
        table = dataset.build(sample)
        try:
            returned = function(*(table, severity, rng)[:count])
        except (Exception, SystemExit) as error:
            raise InputError(f"The perturbation {quoted(name)} raised {described(error)}. Mend it.") from error
        try:
            after = dataset.read(table if returned is None else returned, sample)
        except (InputError, TypeError, ValueError) as error:
            reason = error if isinstance(error, InputError) else "Return the kind and shape that it was given."
            raise InputError(f"The perturbation {quoted(name)} returned no usable table. {reason}") from error
        return Applied(after, rows_changed(after, sample))

    meaning, severities = ("the function's own severity", (0.1, 0.3, 0.5)) if count > 1 else (NO_SEVERITY, (1.0,))
    return Perturbation(name, "own", meaning, severities, apply, lambda _: None, realised_meaning=ROWS_CHANGED)


def _argument_count(function: Callable[..., Any], name: str) -> int:
    """Those that it requires, and optional ones that are called `severity` and `rng`."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return 1
    positional = [own for own in signature.parameters.values() if own.kind <= own.POSITIONAL_OR_KEYWORD]
    pairs = enumerate(zip(positional, _ARGUMENTS, strict=False), 1)
    count = max((at for at, (own, usual) in pairs if own.default is own.empty or own.name == usual), default=1)
    try:
        signature.bind(*_ARGUMENTS[:count])
    except TypeError:
        raise InputError(
            f"The perturbation {quoted(name)} must take (table), (table, severity) or (table, severity, rng)."
        ) from None
    return count
