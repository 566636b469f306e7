"""Columns of sentences: telling them from categories, and describing them in numbers."""

import numpy as np

from suffice.robustness._sample import Cells, Sample, Texts
from suffice.stats._arrays import Floats
from suffice.tables._columns import MOST_DISCRETE_VALUES

_VALUES_SEEN = 1000


def holds_sentences(cells: Cells, *, is_only_input: bool) -> bool:
    if not isinstance(cells, Texts) or not cells.labels or not all(isinstance(text, str) for text in cells.labels):
        return False
    words = float(np.mean([len(text.split()) for text in cells.labels[:_VALUES_SEEN]]))
    if is_only_input:
        return words >= 2
    return words >= 3 and len(cells.labels) > min(MOST_DISCRETE_VALUES, len(cells.codes) / 2)


def strings(sample: Sample, name: str) -> list[str | None]:
    cells = sample.columns[name]
    assert isinstance(cells, Texts)
    return [None if code < 0 else str(cells.labels[code]) for code in cells.codes.tolist()]


def described_columns(sample: Sample) -> dict[str, Cells]:
    """The columns, with measurements in place of sentences, of which nearly every one is new."""
    columns, running_text = dict[str, Cells](), sample.running_text
    for name, cells in sample.columns.items():
        if name in running_text:
            columns |= {f"{what} in {name}": values for what, values in _measurements(strings(sample, name)).items()}
        else:
            columns[name] = cells
    return columns


def _measurements(texts: list[str | None]) -> dict[str, Floats]:
    def counts(text: str) -> list[float]:
        length = len(text) or 1
        foreign = len(text) - len(text.encode("ascii", "ignore"))
        kinds = sum(map(str.isupper, text)), sum(map(str.isalpha, text)), foreign
        return [len(text.split()), *(count / length for count in kinds)]

    names = ("words", "share of capitals", "share of letters", "share of non-ASCII characters")
    values = np.array([[np.nan] * len(names) if text is None else counts(text) for text in texts])
    return dict(zip(names, values.reshape(-1, len(names)).T, strict=True))
