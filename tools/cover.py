"""Compose the README's picture from the chapters' figures. Run `python -m tools.cover`."""

from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont, ImageOps

from book._ext.chapters import ROOT, read_chapters
from book._ext.panels import best_panel, stored_figures

COVER = ROOT / "book" / "_static" / "cover.png"
WIDTH, HEIGHT, MARGIN = 1600, 560, 24
# A chapter, the number of one of its figures, and two lines of caption.
PANELS = [
    ("04_graph_fourier", 0, "Spectral filters", "synthetic noise on real roads"),
    ("09_residual_propagation", 0, "Graph networks", "the topics of cited papers"),
    ("24_poincare_ball", 1, "Curved spaces", "circles that are all one size"),
    ("20_graph_distance", 0, "Comparing graphs", "one molecule of a catalogue"),
]


def compose(chapters):
    cover = Image.new("RGB", (WIDTH, HEIGHT), "white")
    pen, step = ImageDraw.Draw(cover), (WIDTH - 2 * MARGIN) // len(PANELS)
    bold = ImageFont.truetype(findfont("DejaVu Sans:bold"), 28)
    plain = ImageFont.truetype(findfont("DejaVu Sans"), 22)
    for k, (name, number, subject, caption) in enumerate(PANELS):
        figure = list(stored_figures(chapters[name].cells).values())[number]
        size, left = (step - 2 * MARGIN, HEIGHT - 180), MARGIN + k * step
        panel = ImageOps.pad(best_panel(figure), size, Image.Resampling.LANCZOS, color="white")
        cover.paste(panel, (left + MARGIN, 40))
        pen.text((left + step / 2, HEIGHT - 88), subject, "#222832", bold, anchor="ms")
        pen.text((left + step / 2, HEIGHT - 50), caption, "#5b6470", plain, anchor="ms")
    return cover


if __name__ == "__main__":
    compose(read_chapters()).quantize(256, kmeans=1).save(COVER, optimize=True)
    print(f"{COVER}: {COVER.stat().st_size / 1000:.0f} kB")
