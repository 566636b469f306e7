"""Hooks for `make site`, so that the same pages read well in the repository and on the site."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[1]


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Pages link to the examples, which lie outside docs/."""
    for path in sorted((ROOT / "examples").rglob("*")):
        if path.suffix in (".py", ".toml"):
            files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    if page.file.src_uri.startswith("verbs/"):
        page.title = page.file.name
    # SuperFences reads a block's title only in quotes.
    markdown = re.sub(r"^(```\w+ title=)(\S+)$", r'\1"\2"', markdown, flags=re.MULTILINE)
    return re.sub(r"\]\(\.\./((?:\.\./)*examples/)", r"](\1", markdown)
