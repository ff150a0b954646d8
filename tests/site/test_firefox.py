"""A smoke test in the system's Firefox, which Playwright cannot drive, over WebDriver BiDi."""

import json
import os
import re
import shutil
import subprocess
from contextlib import closing

import pytest
from websocket import create_connection

from tests.site.pages import SETTLED

pytestmark = pytest.mark.site


class Firefox:
    def __init__(self, socket):
        self.socket = socket
        self.send("session.new", capabilities={})
        self.tab = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 0, "method": method, "params": params}))
        answer = json.loads(self.socket.recv())
        assert answer["type"] == "success", answer
        return answer["result"]

    def visit(self, url):
        self.send("browsingContext.navigate", context=self.tab, url=url, wait="complete")
        self.evaluate(f"({SETTLED})()")

    def evaluate(self, expression, context=None):
        target = {"context": context or self.tab}
        answer = self.send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert answer["type"] == "success", answer
        return answer["result"].get("value")


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    path = os.environ.get("FIREFOX") or shutil.which("firefox-esr") or shutil.which("firefox")
    assert path, "install Firefox, or give its path in FIREFOX"
    profile = tmp_path_factory.mktemp("firefox")
    command = [path, "--headless", "--remote-debugging-port=0", "--profile", profile]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(
                found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line))
            )
            with closing(create_connection(f"{url}/session", 120, suppress_origin=True)) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


def test_a_chapter_has_its_maths_and_a_working_figure(firefox, site):
    firefox.visit(f"{site}/nbs/08_correct_and_smooth.html")
    count = "document.querySelectorAll('article .math {}').length".format
    assert firefox.evaluate(count("mjx-container")) == firefox.evaluate(count("")) > 50
    (tab,) = firefox.send("browsingContext.getTree", root=firefox.tab)["contexts"]
    redraws = """{
        const [slider, svg] = ["input[type=range]", "svg"].map(tag => document.querySelector(tag));
        const before = svg.innerHTML;
        slider.value = slider.value == slider.max ? slider.min : slider.max;
        slider.dispatchEvent(new Event("input", {bubbles: true}));
        svg.innerHTML != before;
    }"""
    assert firefox.evaluate(redraws, tab["children"][0]["context"])


def test_search_finds_a_section(firefox, site):
    firefox.visit(f"{site}/search.html?q=Mobius")
    assert firefox.evaluate("document.querySelector('#search-results a').text") == "Möbius addition"
