"""The public data sets, in a folder such as `suffice examples FOLDER --public` fills."""

from dataclasses import dataclass
from pathlib import Path


class DataUnavailable(Exception):
    """The data is not at hand. The message says what to do."""


@dataclass(frozen=True)
class Data:
    """Each method gives the path of a table."""

    folder: Path

    def tox21(self):
        """MoleculeNet's Tox21: `mol_id`, and the assays `NR-*` and `SR-*`."""
        return self._found("tox21/tox21.csv")

    def jarvis(self):
        """JARVIS-Leaderboard's test split, sorted by `jid`.

        It has `formation_energy`, `band_gap`, `mbj_bandgap`, `mbj_in_test_split` and each model's `fe_*`.
        """
        return self._found("jarvis/jarvis.csv")

    def matbench_subset(self):
        """A non-random subset of Matbench Discovery, or None if it is not at hand: it has no public address."""
        path = self.folder / "materials/wbm_plotted_subset.csv.gz"
        return path if path.is_file() else None

    def _found(self, name):
        for path in (self.folder / name, self.folder / f"{name}.gz"):
            if path.is_file():
                return path
        raise DataUnavailable(f"{self.folder} has no {name}. Run: suffice examples {self.folder} --public")
