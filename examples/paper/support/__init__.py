"""What the scripts share: the data, and the paper's figures printed beside ours.

A script defines `figures(data)`, which yields `Figure`s, and ends with `main(figures, __doc__)`.
Further parameters of `figures` have defaults, so that tests can ask for fewer repeats.
"""

from .comparison import Figure, main, mean_and_error
from .data import Data, DataUnavailable

__all__ = ["Data", "DataUnavailable", "Figure", "main", "mean_and_error"]
