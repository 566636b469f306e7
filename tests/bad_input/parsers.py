"""Seeded mutations of what each of our parsers reads. A target takes a generator and a folder, and runs a verb."""

import copy
import gzip
import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
from bad_input.cases import BOARD, CASES, SCREEN, certificate
from bad_input.damage import FORMS, as_text, saved

import suffice
from suffice._core._stored import digest_of

STORED = Path(__file__).parents[1] / "stored"
_BYTES = [
    *(bytes([byte]) for byte in b"\0\r\n\t\"',;|#%\\[]{}=.- \xff"),
    b"\xef\xbb\xbf",
    b"sep=",
    b"1e999",
    b"\\ud800",
]
_WORDS = [
    *[
        "(",
        ")",
        "[",
        "]",
        ",",
        ".",
        "'",
        '"',
        "*",
        "/",
        "-",
        "%",
        "<",
        "==",
        "!=",
        "and",
        "or",
        "not",
        "in",
        "between",
        "is",
        "null",
        "true",
        "abs",
        "if",
        "x",
        "0",
        "-1",
        "1e999",
        "nan",
        "²",
        "é",
        "\x00",
        "�",
    ]
]
_WORDS += [
    "",
    "()",
    "9" * 400,
    "[0]",
    "[-1]",
    "[99]",
    "[*]",
    "1e-400",
    "''",
    "0x1f",
    "1e",
    "at",
    "to",
    "every",
    "=",
    "+",
]
_VALUES = [
    None,
    True,
    0,
    -1,
    2,
    0.5,
    1e308,
    10**30,
    10**400,
    float("nan"),
    "",
    "x",
    "\ud800",
    "\0",
    [],
    {},
    [[]],
    [None],
    {"x": {}},
]
_TOML = [
    "0",
    "-1",
    "true",
    "nan",
    "inf",
    "1e308",
    "9" * 30,
    '""',
    '"x"',
    '"\\u0000"',
    "[]",
    "[[]]",
    "[1]",
    "{}",
    "{a=1}",
    "2020-01-01",
    "07:00:00",
]


def mutated_bytes(rng, content):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(min(len(content), rng.choice([30, 10**6])) + 1)
        part = rng.choice([rng.choice(_BYTES), rng.choice(_BYTES), rng.randbytes(1), content[at : at + 20], b""])
        content = content[:at] + part + content[at + rng.choice([0, 0, 0, 1, 1, 1, 8, 10**6]) :]
    return content


def mutated_words(rng, text):
    words = re.findall(r"[\w.]+|\s+|[<>=!]+|.", text)
    for _ in range(rng.randint(1, 2)):
        at = rng.choice([place for place, word in enumerate(words) if not word.isspace()])
        words[at : at + rng.choice([0, 1, 1])] = [rng.choice([*_WORDS, *words]), rng.choice(["", " "])]
    return "".join(words)


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(min(len(value), 2)):
            yield value, key
            yield from _places(value[key])


def mutated_json(rng, document):
    document = copy.deepcopy(document)
    holder, key = rng.choice(list(_places(document)))
    if rng.random() < 0.15:
        del holder[key]
    else:
        holder[key] = rng.choice(_VALUES)
    return document


def mutated_toml(rng, text):
    if rng.random() < 0.2:
        return mutated_bytes(rng, text.encode())
    value = rng.choice(list(re.finditer(r'(?<== )("[^"]*"|\[.*\]|[\w.-]+|\{.*\})', text)))
    return (text[: value.start()] + rng.choice(_TOML) + text[value.end() :]).encode()


def _written(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def _audit(table, **options):
    return suffice.audit(table, **{"evidence": "assay", "action": "y"} | options)


_FEW = {name: cells[:5] for name, cells in SCREEN.items()}


def delimited(rng, folder):
    content = rng.choice([form for form in FORMS.values() if form])(_FEW)
    return _audit(_written(folder / "t.csv", mutated_bytes(rng, content)), evidence="assay,x")


def packed(rng, folder):
    name, content = rng.choice(
        [
            ("t.csv.gz", gzip.compress(as_text(_FEW).encode(), mtime=0)),
            ("t.xlsx", saved(_FEW, folder, "xlsx").read_bytes()),
        ]
    )
    return _audit(_written(folder / name, mutated_bytes(rng, content)))


def json_table(rng, folder):
    frame = pl.DataFrame(_FEW)
    document = rng.choice([_FEW, frame.to_dicts(), {"columns": frame.columns, "data": [*map(list, frame.rows())]}])
    return _audit(_written(folder / "t.json", mutated_json(rng, document)), id="id")


def expression(rng, folder):
    texts = ["0 < x * 2 <= 1 and not y == 1", "abs(x - 1) / 2 between 0 and 0.2", "id in ('é1', 'é2') or x is null"]
    return _audit(pl.DataFrame(_FEW), action=mutated_words(rng, rng.choice(texts)))


def constraint(rng, folder):
    case, option = CASES["bound"], rng.choice(["response", "constraint"])
    return case.run(pl.DataFrame(case.table), **{option: mutated_words(rng, case.options[option])})


def requirement(rng, folder):
    texts = [
        "models[0].score - models[1].low > 0.1 or not rows == 4",
        "0 < abs(pairs[0].difference) / 2 <= 1",
        "kind in ('rank', 'x')",
    ]
    case = CASES["rank-totals"]
    return case.run(pl.DataFrame(case.table), require=mutated_words(rng, rng.choice(texts)))


def schedule(rng, folder):
    texts = ["sudden concept-shift=0.3 at 0.4", "gradual bias=1 from 0.3 to 0.8", "seasonal noise=0.5 every 0.25"]
    case = CASES["lifecycle"]
    return case.run(pl.DataFrame(case.table), schedule=mutated_words(rng, rng.choice(texts)))


def inspect_log(rng, folder):
    samples = [
        {"id": item, "epoch": 1, "input": f"q{item}", "target": "a", "scores": {"match": {"value": value}}}
        for item, value in enumerate("CICC")
    ]
    scores = [{"name": "match", "scorer": "match", "metrics": {"accuracy": {"name": "accuracy", "value": 0.75}}}]
    for model in "pq":
        spec = {
            "task": "t",
            "model": model,
            "created": "2025-01-01T00:00:00",
            "dataset": {"samples": 4},
            "config": {"epochs": 1},
        }
        results = {"total_samples": 4, "completed_samples": 4, "scores": scores}
        log = {"version": 2, "status": "success", "eval": spec, "results": results, "samples": samples}
        _written(folder / f"{model}.json", mutated_json(rng, log) if model == "p" else log)
    return suffice.rank(folder)


def lm_eval_log(rng, folder):
    samples = [
        {"doc_id": item, "doc_hash": f"h{item}", "filter": "none", "metrics": ["acc"], "acc": item % 2}
        for item in range(4)
    ]
    for model in "pq":
        results = {
            "results": {"t": {"acc,none": 0.5, "acc_stderr,none": 0.2}},
            "config": {"model_args": f"pretrained={model}", "limit": None},
            "n-samples": {"t": {"original": 4, "effective": 4}},
            "higher_is_better": {"t": {"acc": True}},
            "group_subtasks": {"t": []},
        }
        parts = {"results": results, "samples": samples}
        parts = mutated_json(rng, parts) if model == "p" else parts
        lines = parts.get("samples") if isinstance(parts.get("samples"), list) else []
        _written(folder / model / "results_2025-01-01T00-00-00.5.json", parts.get("results"))
        _written(folder / model / "samples_t_2025-01-01T00-00-00.5.jsonl", "\n".join(map(json.dumps, lines)).encode())
    return suffice.rank(folder)


def helm_log(rng, folder):
    def stat(mean):
        return {"name": {"name": "exact_match", "split": "test"}, "count": 1, "mean": mean}

    for model in "pq":
        parts = {
            "run_spec": {"name": f"t:model={model}", "adapter_spec": {"model": model}},
            "stats": [stat(0.5)],
            "per_instance_stats": [
                {"instance_id": f"id{item}", "train_trial_index": 0, "stats": [stat(item % 2)]} for item in range(4)
            ],
        }
        for name, part in (mutated_json(rng, parts) if model == "p" else parts).items():
            _written(folder / model / f"{name}.json", part)
    return suffice.rank(folder)


def stored_certificate(rng, folder):
    """The digest is made to fit, as by a tool that rewrites certificates, so that the checks behind it are reached."""
    certificate().save(folder / "c.json")
    document = mutated_json(rng, json.loads((folder / "c.json").read_text()))
    if "digest" in document:
        document["digest"] = digest_of({key: value for key, value in document.items() if key != "digest"})
    return rng.choice([suffice.decide, suffice.monitor])(_written(folder / "c.json", document), pl.DataFrame(SCREEN))


def study(rng, folder):
    shutil.copy(STORED / "study-1.csv", folder)
    return suffice.run(_written(folder / "s.toml", mutated_toml(rng, (STORED / "study-1.toml").read_text())))


def package(rng, folder):
    copied = shutil.copytree(STORED / "package-1", folder / "package")
    path = copied / rng.choice(["package.json", "ledger.jsonl"])
    before = path.read_bytes()
    if rng.random() < 0.3:
        _written(path, mutated_bytes(rng, before))
    elif path.suffix == ".json":
        _written(path, (json.dumps(mutated_json(rng, json.loads(before)), indent=2) + "\n").encode())
    else:
        entries = mutated_json(rng, [*map(json.loads, before.splitlines())])
        _written(path, "".join(json.dumps(entry) + "\n" for entry in entries).encode())
    result = suffice.verify(copied)
    # No chain shows that its last run was cut off, if the run before it gave the same package.
    assert not result.intact or before.startswith(path.read_bytes())
    return suffice.diff(STORED / "package-1", copied) if rng.random() < 0.5 else result


def card(rng, folder):
    text = 'cost = 40\nbudget = 100\nmodalities = ["text"]\nhuman_raters = false\nlicences = { a = "MIT" }'
    return CASES["lint-board"].run(pl.DataFrame(BOARD), card=_written(folder / "c.toml", mutated_toml(rng, text)))


def ledger(rng, folder):
    path = _written(folder / "ledger", (STORED / "holdout-1.ledger").read_bytes())
    if rng.random() < 0.5:
        content = bytearray(path.read_bytes())
        content[rng.choice([place for place, byte in enumerate(content) if byte])] = rng.randrange(256)
        _written(path, bytes(content))
    else:
        with closing(sqlite3.connect(path)) as connection, connection:
            change = f"update entries set {rng.choice(['body', 'payload', 'hash'])} = ? where number = ?"
            connection.execute(change, (rng.choice([0, 0.5, "", "{}", b"\xff"]), rng.randrange(2)))
    return suffice.holdout("status", path)


def corpus(rng, folder):
    records = [{"text": "a b c d \u00e9 \U0001f600", "more": {"text": [1]}}] * 2
    content = rng.choice([json.dumps(records), "\n".join(map(json.dumps, records))]).encode()
    path = _written(folder / "c.json", mutated_bytes(rng, content))
    return suffice.overlap(pl.DataFrame({"q": ["a b c", "x y z"]}), content="q", corpus=path)


TARGETS = [
    delimited,
    packed,
    json_table,
    expression,
    constraint,
    requirement,
    schedule,
    inspect_log,
    lm_eval_log,
    helm_log,
    stored_certificate,
    study,
    package,
    card,
    ledger,
    corpus,
]
