"""Detecting and checking a CSV file's encoding, against checking a stated one. Its only accent is in its last row.

`python benchmarks/bench_decoding.py 1000` measures a file of 1,000 MB.
"""

import sys
import tempfile
from pathlib import Path

from measure import Row, cost_of

PROGRAM = """
import pathlib, sys, time
from suffice.tables._bytes import File, as_utf8
start = time.process_time()
as_utf8(File.at(pathlib.Path(sys.argv[1])), sys.argv[2] or None)
print(time.process_time() - start)
"""


def rows(scratch: Path, megabytes=100):
    path = scratch / "late.csv"
    for encoding in ("utf-8", "cp1252"):
        with path.open("w", encoding=encoding) as stream:
            stream.writelines(["abcd,0.25\n" * 100_000] * megabytes)
            stream.write("café,0.5\n")
        detected, stated = (cost_of("-c", PROGRAM, path, option) for option in ("", encoding))
        ours, baseline = float(detected.printed), float(stated.printed)
        yield Row(
            f"decoding {megabytes:,} MB of {encoding}: {ours:.2f} s",
            f"with `--encoding`: {baseline:.2f} s, {stated.megabytes:.0f} MB",
            ours / baseline,
            "under 100 MB",
            detected.megabytes < 100,
            detected.megabytes,
            detail=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(*rows(Path(folder), int(sys.argv[1])), sep="\n")
