"""Run the examples of a page of the docs: `python scripts/run_docs.py PAGE...`.

As a script it runs each page in an empty folder, with the network closed, on whichever Suffice is installed.
Blocks run in order. One with `title=NAME` is written to that file. A command expects status 0, or that of `# exits N`.
A `text` block must be found, line by line, in what the block before it printed; `...` stands for anything.
"""

import contextlib
import io
import os
import re
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any

from suffice.cli._main import run

EXAMPLE = re.compile(r"^```(sh|python|toml|csv|text)(?: title=(\S+))?\n(.*?)^```\n*", re.MULTILINE | re.DOTALL)


def run_page(page: Path) -> None:
    """In the current folder. Raises AssertionError where the page and the product disagree."""
    names: dict[str, Any] = {}
    printed, printed_until = "", None
    for block in EXAMPLE.finditer(page.read_text("utf-8")):
        language, title, code = block.groups()
        if title:
            Path(title).write_text(code, encoding="utf-8")
        elif language in ("sh", "python"):
            with contextlib.redirect_stdout(io.StringIO()) as stream, contextlib.redirect_stderr(stream):
                if language == "python":
                    exec(compile(code, str(page), "exec"), names)
                else:
                    _run_commands(code, stream)
            printed, printed_until = " ".join(stream.getvalue().split()), block.end()
        elif language == "text" and block.start() == printed_until:
            for piece in (" ".join(piece.split()) for piece in re.split(r"\n|\.\.\.", code)):
                assert piece in printed, f"{page.name} shows {piece!r}, but this was printed: {printed}"


def _run_commands(code: str, stream: io.StringIO) -> None:
    for line in code.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line, comments=True) or [""]
        if program == "cd":
            os.chdir(*arguments)
        elif program:
            assert program == "suffice", f"mark blocks of other commands as console: {line}"
            expected = re.search(r"# exits (\d)", line)
            assert run(arguments) == (int(expected[1]) if expected else 0), f"{line}\n{stream.getvalue()}"


def _refuse_network(event: str, _: tuple[Any, ...]) -> None:
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise AssertionError("an example used the network")


if __name__ == "__main__":
    sys.addaudithook(_refuse_network)
    for path in [Path(argument).resolve() for argument in sys.argv[1:]]:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            run_page(path)
        print(f"ran {path.name}")
