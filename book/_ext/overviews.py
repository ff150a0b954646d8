"""{verdicts} results, or {verdicts} speed: each topic's verdict and counts, part by part."""

from docutils import nodes
from sphinx.util.docutils import SphinxDirective

from book._ext import scorecard, speed_chart
from book._ext.topics import by_part, read_topics

TALLIES = {"results": scorecard.tally, "speed": speed_chart.tally}


class Verdicts(SphinxDirective):
    required_arguments = 1

    def run(self):
        self.env.note_reread()
        sections = []
        for part, topics in by_part(read_topics(self.arguments[0]).values()).items():
            section = nodes.section("", nodes.title(text=part), *map(self.entry, topics))
            section["names"].append(nodes.fully_normalize_name(part))
            self.state.document.note_implicit_target(section, section)
            sections.append(section)
        return sections

    def entry(self, topic):
        verdict = topic.verdict
        if topic.chapter:
            number = int(topic.chapter.partition("_")[0])
            verdict += f" [Chapter\xa0{number}](/nbs/{topic.chapter}.ipynb)"
        title, quoted = self.parse_text_to_nodes(f"{topic.link}\n\n{verdict}")
        tally = f'<p class="gdl-tally">{TALLIES[topic.kind](topic.name)}</p>'
        counts = nodes.raw("", tally, format="html")
        return nodes.container("", title, counts, quoted, classes=["gdl-topic"])


def setup(app):
    app.add_directive("verdicts", Verdicts)
