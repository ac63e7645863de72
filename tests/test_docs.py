"""The manual cannot go stale: its `sh` and `python` blocks run, and its links lead somewhere."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    str(path.relative_to(ROOT))
    for where in ("*.md", "docs/*.md", "results/**/*.md")
    for path in ROOT.glob(where)
)
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
# A page's Python blocks share their variables, as in one session.
READER = """
import json, subprocess, sys, textwrap
variables = {"__name__": "__main__"}
for language, code in json.load(sys.stdin):
    print(code, flush=True)
    if language == "python":
        exec(textwrap.dedent(code), variables)
    else:
        subprocess.run(["bash", "-euo", "pipefail", "-c", textwrap.dedent(code)], check=True)
"""


def blocks(page):
    return [(language, code) for _, language, code in BLOCK.findall((ROOT / page).read_text())]


def examples(page):
    return [(language, code) for language, code in blocks(page) if language in ("sh", "python")]


def prose(path):
    return BLOCK.sub("", path.read_text())


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)])
def test_the_examples_run_in_an_empty_folder(python, tmp_path, page):
    python("-c", READER, input=json.dumps(examples(page)), cwd=tmp_path)


def test_no_example_escapes_under_another_name():
    """`console` marks what cannot run in a test, and `text` output."""
    assert "docs/fit.md" in PAGES and examples("docs/fit.md")
    others = {"bash", "shell", "py", "python3", "pycon"}
    assert [page for page in PAGES for language, _ in blocks(page) if language in others] == []


def test_relative_links_lead_somewhere():
    broken = []
    for page in PAGES:
        text = re.sub(r"`[^`\n]*`", "", prose(ROOT / page))
        for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text):
            target = ((ROOT / page).parent / unquote(name) if name else ROOT / page).resolve()
            found = target.exists() and target.is_relative_to(ROOT.resolve())
            if not found or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
                broken.append(f"{page}: {name}#{anchor}")
    assert broken == []
