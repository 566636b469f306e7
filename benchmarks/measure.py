"""Measuring a program's CPU time and peak memory, in a process of its own."""

import contextlib
import io
import multiprocessing
import pkgutil
import resource
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
FULL = "--full" in sys.argv
"""Whether to add the runs that take minutes, such as those on a billion rows."""
LIBRARIES = [
    "scipy.optimize",
    "scipy.sparse",
    "scipy.spatial",
    "scipy.stats",
    "sklearn.ensemble",
    "sklearn.linear_model",
]
# A child's peak memory starts at its parent's, so a small process starts the one that is measured.
LAUNCHER = """
import contextlib, pathlib, re, resource, subprocess, sys, tempfile, time
printed, allocated = tempfile.TemporaryFile(), 0
child = subprocess.Popen(sys.argv[1:], stdout=printed)
while child.poll() is None:
    with contextlib.suppress(OSError, TypeError):
        status = pathlib.Path(f"/proc/{child.pid}/status").read_text()
        allocated = max(allocated, int(re.search(r"RssAnon:\\s*(\\d+)", status)[1]))
    time.sleep(0.02)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(child.returncode, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, allocated, flush=True)
printed.seek(0)
sys.stdout.buffer.write(printed.read())
"""


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    megabytes: float
    allocated_megabytes: float
    """Without the pages of mapped files, which the system takes back at need. Known on Linux only."""
    printed: str


@dataclass(frozen=True)
class Row:
    """A line of the benchmarks' table."""

    what: str
    against: str
    ratio: float
    target: str
    met: bool
    megabytes: float | None = None
    detail: bool = False
    """Shown only if its benchmark is run alone, or if it misses its target."""

    def __str__(self):
        memory = f"{self.megabytes:,.0f} MB" if self.megabytes else ""
        cells = [self.what, self.against, f"{self.ratio:.3g}", memory, self.target, "yes" if self.met else "no"]
        return f"| {' | '.join(cells)} |"


def cost_of(*arguments, python=sys.executable, statuses=(0,)):
    command = [sys.executable, "-S", "-c", LAUNCHER, python, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    figures, _, printed = done.stdout.partition("\n")
    status, seconds, peak, allocated = map(float, figures.split())
    if status not in statuses:
        raise RuntimeError(done.stderr)
    megabytes = _megabytes(peak)
    return Cost(seconds, megabytes, allocated / 1e3 or megabytes, printed)


def cost_after_start_up(folder, arguments, statuses=(0,)):
    """The cost of a command, in a fork of a process that has imported everything. Memory is what the command adds."""
    import suffice

    modules = [module.name for module in pkgutil.walk_packages(suffice.__path__, "suffice.")]
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([*LIBRARIES, *(name for name in modules if not name.endswith("__main__"))])
    with context.Pool(1) as pool:
        status, cost = pool.apply(_run_command, (folder, arguments))
    if status not in statuses:
        raise RuntimeError(cost.printed)
    return cost


def _run_command(folder, arguments):
    from suffice.cli._main import run

    printed, before = io.StringIO(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with contextlib.chdir(folder), contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        seconds, status = cpu_seconds(run, arguments)
    added = _megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    return status, Cost(seconds, added, added, printed.getvalue())


def _megabytes(peak):
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def cpu_seconds(function, *arguments):
    """The CPU time of a call in this process, and what it returned."""
    start = time.process_time()
    returned = function(*arguments)
    return time.process_time() - start, returned


def ratio_of_calls(ours, baseline, repeats=3):
    """The ratio of the least CPU times in this process, over alternating calls."""
    mine, theirs = zip(*((cpu_seconds(ours)[0], cpu_seconds(baseline)[0]) for _ in range(repeats)), strict=True)
    return min(mine) / min(theirs)


def skipped(what, why):
    print(f"skipped {what}: {why}", file=sys.stderr)


def peer_python(package):
    """The interpreter of the optional environment with other tools, if it has this one."""
    python = ROOT / ".venv-peers/bin/python"
    if python.exists() and subprocess.run([python, "-c", f"import {package}"], capture_output=True).returncode == 0:
        return python
    skipped(package, "run `make peers` to install it")
    return None


def compare(ours, baseline, repeats=7):
    """The median ratio of CPU times over alternating runs, and our peak memory."""
    pairs = [(cost_of(*ours), cost_of(*baseline)) for _ in range(repeats)]
    ratio = statistics.median(mine.cpu_seconds / theirs.cpu_seconds for mine, theirs in pairs)
    return ratio, max(mine.megabytes for mine, _ in pairs)
