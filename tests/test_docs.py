"""The examples in the docs run, their links lead somewhere, and the generated pages are current."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RUNNER = runpy.run_path(str(ROOT / "scripts/run_docs.py"))
# `make check-install` runs the README and the guides, from the built wheel.
WITH_EXAMPLES = [
    page
    for page in PAGES[1:]
    if page.parent.name != "guides" and re.search("^```(sh|python)$", page.read_text("utf-8"), re.MULTILINE)
]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_examples_run(page, request, tmp_path, monkeypatch):
    if "data/" in page.read_text("utf-8"):
        (tmp_path / "data").symlink_to(request.getfixturevalue("data"))
    monkeypatch.chdir(tmp_path)
    RUNNER["run_page"](page)


@pytest.mark.parametrize("ending", ["  # exits 1\n```", "\n```\n\n```text\n12,345 items\n```"])
def test_a_page_that_is_wrong_is_noticed(ending, tmp_path):
    (tmp_path / "page.md").write_text(f"```sh\nsuffice power --gap 0.1 --disagreement 0.2{ending}")
    with pytest.raises(AssertionError):
        RUNNER["run_page"](tmp_path / "page.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_generated_pages_are_current():
    for name, text in runpy.run_path(str(ROOT / "scripts/reference.py"))["generated"]().items():
        assert (ROOT / "docs" / name).read_text("utf-8") == text, "run `make docs`"
