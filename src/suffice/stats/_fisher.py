"""Whether a share differs between two samples."""

import numpy as np
from numpy.typing import ArrayLike

from suffice.stats._arrays import Floats


def share_p_values(counts: ArrayLike, rows: ArrayLike, other_counts: ArrayLike, other_rows: ArrayLike) -> Floats:
    """Fisher's exact test for each pair of counts, two-sided by doubling the smaller tail."""
    from scipy.stats import hypergeom

    own = np.asarray(counts)
    arguments = np.add(rows, other_rows), own + np.asarray(other_counts), rows
    return np.asarray(np.minimum(1, 2 * np.minimum(hypergeom.cdf(own, *arguments), hypergeom.sf(own - 1, *arguments))))
