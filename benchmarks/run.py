"""Print one table of ratios. `python benchmarks/run.py audit` runs bench_audit.py alone.

Without names, it runs the benchmarks of speed in `DEFAULT`. `--full` runs them all, and at their largest sizes.
"""

import importlib
import sys
import tempfile
import time
from pathlib import Path

from measure import FULL

DEFAULT = ["audit", "wide", "learner", "campaign", "rank", "scale", "growth", "lottery", "overlap"]
"""About ten minutes on two cores."""


def main():
    every = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    names = [name for name in sys.argv[1:] if name != "--full"] or (every if FULL else DEFAULT)
    print("| what | against | ratio | peak memory | target | met |\n| --- | --- | --: | --: | --- | --- |")
    all_met = True
    for name in names:
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as scratch:
            for row in importlib.import_module(f"bench_{name}").rows(Path(scratch)):
                if len(names) == 1 or not (row.detail and row.met):
                    print(row, flush=True)
                all_met &= row.met
        print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
