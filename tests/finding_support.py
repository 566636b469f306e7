"""Holds the registry of finding codes to the code: each one raised is registered, and each registered one is raised."""

import os
import sys

import pytest

from suffice import Finding
from suffice._base._finding_codes import CODES

_raised = set()


def pytest_addoption(parser):
    parser.addoption("--every-finding", action="store_true", help="fail unless the tests raise every finding code")


def pytest_configure():
    construct = Finding.__init__

    def recording(self, *args, **kwargs):
        construct(self, *args, **kwargs)
        if sys._getframe(1).f_globals["__name__"].startswith("suffice."):
            _raised.add(self.code)

    Finding.__init__ = recording


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    _raised.update(getattr(node, "workeroutput", {}).get("findings", ()))


def pytest_sessionfinish(session):
    config = session.config
    if hasattr(config, "workeroutput"):
        config.workeroutput["findings"] = sorted(_raised)
    elif config.getoption("--every-finding"):
        # Some findings need the public data, without which their tests skip.
        reporter = config.pluginmanager.get_plugin("terminalreporter")
        unraised = set() if reporter.stats.get("skipped") and os.environ.get("CI") != "true" else set(CODES) - _raised
        for fault, codes in {"not registered": _raised - set(CODES), "raised by no test": unraised}.items():
            if codes:
                reporter.write_line(f"\nFinding codes {fault}: {', '.join(sorted(codes))}", red=True)
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
