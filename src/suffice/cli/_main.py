"""The `suffice` command."""

import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn, TextIO

from suffice._base._errors import InputError
from suffice._base._format import printable
from suffice._core._result import Result

BAD_INPUT = 2
CRASHED = 4
_GATE_STATUS = {None: 0, "pass": 0, "fail": 1, "inconclusive": 3}
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    sys.exit(run(sys.argv[1:] if arguments is None else arguments))


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status."""
    gc.set_threshold(100_000)  # By default, a sixth of the time on a wide table goes to collecting nothing.
    try:
        return _attempt(arguments)
    except (BrokenPipeError, SystemExit) as error:
        # Rich answers a closed pipe by exiting with 1, which would read as a failed gate.
        if isinstance(error, SystemExit) and not isinstance(error.__context__, BrokenPipeError):
            raise
        _discard(sys.stdout)
        _discard(sys.stderr)
        return _PIPE_CLOSED


def _attempt(arguments: Sequence[str]) -> int:
    try:
        from suffice.cli._commands import parse

        command = parse(arguments)
        if command is None:
            return 0
        result = command.verb.run(command.options)
        _show(result, command.as_json)
        return BAD_INPUT if result._had_bad_input() and result.gate != "fail" else _GATE_STATUS[result.gate]
    except InputError as error:
        print("error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        raise
    except MemoryError:
        print("error: out of memory. Give fewer rows, columns or models, or use a larger machine.", file=sys.stderr)
        return CRASHED
    except Exception:
        # Python's own status for a crash is 1, which would read as a failed gate.
        import traceback

        traceback.print_exc()
        print("error: this is a fault in Suffice, not a verdict. Please report it.", file=sys.stderr)
        return CRASHED


def _show(result: Result, as_json: bool) -> None:
    from suffice.report._terminal import print_result

    try:
        if as_json:
            sys.stdout.write(result.to_json())
        print_result(result, quiet_stdout=as_json)
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        _discard(sys.stdout)
        raise InputError(f"Cannot write standard output: {error.strerror}.") from error


def _discard(stream: TextIO) -> None:
    """Python flushes its streams on exit, which would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
