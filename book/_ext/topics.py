"""Read the pages under Results and Speed, in the order of `_toc.yml`."""

import re
from dataclasses import dataclass

import yaml

from book._ext.chapters import ROOT, linked_chapters, read_chapters, read_parts


@dataclass
class Topic:
    """A page whose first paragraph is its verdict.

    It belongs to the part of the chapter that its line "Chapter:" links to, or else to the `part`
    in its front matter. A page with neither is left out of the overview.
    """

    kind: str
    name: str
    text: str

    @property
    def title(self):
        return re.search(r"^# (.+)", self.text, re.M)[1]

    @property
    def link(self):
        """A Markdown link that works from any page."""
        return f"[{self.title}](/book/{self.kind}/{self.name}.md)"

    @property
    def verdict(self):
        return " ".join(re.search(r"^# .+\n\n((?:.+\n?)+)", self.text, re.M)[1].split())

    @property
    def chapter(self):
        line = re.search(r"^Chapter: .+", self.text, re.M)
        return linked_chapters(line[0])[0] if line else None

    def part(self, chapters):
        if self.chapter:
            return chapters[self.chapter].part
        front = re.match(r"---\n(.*?)\n---\n", self.text, re.S)
        return yaml.safe_load(front[1]).get("part") if front else None


def read_topics(kind):
    """Return the pages under "results" or "speed", by name."""
    entries = {entry["file"]: entry for part in read_parts() for entry in part["chapters"]}
    paths = [ROOT / f"{section['file']}.md" for section in entries[f"book/{kind}"]["sections"]]
    return {path.stem: Topic(kind, path.stem, path.read_text(encoding="utf-8")) for path in paths}


def by_part(topics):
    """Group topics by the parts of the book, in its order."""
    chapters = read_chapters()
    parts = {chapter.part: [] for chapter in chapters.values()}
    for topic in topics:
        if part := topic.part(chapters):
            if part not in parts:
                raise ValueError(f"{topic.name}.md names the part {part!r}, which has no chapter")
            parts[part].append(topic)
    return {part: members for part, members in parts.items() if members}
