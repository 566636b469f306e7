"""A model's answer for every row, also where it raises on some of them."""

import time
from collections import deque
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice.robustness._adapter import ModelAdapter, Predictions
from suffice.robustness._calls import MeteredCaller, Unanswered, described
from suffice.robustness._dataset import Dataset
from suffice.robustness._images import ImageFiles
from suffice.robustness._sample import Sample, Texts
from suffice.stats._arrays import Booleans, Integers

_MOST_CALLS = 4096
_HOPELESS = 32
_WITNESSES = 3
_REPEATED = 50
_PROBED = 2000
_MANY_CLASSES = 32
IMAGES_OF_A_BATCH = 16


@dataclass
class Usage:
    """What a model was asked for. Only `rows` is repeatable."""

    rows: int = 0
    seconds: float = 0.0
    assumed_failures: int = 0
    error: str | None = None
    unanswered: int = 0
    why_unanswered: str = ""

    def add(self, other: "Usage") -> None:
        self.rows += other.rows
        self.seconds += other.seconds
        self.assumed_failures += other.assumed_failures
        self.error = self.error or other.error
        self.unanswered += other.unanswered
        self.why_unanswered = other.why_unanswered or self.why_unanswered


@dataclass(frozen=True)
class Probe:
    """A model's plain output on some clean rows, or else its first error."""

    rows: Integers
    output: Any = None
    error: BaseException | None = None

    @classmethod
    def of(cls, adapter: ModelAdapter, dataset: Dataset) -> "Probe":
        clean, errors = dataset.clean, list[BaseException]()
        first = np.arange(min(len(clean), IMAGES_OF_A_BATCH if isinstance(clean.images, ImageFiles) else _PROBED))
        for rows in [first, *_spread(np.arange(len(clean)), _HOPELESS)[:, None]]:
            try:
                return cls(rows, adapter.plain_output(partial(dataset.build, clean.take(rows)), len(rows)))
            except InputError:
                raise
            except (Exception, SystemExit) as error:
                errors.append(error)
        return cls(first, error=errors[0])


@dataclass
class Predictor:
    """A model with its answers on the clean rows."""

    adapter: ModelAdapter
    dataset: Dataset
    clean: Predictions
    usage: Usage = field(default_factory=Usage)
    is_steady: bool = True
    """Whether a row gets the same answer whenever it is asked for, and among whichever other rows."""
    _refuses: dict[tuple[str, bool], bool] = field(default_factory=dict)

    @classmethod
    def start(
        cls, adapter: ModelAdapter, dataset: Dataset, probe: Probe | None = None, *, needs_scores: bool = True
    ) -> "Predictor":
        clean, probe = dataset.clean, probe or Probe.of(adapter, dataset)
        if probe.error is None:
            adapter = adapter.settled(partial(dataset.build, clean.take(probe.rows)), len(probe.rows), probe.output)
        if isinstance(clean.images, ImageFiles) and len(adapter.labels) > _MANY_CLASSES and adapter.output == "scores":
            # A thousand scores for each image would make memory grow with their number.
            adapter = replace(adapter, keeps_top_only=not needs_scores)
            if isinstance(adapter.caller, MeteredCaller):
                adapter.caller.remembers = False
        predictor = cls(adapter, dataset, adapter.nothing(len(clean)))
        predictor.clean = predictor.answer(clean)
        predictor.is_steady = predictor.is_metered or predictor._repeats_itself()
        return predictor

    @property
    def is_metered(self) -> bool:
        return isinstance(self.adapter.caller, MeteredCaller)

    @property
    def rows_sent(self) -> int:
        return self.adapter.caller.sent if isinstance(self.adapter.caller, MeteredCaller) else self.usage.rows

    def with_adapter(self, adapter: ModelAdapter) -> "Predictor":
        """The same model read in another way, with no clean answers. Its usage is shared."""
        return replace(self, adapter=adapter, clean=adapter.nothing(0))

    @property
    def name(self) -> str:
        return self.adapter.name

    def answer(self, sample: Sample, positions: Integers | None = None) -> Predictions:
        """`positions` says which clean rows these were, if they were, which makes failures quicker to find."""
        if positions is not None and not sample.inputs_changed:
            return self.clean.take(positions)
        if not isinstance(sample.images, ImageFiles):
            answers = self._answer_at_once(sample, positions)
        else:
            answers = self.adapter.nothing(len(sample))
            for start in range(0, len(sample), IMAGES_OF_A_BATCH):
                rows = slice(start, start + IMAGES_OF_A_BATCH)
                answers.put(rows, self._answer_at_once(sample.take(rows), None))
        if not answers.answered.all():
            self.usage.add(Usage(unanswered=int((~answers.answered).sum()), why_unanswered=self.adapter.caller.why))
        return answers

    def _answer_at_once(self, sample: Sample, positions: Integers | None) -> Predictions:
        self.usage.rows += len(sample)
        if (whole := self._tried(sample)) is not None:
            return whole
        answers, unknown = self.adapter.nothing(len(sample)), np.ones(len(sample), dtype=bool)
        if positions is not None:
            unknown = sample.differs_from(self.dataset.clean.take(positions))
            answers.put(~unknown, self.clean.take(positions[~unknown]))
            doomed = unknown & self._doomed(sample)
            self.usage.assumed_failures += int(doomed.sum())
            unknown &= ~doomed
        self._search(sample, np.flatnonzero(unknown), answers)
        return answers

    def _repeats_itself(self) -> bool:
        """The rows with the lowest answers make a batch that is unlike the whole."""
        answered = np.flatnonzero(~self.clean.failed)
        rows = answered[np.argsort(self.clean.values[answered], kind="stable")[: min(_REPEATED, len(answered) // 2)]]
        again = self._tried(self.dataset.clean.take(rows), True) if len(rows) else None
        if again is None or not again.answered.all():
            return True
        if again.scores is not None and self.clean.scores is not None:
            return bool(np.allclose(again.scores, self.clean.scores[rows], rtol=1e-3, atol=1e-3))
        slack = 0.0 if self.adapter.labels else 1e-3 * float(self.clean.values[answered].std())
        return bool(np.allclose(again.values, self.clean.values[rows], atol=slack))

    def _tried(self, sample: Sample, is_probe: bool = False) -> Predictions | None:
        building = 0.0

        def build() -> object:
            nonlocal building
            began = time.perf_counter()
            table = self.dataset.build(sample)
            building += time.perf_counter() - began
            return table

        start = time.perf_counter()
        try:
            return self.adapter.ask(build, len(sample), sample.references)
        except Unanswered:
            return replace(self.adapter.nothing(len(sample)), unanswered=np.ones(len(sample), dtype=bool))
        except InputError:  # From an image file or a scorer, and no failure of the model's.
            raise
        except (Exception, SystemExit) as error:
            self.usage.error = self.usage.error or (None if is_probe else described(error))
            return None
        finally:
            self.usage.seconds += time.perf_counter() - start - building

    def _doomed(self, sample: Sample) -> Booleans:
        """The rows with an empty or unseen value in a column where such a value alone makes the model raise."""
        doomed = np.zeros(len(sample), dtype=bool)
        if sample.native is not None:
            return doomed
        for name in sorted(sample.changed):
            cells, clean = sample.columns[name], self.dataset.clean.columns[name]
            unseen = (
                cells.codes >= len(clean.labels)
                if isinstance(cells, Texts) and isinstance(clean, Texts)
                else doomed & False
            )
            for is_empty, rows in ((True, sample.empty(name)), (False, unseen)):
                if rows.any() and self._always_refuses(name, is_empty):
                    doomed |= rows
        return doomed

    def _always_refuses(self, name: str, is_empty: bool) -> bool:
        if (name, is_empty) not in self._refuses:
            part = self.dataset.clean.take(_spread(np.flatnonzero(~self.clean.failed), _WITNESSES))
            cells = part.columns[name]
            if is_empty or not isinstance(cells, Texts):
                part = part.blanked({name: np.ones(len(part), dtype=bool)})
            else:
                part = part.with_columns(
                    {name: Texts(np.full(len(part), len(cells.labels)), (*cells.labels, "\u00bfunseen?"))}
                )
            self._refuses[name, is_empty] = all(self._tried(part.take([row]), True) is None for row in range(len(part)))
        return self._refuses[name, is_empty]

    def _search(self, sample: Sample, rows: Integers, answers: Predictions) -> None:
        """Halve the batches that raise. Rows that there is no budget to reach stay failed."""
        if not len(rows):
            return
        if len(rows) < len(sample) and (rest := self._tried(sample.take(rows))) is not None:
            answers.put(rows, rest)
            return
        singles = _spread(rows, _HOPELESS)
        if all(self._tried(sample.take([row])) is None for row in singles):
            self.usage.assumed_failures += len(rows) - len(singles)
            return
        waiting = deque(np.array_split(rows, min(2, len(rows))))
        for _ in range(_MOST_CALLS):
            if not waiting:
                return
            part = waiting.popleft()
            if (found := self._tried(sample.take(part))) is not None:
                answers.put(part, found)
            elif len(part) > 1:
                waiting += np.array_split(part, len(part) if len(part) <= 4 else 2)
        self.usage.assumed_failures += sum(map(len, waiting))


def _spread(rows: Integers, count: int) -> Integers:
    """Some of the rows, picked without regard to their order."""
    return np.random.default_rng(0).choice(rows, min(count, len(rows)), replace=False)
