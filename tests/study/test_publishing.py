import json
from xml.etree import ElementTree

import polars as pl

import suffice

MARKUP = "</script><b>"


def test_redaction_leaks_no_id_row_or_small_cell(study, tally, tmp_path, contents):
    steps = ['"audit"\noutput = "rows-out.csv"', '"audit"\neach = true', '"certify"', '"decide"', '"complete"']
    steps += ['"replay"\nsplits = 2', '"audit"\nevidence = "site"\naction = "kind"', '"audit"\naction = "site > 1"']
    text = "risk = 0.1\nprobes = { probe = 1 }\n" + "".join(f"[[step]]\nrun = {step}\n" for step in steps)
    path = study(f'{text}{tally}{tally}trouble = "error"')
    rows = pl.read_csv(path.with_name("rows.csv"))
    rows = pl.concat([rows, rows.head(1)]).with_columns(
        site=pl.Series(["secret-site"] * 2 + ["main"] * 399), kind=pl.Series(["secret-kind"] + ["x", "y"] * 200)
    )
    rows.write_csv(path.with_name("rows.csv"))
    result = suffice.run(path, output=tmp_path / "out", redact=True)
    assert [step.status for step in result.steps] == ["done"] * 7 + ["bad input", "done", "crashed"]
    assert "secret-" in result.results["audit"].to_json()
    assert result.results["tally"].next_steps == ("Look at secret-1.",)
    files = contents(tmp_path / "out")
    assert not any("/" in name for name in files)
    for name, content in (files | {"json": result.to_json().encode(), "text": str(result).encode()}).items():
        assert b"secret" not in content, name
    kept = {step["name"]: step["result"] for step in json.loads(files["package.json"])["steps"]}
    assert kept["audit"]["certified_fraction"] == 301 / 401
    assert sorted(kept["audit"]["action_counts"].values()) == [161, 240]
    assert all(step["next_steps"] == [] for step in kept.values() if step)
    assert "action_counts" not in kept["audit-3"]
    assert suffice.verify(tmp_path / "out", recompute=True, inputs=path.parent).intact


def test_redacting_over_a_full_package_leaves_none_of_it(copy, contents):
    assert any(b"secret" in content for content in contents(copy).values())
    suffice.run(copy.parent / "in/study.toml", output=copy, redact=True)
    assert not any(b"secret" in content for content in contents(copy).values())


def test_markup_shows_as_text_offline(study, tmp_path, open_page):
    claim = f"""[claim]
title = "{MARKUP}title"
table = "rows.csv"
id = "id"
evidence = ["{MARKUP}column", "b"]
action = "toxic"
owner = "{MARKUP}owner"
require = "certified_fraction > 0.9"
benchmark = {{ task = "{MARKUP}task" }}
[[note]]
author = "a reader"
text = "{MARKUP}note"
"""
    path = study(claim=claim)
    rows = pl.read_csv(path.with_name("rows.csv")).rename({"a": f"{MARKUP}column"})
    rows.with_columns(id=MARKUP + pl.col("id")).write_csv(path.with_name("rows.csv"))
    suffice.run(path, output=tmp_path / "out")
    page = open_page((tmp_path / "out/report.html").read_text(encoding="utf-8"))
    for place in ("title", "column", "secret-", "owner", "task", "note"):
        assert MARKUP + place in page.text_content("body")
    assert page.locator("b").count() == 0
    assert page.locator("svg").count() > 0
    for item in ("Claim under test", "Refuted", "Decision:", "Required and found", "Assumed"):
        assert page.get_by_text(item, exact=True).first.bounding_box()["y"] < 900
    assert MARKUP not in (tmp_path / "out/summary.md").read_text(encoding="utf-8")
    assert ElementTree.parse(tmp_path / "out/junit.xml").find("testsuite").get("name") == MARKUP + "title"
