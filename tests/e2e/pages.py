"""Makes opview's pages, and uses them in a browser as a person would."""

import colorsys
import re

from browser import shared_browser
from harness import Case, need, run

FRAME_HEIGHT, MARGIN = 18, 6
# A name, a tooltip's figures or a row's cells, as the page words them.
CELLS = "[...e.children].map(cell => cell.textContent)"


def figures(samples, percent):
    """A cost as a table shows it. JavaScript rounds an exact half upwards."""
    text = "<0.01" if 0 < percent < 0.005 else f"{percent + 1e-9:.2f}"
    return f"{samples:,} {text}%" if samples else ""


def cost_of(row, prefix=""):
    return figures(row[f"{prefix}samples"], row[f"{prefix}percent"])


class PageCase(Case):
    def setUp(self):
        super().setUp()
        need("chromium")
        self.browser = shared_browser()
        self.browser.configure(height=1100)

    def view(self, *arguments, fragment=""):
        said = run("opview", *arguments).stderr
        self.browser.open("opview.html", fragment)
        self.addCleanup(lambda: self.assertEqual(self.browser.complaints(), []))
        return said

    def table(self):
        """The cells of the rows in sight, by the function's whole name."""
        return dict(self.browser.each("#table-rows .row",
                                      f"[e.querySelector('.name').title, {CELLS}]"))

    def costs(self):
        return {name: tuple(cells[:2]) for name, cells in self.table().items()}

    def calls(self, relation):
        """Samples by the name of each caller, or of each callee."""
        return dict(self.browser.each(f".{relation}s .row", "[e.querySelector('.name').title, "
                                      "Number(e.querySelector('small').innerText)]"))

    def choose(self, name):
        self.browser.click("#table-rows .name", name)

    def listing(self, tab):
        """The self and total cost, the line or address, and the text of each row."""
        self.browser.click(f"#tab-{tab}")
        return [[cell.strip() for cell in row]
                for row in self.browser.each(".listing .row:not(.heads)", CELLS)]

    def frame_at(self, depth, part):
        """The point in the graph, `part` of the way from left to right."""
        box = self.browser.bounds("#flame")
        return (round(box["x"] + MARGIN + part * (box["width"] - 2 * MARGIN)),
                round(box["y"] + MARGIN + (depth + 0.5) * FRAME_HEIGHT))

    def tooltip(self):
        """Its name, and its costs by their titles."""
        rows = self.browser.each("#tooltip:not([hidden]) tr", CELLS)
        return self.browser.text("#tooltip b"), {
            title: figures(int(re.sub(r"\D", "", samples)), float(percent.strip("<%")))
            for title, percent, samples, *_ in rows}

    def hover(self, depth, part):
        self.browser.mouse("Moved", *self.frame_at(depth, part))
        self.browser.settle()
        return self.tooltip()

    def colour_at(self, depth, part):
        """Hue, lightness and saturation, from the top of the frame, where no text is."""
        x, y = self.frame_at(depth, part)
        box = self.browser.bounds("#flame")
        return hls(self.browser.evaluate(
            f"[...document.getElementById('flame').getContext('2d').getImageData("
            f"{x - box['x']}, {y - box['y'] - 7}, 1, 1).data]"))

    def legend(self):
        """Hues by name."""
        keys = self.browser.each("#legend .swatch", "[e.parentNode.textContent, "
                                 "getComputedStyle(e).backgroundColor.match(/\\d+/g)]")
        return {name: hls(colour)[0] for name, colour in keys}

    def key_at(self, depth, part):
        """The entry of the legend that is nearest to the frame's colour."""
        hue, legend = self.colour_at(depth, part)[0], self.legend()
        return min(legend, key=lambda name: 0.5 - abs(abs(legend[name] - hue) - 0.5))

    def drag_range(self, first, last):
        """Between these parts of the time axis. Returns the range as a specification."""
        box = self.browser.bounds(".lane.top canvas")
        self.browser.drag(*((box["x"] + part * box["width"], box["y"] + 9)
                            for part in (first, last)))
        return "time:" + "-".join(self.browser.each("#from, #to", "e.value"))

    def fragment(self):
        return self.browser.evaluate("location.hash")


def hls(colour):
    return colorsys.rgb_to_hls(*(int(level) / 255 for level in colour[:3]))
