"""Run as a script: commands on input past each limit, under a 2 GB cap. Prints a line of JSON for each."""

import contextlib
import gzip
import io
import json
import os
import resource
import shutil
import sys
import zipfile
from pathlib import Path

from suffice.cli._main import run
from suffice.tables._bytes import zstd

STORED = Path(__file__).parents[1] / "stored"
MIB = 2**20
DEEP = 100_000
AUDIT = "--evidence a --action y"
OVERLAP = "overlap good.csv --content q --corpus"
EXPANDS, NESTED = "-fold", "nested deeper"
COMMANDS = {
    f"audit bomb.csv.gz {AUDIT}": EXPANDS,
    f"audit bomb.csv.zst {AUDIT}": EXPANDS,
    f"audit bomb.xlsx {AUDIT}": EXPANDS,
    "rank bomb.eval": "-fold",
    f"{OVERLAP} bomb.csv.zst --lines": EXPANDS,
    f"audit corner.xlsx {AUDIT}": "cells",
    f"audit layers.csv.gz {AUDIT}": "compressed more than",
    f"audit lists.json {AUDIT}": NESTED,
    f"audit objects.json {AUDIT}": NESTED,
    "rank objects.json": NESTED,
    "rank deep.eval": NESTED,
    "adjust objects.json": NESTED,
    f"{OVERLAP} lists.json": "nested",
    f"{OVERLAP} objects.json": "nested",
    "decide objects.json good.csv": "not a certificate",
    "run deep.toml": "not valid TOML",
    "run dotted.toml": "nested",
    "run headed.toml": "nested",
    "lint good.csv --models a,y --card deep.toml": "--card",
    "lint good.csv --models a,y --card dotted.toml": "nested",
    "diff package package": "package.json",
    f"audit line.csv {AUDIT}": "16 MiB",
    f"audit line.txt {AUDIT}": "16 MiB",
    f"audit wide.csv {AUDIT}": "100,000",
    f"audit good.csv {AUDIT} --header-row 1000000000": "--header-row",
    f"audit good.csv {AUDIT} --bins 1000000000": "--bins",
    f"audit good.csv --evidence a --action {'(' * 4000}y{')' * 4000}": "--action",
    f"audit good.csv {AUDIT} --require {'-' * DEEP}rows>1": "--require",
    f"replay good.csv {AUDIT} --splits 1000000000": "--splits",
    f"complete good.csv {AUDIT} --probes q --splits 1000000000": "--splits",
    "rank totals.csv --model model --score accuracy --size 1e30": "--size",
    "power --gap 0.01 --disagreement 0.1 --size 1e30": "--size",
    "labels counts.csv --counts n_*": "votes",
    "rank sparse.csv --model model --item item --score score": "models",
    "rank battles.csv": "models",
    "rank many.csv --model model --score accuracy --size 100": "models",
    "lottery many.csv --model model --tasks accuracy,other": "5,000",
}


def _zipped(name, members):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, parts in members.items():
            with archive.open(member, "w") as stream:
                stream.writelines(parts)


def _write_archives():
    import xlsxwriter

    block = (b" " * 65535 + b"\n") * 16
    for name, pack in {
        "bomb.csv.gz": gzip.compress,
        "bomb.csv.zst": zstd.compress,
    }.items():
        Path(name).write_bytes(pack(b"a,y\n") + pack(block) * 3000)
    _zipped("bomb.eval", {"header.json": [block] * 130})
    shutil.copy("bomb.eval", "bomb.xlsx")
    with zipfile.ZipFile("bomb.xlsx", "a") as archive:
        archive.writestr("xl/workbook.xml", "")
    _zipped("deep.eval", {"header.json": [Path("objects.json").read_bytes()]})
    Path("layers.csv.gz").write_bytes(gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"a,y\n1,1\n")))))
    with xlsxwriter.Workbook("corner.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "a")
        sheet.write(1_000_000, 16_000, 1)


def write_inputs():
    many = range(50_000)
    texts = {
        "good.csv": "a,y,q\n" + "0,1,one two\n1,0,three four\n" * 20,
        "totals.csv": "model,accuracy\np,0.5\nq,0.6\n",
        "counts.csv": "n_a,n_b\n" + "1000000000000,5\n" * 5,
        "lists.json": "[" * DEEP + "]" * DEEP,
        "objects.json": '{"a":' * DEEP + "1" + "}" * DEEP,
        "deep.toml": "a = " + "[" * DEEP + "]" * DEEP,
        "dotted.toml": "a." * DEEP + "a = 1",
        "headed.toml": "[" + "a." * DEEP + "a]",
        "line.csv": "a,y\n" + "1" * 20 * MIB + ",1\n",
        "line.txt": "a,y\n" + "1" * 20 * MIB + ",1\n",
        "wide.csv": ",".join(f"c{place}" for place in range(DEEP + 1)) + "\n" + "1," * DEEP + "1\n",
        "sparse.csv": "model,item,score\n" + "".join(f"m{row},i{row},1\n" for row in many),
        "battles.csv": "model_a,model_b,winner\n" + "".join(f"m{row},m{row + 1},tie\n" for row in many),
        "many.csv": "model,accuracy,other\n" + "".join(f"m{row},0.{row % 97},0.{row % 89}\n" for row in many),
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    _write_archives()
    shutil.copytree(STORED / "package-1", "package")
    for name in ("package.json", "ledger.jsonl"):
        shutil.copy("objects.json", Path("package", name))


def main(folder):
    os.chdir(folder)
    resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
    write_inputs()
    for command in COMMANDS:
        with contextlib.redirect_stderr(io.StringIO()) as errors, contextlib.redirect_stdout(io.StringIO()):
            status = run(command.split())
        print(json.dumps([status, errors.getvalue()]), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
