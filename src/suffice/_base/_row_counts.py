"""The account of rows that were left out."""

from collections import Counter
from collections.abc import Mapping


class RowCounts(dict[str, int]):
    """Rows by the reason that they were dropped, summed over the stages that dropped them. Zeros are left out.

    >>> RowCounts({"blank": 2}, {"blank": 1, "no score": 0})
    {'blank': 3}
    """

    def __init__(self, *stages: Mapping[str, int]) -> None:
        super().__init__(sum(map(Counter, stages), Counter[str]()))
