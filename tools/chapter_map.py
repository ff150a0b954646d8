"""Draw the welcome page's map of prerequisites with Graphviz: `python -m tools.chapter_map`."""

import re
import subprocess
import textwrap

from book._ext.chapters import part_classes, read_chapters
from book._ext.prerequisites import MAPS, prerequisite_graph

# Letters on a line, gap between columns in inches, and font size.
SIZES = {"wide": (22, 0.55, 14), "narrow": (11, 0.2, 11.5)}


def draw(chapters, size):
    letters, gap, font = SIZES[size]
    graph, colour = prerequisite_graph(chapters), part_classes(chapters)
    lines = [
        f"rankdir=LR ranksep={gap} nodesep=0.12 bgcolor=transparent",
        f"node [shape=box style=rounded fontname=Helvetica fontsize={font} margin=0.06]",
        "edge [arrowsize=0.5 tailport=e headport=w]",
    ]
    for name, chapter in chapters.items():
        title = chapter.title.partition(":")[0]
        label = "\\n".join(textwrap.wrap(title, letters, break_long_words=False))
        classes = colour[chapter.part] + ("" if graph.in_degree(name) else " gdl-start")
        link = f'href="../nbs/{name}.html" tooltip="{title}"'
        lines.append(f'"{name}" [label="{label}" class="{classes}" {link}]')
    lines += [f'"{a}" -> "{b}" [class="{colour[chapters[a].part]}"]' for a, b in graph.edges]
    source = "digraph {\n" + "\n".join(lines) + "\n}"
    svg = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, text=True, check=True)
    box, body = re.search(r'<svg.*?viewBox="(.*?)".*?>(.*)', svg.stdout, re.S).groups()
    # Two maps share a page, so they can have no ids. One with letters under 10 pixels scrolls.
    body = re.sub(r'<!--.*?-->\n| id="\w+"|<title>%\d+</title>\n', "", body)
    least = float(box.split()[2]) * 10 / font
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="gdl-{size}" viewBox="{box}" '
        f'style="min-width:{least:.0f}px" role="group" '
        f'aria-label="Map of prerequisites, which the list below repeats">'
        + body.replace("xlink:href", "href").replace("xlink:title", "aria-label")
    )


if __name__ == "__main__":
    for size, path in MAPS.items():
        path.write_text(draw(read_chapters(), size), encoding="utf-8")
