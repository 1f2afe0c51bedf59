"""The manual's snippets run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from tefd_bayes.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("models/*.md")]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_snippets_run(page):
    namespace = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for line in re.findall(r"^\$ tefd (.*)", code.replace("\\\n", ""), re.MULTILINE):
            result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
            assert result.exit_code == 0, f"tefd {line}\n{result.output}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)\s]+)\)", BLOCK.sub("", page.read_text("utf-8"))):
        name, _, anchor = target.partition("#")
        destination = page.parent / name if name else page
        assert destination.exists(), target
        assert not anchor or anchor in anchors(destination), target
