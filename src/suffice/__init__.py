"""Is this benchmark evidence enough for the decision, and what would make it enough?

The names in `__all__` are the public interface. Everything in the subpackages is private.
"""

import typing as _typing
from importlib import import_module as _import_module

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._version import __version__
from suffice._core._result import Result
from suffice._core._verb import VERBS as _VERBS
from suffice.completeness._audit import audit
from suffice.completeness._bound import bound
from suffice.completeness._campaign import campaign
from suffice.completeness._certify import certify
from suffice.completeness._complete import complete
from suffice.completeness._decide import decide
from suffice.completeness._monitor import monitor
from suffice.completeness._replay import replay
from suffice.completeness._shortlist import shortlist
from suffice.leaderboards._compare import compare
from suffice.leaderboards._lottery import lottery
from suffice.leaderboards._power import power
from suffice.leaderboards._rank import rank
from suffice.leaderboards._transfer import transfer
from suffice.robustness._lifecycle import lifecycle
from suffice.robustness._stress import stress
from suffice.study._verbs import demo, diff, examples, init, run, verify
from suffice.validity._adjust import adjust
from suffice.validity._holdout import holdout
from suffice.validity._judge import judge
from suffice.validity._labels import labels
from suffice.validity._lint import lint
from suffice.validity._overlap import overlap

if _typing.TYPE_CHECKING:
    from suffice.completeness._audit.result import AuditResult
    from suffice.completeness._bound.result import BoundResult
    from suffice.completeness._campaign.result import CampaignResult
    from suffice.completeness._certify.result import CertifyResult
    from suffice.completeness._complete.result import CompleteResult
    from suffice.completeness._decide.result import DecideResult
    from suffice.completeness._monitor.result import MonitorResult
    from suffice.completeness._replay.result import ReplayResult
    from suffice.completeness._selective_classifier import SelectiveClassifier
    from suffice.completeness._shortlist.result import ShortlistResult
    from suffice.leaderboards._compare.result import CompareResult
    from suffice.leaderboards._lottery.result import LotteryResult
    from suffice.leaderboards._power.result import PowerResult
    from suffice.leaderboards._rank.result import RankResult
    from suffice.leaderboards._transfer.result import TransferResult
    from suffice.robustness._lifecycle.result import LifecycleResult
    from suffice.robustness._stress.result import StressResult
    from suffice.study._results import DiffResult, ExamplesResult, InitResult, RunResult, VerifyResult
    from suffice.validity._adjust.result import AdjustResult
    from suffice.validity._holdout.result import HoldoutResult
    from suffice.validity._judge.result import JudgeResult
    from suffice.validity._labels.result import LabelsResult
    from suffice.validity._lint.result import LintResult
    from suffice.validity._overlap.result import OverlapResult

__all__ = [
    "AdjustResult",
    "AuditResult",
    "BoundResult",
    "CampaignResult",
    "CertifyResult",
    "CompareResult",
    "CompleteResult",
    "DecideResult",
    "DiffResult",
    "ExamplesResult",
    "Finding",
    "HoldoutResult",
    "InitResult",
    "InputError",
    "JudgeResult",
    "LabelsResult",
    "LifecycleResult",
    "LintResult",
    "LotteryResult",
    "MonitorResult",
    "OverlapResult",
    "PowerResult",
    "RankResult",
    "ReplayResult",
    "Result",
    "RunResult",
    "SelectiveClassifier",
    "ShortlistResult",
    "StressResult",
    "TransferResult",
    "VerifyResult",
    "__version__",
    "adjust",
    "audit",
    "bound",
    "campaign",
    "certify",
    "compare",
    "complete",
    "decide",
    "demo",
    "diff",
    "examples",
    "holdout",
    "init",
    "judge",
    "labels",
    "lifecycle",
    "lint",
    "lottery",
    "monitor",
    "overlap",
    "power",
    "rank",
    "replay",
    "run",
    "shortlist",
    "stress",
    "transfer",
    "verify",
]

# Hidden from type checkers, which would otherwise accept any misspelled name.
if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> type:
        """Classes load on first use, since they bring in the numeric libraries."""
        if name == "SelectiveClassifier":
            return _import_module("suffice.completeness._selective_classifier").SelectiveClassifier
        for verb in _VERBS.values():
            if verb.result_name == name:
                return getattr(_import_module(verb.result_module), name)
        raise AttributeError(f"module 'suffice' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted(__all__)
