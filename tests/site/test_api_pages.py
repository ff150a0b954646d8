"""The API pages: no name is left out, no entry is blank, and an example can be copied."""

import inspect
import pydoc
import subprocess
import sys

import pytest
from bs4 import BeautifulSoup
from sphinx.util.inventory import InventoryFile

from tests.public import public_names
from tests.site.pages import PAGES

pytestmark = pytest.mark.site


def test_every_public_name_is_on_a_page(built):
    with (built / "objects.inv").open("rb") as file:
        inventory = InventoryFile.load(file, "", lambda _, page: page)
    listed = {name for kind, names in inventory.items() if kind.startswith("py:") for name in names}
    # A function or class may be listed under another of its names.
    shown = {
        id(v) for v in map(pydoc.locate, listed) if inspect.isfunction(v) or inspect.isclass(v)
    }
    assert [n for n, v in public_names().items() if n not in listed and id(v) not in shown] == []


@pytest.mark.parametrize("name", [name for name in PAGES if name.startswith("book/api/")])
def test_an_entry_has_words_its_import_path_and_each_argument(built, name):
    soup = BeautifulSoup((built / f"{name}.html").read_text(encoding="utf-8"), "html.parser")
    faults = []
    for entry in soup.select("dl.py"):
        signature, body = entry.dt, entry.dd
        fields = body.select(":scope > .field-list strong, :scope > .attribute .sig-name")
        described = {field.text.lstrip("*") for field in fields}
        arguments = {span.text.partition("=")[0] for span in signature.select(".sig-param > .n")}
        top = not entry.find_parent("dl", class_="py")
        path = not top or "".join(p.text for p in signature.select(".sig-prename")).startswith(
            "gdlbook"
        )
        if not (body.text.strip() and path and arguments <= described):
            faults.append(signature.text.strip())
    assert faults == []


@pytest.mark.parametrize("name", ["spectral.train_gcn", "training.seeded"])
def test_a_copied_example_runs(page, site, tmp_path, name):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"{site}/book/api/{name.partition('.')[0]}.html")
    page.locator(f"[id='gdlbook.{name}'] + dd .copybtn").click()
    code = page.evaluate("navigator.clipboard.readText()")
    assert f"import {name.partition('.')[2]}" in code
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
