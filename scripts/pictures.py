"""Make the pictures of the guides from the reports that the guides write. It needs Chromium."""

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright
from run_docs import run_page

DOCS = Path(__file__).resolve().parents[1] / "docs"
# For each guide: the picture, the report, and how much of its height is shown.
PICTURES = {
    "screening": [("screen", "package/report.html", 640)],
    "shortlisting": [("shortlist", "list.html", 700)],
    "releasing": [("compare", "comparison.html", 985), ("release", "package/report.html", 765)],
    "judging": [("judging", "grading.html", 1265)],
    "buying": [("vendor", "package/report.html", 640)],
    "comparing": [("rank", "ranking.html", 810)],
    "running": [("stress", "stress.html", 1000)],
    "building": [("lint", "lint.html", 800)],
}


def make_pictures(guide: str) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), sync_playwright() as playwright:
        run_page(DOCS / "guides" / f"{guide}.md")
        path = os.environ.get("SUFFICE_CHROMIUM") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=path).new_page(offline=True)
        for name, report, height in PICTURES[guide]:
            page.set_viewport_size({"width": 920, "height": height})
            page.goto(Path(report).resolve().as_uri())
            page.screenshot(path=DOCS / "images" / f"{name}.png")


if __name__ == "__main__":
    for guide in sys.argv[1:] or PICTURES:
        make_pictures(guide)
