"""Read the chapters in the order of `_toc.yml`, for the pages that are generated from them."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
NOTEBOOKS = ROOT / "nbs"
START = NOTEBOOKS / "00_start.ipynb"


@dataclass
class Chapter:
    name: str
    part: str
    cells: list

    @property
    def path(self):
        return NOTEBOOKS / f"{self.name}.ipynb"

    @property
    def topic(self):
        """The name without its number."""
        return self.name.partition("_")[2]

    @property
    def headings(self):
        """The title and each section's heading, by the anchor that JupyterLab gives it."""
        found = re.findall(r"^#{1,3} (.+)", self.prose, re.M)
        return {heading.replace(" ", "-"): heading for heading in found}

    @property
    def prose(self):
        return "\n\n".join(source(c) for c in self.cells if c["cell_type"] == "markdown")

    @property
    def title(self):
        return re.search(r"^# (.+)", self.prose, re.M)[1].strip()

    @property
    def link(self):
        """A Markdown link that works from any page."""
        return f"[{self.title}](/nbs/{self.name}.ipynb)"

    @property
    def needs(self):
        """The chapters that the "You need" paragraph links to."""
        paragraph = re.search(r"\*\*You need\*\*.*?(?=\n\s*\n|\Z)", self.prose, re.S)
        if paragraph is None:
            raise ValueError(f"{self.name} has no paragraph that starts with **You need**")
        return list(dict.fromkeys(linked_chapters(paragraph[0])))


def source(cell):
    return "".join(cell["source"])


def tags(cell):
    return set(cell["metadata"].get("tags", []))


def chapter_links(markdown):
    """Return each link to a chapter as (text, name, anchor)."""
    link = r"\[([^\[\]]*)\]\((?:(?:\.\./)+nbs/)?(\w+)\.ipynb(?:#([^)]*))?\)"
    return re.findall(link, markdown)


def linked_chapters(markdown):
    return [name for _, name, _ in chapter_links(markdown)]


def read_cells(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))["cells"]


def read_parts():
    return yaml.safe_load((ROOT / "_toc.yml").read_text(encoding="utf-8"))["parts"]


def read_chapters():
    """Return the chapters by name, in reading order."""
    return {
        path.stem: Chapter(path.stem, part["caption"], read_cells(path))
        for part in read_parts()
        for entry in part["chapters"]
        if (path := ROOT / f"{entry['file']}.ipynb").exists()
    }


def part_classes(chapters):
    """Give each part the CSS class that colours it, in the gallery and on the map alike."""
    parts = dict.fromkeys(chapter.part for chapter in chapters.values())
    return {part: f"gdl-part-{number}" for number, part in enumerate(parts)}
