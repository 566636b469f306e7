"""Sensitivity found, and the CPU time of the search, on BenchBench's 22 leaderboards.

BenchBench is timed if the optional environment has it. It needs PyTorch, so `make peers` leaves it out; the times
recorded in reference.csv, from another run, then stand in.
"""

import csv
import subprocess
from pathlib import Path

import numpy as np
from measure import DATA, Row, cpu_seconds, peer_python, skipped

from suffice.leaderboards._lottery.leaderboard import leaderboard_of
from suffice.leaderboards._lottery.sensitivity import sensitivity
from suffice.tables._results.options import Layout
from suffice.tables._results.read import read_results

UNFINISHED = 90.0
"""CPU seconds after which the reference run gave up on a board."""
PEER = """
import importlib, sys, time, pandas, torch
torch.set_num_threads(1)
torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1).step()  # The first step loads modules.
measure = importlib.import_module("benchbench.measures." + sys.argv[2])
board = pandas.read_csv(sys.argv[1], float_precision="round_trip")
start = time.process_time()
measure.get_sensitivity(board, list(board.columns[1:]))
print(time.process_time() - start)
"""


def their_seconds(python, path, reference):
    if reference["source"] == "notebook":
        return UNFINISHED, "unfinished in the recorded run"
    if python is None:
        return float(reference["cpu_seconds"]), "recorded"
    done = subprocess.run([python, "-c", PEER, path, reference["kind"]], capture_output=True, text=True, check=True)
    return float(done.stdout.split()[-1]), "measured"


def rows(scratch: Path):
    folder = DATA / "leaderboards"
    if not folder.is_dir():
        skipped("lottery", "../shared/data is not at hand")
        return
    import scipy.optimize  # noqa: F401 - loading it is no part of a search

    python, above, ours_in_all, theirs_in_all = peer_python("benchbench"), 0, 0.0, 0.0
    for reference in csv.DictReader((folder / "reference.csv").read_text().splitlines()):
        path, was_run = folder / f"{reference['board']}.csv", reference["source"] == "run"
        rule = "mean" if reference["kind"] == "cardinal" else "win-rate"
        leaderboard = leaderboard_of(read_results(path, Layout(), prefer="board"), rule, benchbench=True)
        ours, found = cpu_seconds(sensitivity, leaderboard, np.random.default_rng(0))
        theirs, source = their_seconds(python, path, reference)
        tau, slack = float(reference["sensitivity_tau"]), 1e-9 if was_run else 0.005
        above += found.tau > tau + slack
        ours_in_all, theirs_in_all = ours_in_all + ours * was_run, theirs_in_all + theirs * was_run
        yield Row(
            f"`lottery`, {reference['board']}: {found.tau:.4f}{', proven' if found.proven else ''}, {ours:.2f} s",
            f"BenchBench: {tau:.4f}, {theirs:.2f} s ({source})",
            ours / theirs,
            "no lower",
            found.tau >= tau - slack,
            detail=True,
        )
    what = f"`lottery`, higher on {above} of 22 boards"
    yield Row(what, "BenchBench, where it finishes", ours_in_all / theirs_in_all, "at least 12", above >= 12)
