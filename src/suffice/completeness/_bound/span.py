"""What the measured probes can see."""

from dataclasses import dataclass

import numpy as np

from suffice._base._errors import InputError
from suffice._base._format import quoted
from suffice.completeness._bound.probes import Probes
from suffice.stats._arrays import Floats

NEARLY_DEPENDENT = 1e-3
"""A direction that unit probes see more weakly than this may be an artefact of rounding."""
_DEPENDENT = 1e-8
_NOISE = 1e-14


@dataclass(frozen=True)
class Span:
    """The singular value decomposition of the probes, each scaled to length 1 so that its units do not matter."""

    lengths: Floats
    mixing: Floats
    """Orthonormal columns: the patterns of readings that are possible."""
    strengths: Floats
    basis: Floats
    """Orthonormal rows: the measured directions."""
    leak: Floats
    """How much each unit probe sees of the directions that were too weak to count as measured."""

    @classmethod
    def of(cls, probes: Probes) -> "Span":
        sizes = lengths(probes.vectors)
        if not sizes.all():
            name = probes.labels.names[int(sizes.argmin())]
            raise InputError(f"The probe {quoted(name)} of {probes.option} is all zeros. Correct or remove it.")
        mixing, strengths, basis = np.linalg.svd(probes.vectors / sizes[:, None], full_matrices=False)
        rank = int((strengths > _DEPENDENT).sum())
        weak = np.where(strengths > _NOISE, strengths, 0)[rank:]
        leak = np.linalg.norm(mixing[:, rank:] * weak, axis=1)
        return cls(sizes, mixing[:, :rank], strengths[:rank], basis[:rank], leak)

    @property
    def rank(self) -> int:
        return len(self.strengths)

    @property
    def is_redundant(self) -> bool:
        return self.rank < len(self.lengths)

    @property
    def weakest(self) -> float:
        return float(self.strengths[-1])

    def unseen(self, vectors: Floats) -> Floats:
        """The part of each vector, along the last axis, that is outside the span."""
        return without(vectors, self.basis, lengths(vectors))


def lengths(vectors: Floats) -> Floats:
    found: Floats = np.hypot.reduce(vectors, axis=-1, initial=0)  # Squares could underflow.
    return found


def without(vectors: Floats, basis: Floats, full_lengths: Floats) -> Floats:
    """The vectors less their projection on orthonormal rows. What is only rounding noise becomes zero."""
    rest = vectors - (vectors @ basis.T) @ basis
    return np.where((lengths(rest) <= _NOISE * full_lengths)[..., None], 0.0, rest)
