"""The site's pages, and how to open one and wait until it has settled."""

import re

from book._ext.chapters import ROOT, read_chapters

PAGES = re.findall(r"(?:root|file): (\S+)", (ROOT / "_toc.yml").read_text(encoding="utf-8"))
INTERACTIVE = [name for name, c in read_chapters().items() if b"<iframe" in c.path.read_bytes()]
PHONE = {"width": 360, "height": 740}
SETTLED = """async () => {
    await window.MathJax?.startup?.promise;
    await document.fonts.ready;
    await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
}"""


def visit(page, site, name):
    page.goto(f"{site}/{name}.html")
    page.add_style_tag(content="* { scroll-behavior: auto !important }")
    page.evaluate(SETTLED)
