"""`overlap` against a plain Python loop over a set of 13-grams, on the same JSON Lines file."""

import json
import re
from pathlib import Path

import numpy as np
from measure import Row, cost_of, cpu_seconds

import suffice

WORD = re.compile(r"[^\W_]+")


def plain_loop(items, path):
    def grams(text):
        words = WORD.findall(text.lower())
        return zip(*(words[start:] for start in range(13)), strict=False)

    wanted, found = {gram for item in items for gram in grams(item)}, set()
    with path.open(encoding="utf-8") as lines:
        for line in lines:
            found |= wanted.intersection(grams(json.loads(line)["text"]))
    return sum(not found.isdisjoint(grams(item)) for item in items)


def rows(scratch: Path):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("etaoinshrdlu"), rng.integers(2, 9))) for _ in range(50_000)]

    def text(length):
        return " ".join(words[rank % len(words)] for rank in rng.zipf(1.1, length).tolist())

    items, table, path = [text(50) for _ in range(2000)], scratch / "items.csv", scratch / "corpus.jsonl"
    table.write_text("\n".join(["question", *items]))
    bodies = [text(800) for _ in range(1000)]
    documents = [bodies[number % 1000] + " " + items[number // 100] * (number % 100 == 0) for number in range(10_000)]
    for script, opening in (("ASCII", ""), ("Unicode", "\u201cCaf\u00e9\u201d ")):
        with path.open("w") as stream:
            stream.writelines(json.dumps({"text": opening + body}) + "\n" for body in documents)
        megabytes = path.stat().st_size / 1e6
        suffice.overlap(table, content="question", corpus=items[:1])  # Loads the modules.
        ours, result = cpu_seconds(lambda: suffice.overlap(table, content="question", corpus=path))
        theirs, expected = cpu_seconds(plain_loop, items, path)
        assert result.overlapping == expected
        yield Row(
            f"`overlap`, {megabytes:.0f} MB of {script} text: {megabytes / ours:.0f} MB/s",
            f"a Python set loop: {megabytes / theirs:.0f} MB/s",
            ours / theirs,
            "under 1",
            ours < theirs,
            cost_of("-m", "suffice", "overlap", table, "--content", "question", "--corpus", path).megabytes,
        )
