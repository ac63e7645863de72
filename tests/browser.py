"""Lays a page out in real Chromium and says what a reader would see."""

import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
PROBE = """<script>
addEventListener("load", () => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  const spills = (a, b) => Math.max(b.left - a.left, a.right - b.right, b.top - a.top, a.bottom - b.bottom) > 2;
  const byId = (selector, read) => Object.fromEntries(all(selector).map(e => [e.closest("figure").id, read(e)]));
  document.documentElement.textContent = JSON.stringify({
    title: document.title,
    text: document.body.innerText,
    tags: [...new Set(all("body *").slice(0, -1).map(e => e.localName))],
    ids: all("[id]").map(e => e.id),
    links: all("*").flatMap(e => [...e.attributes]).filter(a => /^(src|href)$/.test(a.localName)).map(a => a.value),
    figures: byId("figure > svg", svg => all("text", svg).map(e => e.textContent)),
    tables: byId("figure table", table => [...table.rows].map(row => [...row.cells].map(e => e.textContent))),
    clipped: all("svg text").filter(e => spills(box(e), box(e.ownerSVGElement))).map(e => e.textContent),
    scrolls_sideways: document.documentElement.scrollWidth > innerWidth,
  });
});
</script>"""  # noqa: E501


def rendered(page, width=1100):
    """The probe's findings. Fails unless the page is self-contained and fits its window and figures."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")
    # Lifting the page's ban on scripts lets the probe run, and leaves escaping as the only guard.
    source = re.sub(r'<meta http-equiv="Content-Security-Policy".*?>', "", Path(page).read_text("utf-8"))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        probed = Path(folder, "page.html")
        probed.write_text(source.replace("</body>", PROBE + "</body>"), "utf-8")
        options = [f"--user-data-dir={folder}/profile", f"--window-size={width},900", "--dump-dom"]
        command = [chromium, *FLAGS, *options, probed.as_uri()]
        dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    seen = SimpleNamespace(**json.loads(html.unescape(dom[dom.index("{") : dom.rindex("}") + 1])))
    assert len(seen.ids) == len(set(seen.ids)), "ids repeat"
    assert not [link for link in seen.links if not link.startswith("data:") and link[1:] not in seen.ids]
    assert not seen.clipped, f"labels run off their figure: {seen.clipped}"
    assert not seen.scrolls_sideways
    return seen
