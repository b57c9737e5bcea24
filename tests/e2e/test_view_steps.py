"""The page as it is used step by step: Back, links, messages, the clock, and legibility."""

import re

import opa
from harness import WORKLOADS, compile_to, record
from pages import PageCase
from profiles import APP, IDLE, MAIN, START, busy_shop, frame, part, samples

# The least contrast of any text that is shown, against all that lies behind it.
CONTRAST = """(() => {
    const rgba = text => [...text.match(/[\\d.]+/g).map(Number), 1].slice(0, 4);
    const over = (top, back) => back.map((level, i) => top[i] * top[3] + level * (1 - top[3]));
    const behind = e => !e ? [255, 255, 255] : [getComputedStyle(e).backgroundColor,
        ...(getComputedStyle(e).backgroundImage.match(/rgba?\\(.*?\\)/) || [])]
        .reduce((back, top) => over(rgba(top), back), behind(e.parentElement));
    const light = colour => colour.map(level => ((level / 255 + 0.055) / 1.055) ** 2.4)
        .reduce((sum, level, i) => sum + level * [0.2126, 0.7152, 0.0722][i], 0.05);
    return Math.min(...[...document.querySelectorAll("#app *")].filter(e => e.checkVisibility() &&
        [...e.childNodes].some(node => node.nodeType === 3 && node.data.trim())).map(e => {
        const style = getComputedStyle(e), colour = rgba(style.color);
        colour[3] *= style.opacity;
        return light(over(colour, behind(e))) / light(behind(e));
    }));
})()"""


class Steps(PageCase):
    def back(self):
        before = self.fragment()
        self.browser.evaluate("history.back()")
        self.browser.wait_until(f"location.hash !== {before!r}")
        self.browser.settle()
        return self.fragment()

    def type_into(self, selector, text):
        self.browser.each(selector, "[e.focus(), e.select()].length")
        self.browser.press(*text)

    def test_back_undoes_one_step(self):
        self.view(busy_shop())
        steps = [self.fragment()]
        for selector, keys in (("#table", ["ArrowDown"] * 2), ("#divider", ["ArrowUp"] * 2),
                               ("#axis", ["ArrowRight"] * 2)):
            self.browser.evaluate(f"document.querySelector('{selector}').focus()")
            self.browser.press(*keys)
            steps.append(self.fragment())
        box = self.browser.bounds("#divider")
        self.browser.drag((300, box["y"] + 2), (300, box["y"] + 90))
        for text in ("load", "l", "walk"):
            steps.append(self.fragment())
            self.type_into("#search", text)
        self.assertEqual([self.back() for _ in steps], steps[::-1])

    def test_the_table_and_the_header_follow_the_selection(self):
        many = [opa.Sample((MAIN, frame(APP, f"f{n}", 0x1100 + 0x40 * n))) for n in range(50)]
        self.view(opa.write(self.here / "run.opa", many + samples(
            30, IDLE, pid=200, tid=200, process="tool", thread="tool")))
        self.browser.click_at(self.frame_at(2, 0.3), 8)
        self.assertEqual(self.browser.text("#chosen-name"), "main")
        self.assertEqual(self.browser.evaluate("table.scrollTop"), 0)
        self.assertIn("80 samples", self.browser.text("#summary"))
        self.browser.click(".lane-label", "tool")
        self.assertEqual(self.browser.text("#chosen-name"), "idle")
        self.assertIn("30 samples, 30.0 ms", self.browser.text("#summary"))

    def test_a_link_opens_its_lane(self):
        self.view(opa.write(self.here / "run.opa", [
            opa.Sample((MAIN,), pid=1 + n // 5, tid=n, process=f"p{n // 5}", thread=f"t{n}")
            for n in range(100)]))
        self.browser.click("#lanes .lane:last-child .twisty")
        self.browser.click(".lane-label", "t99")
        self.browser.open("opview.html", self.fragment())
        (lane,), (scroller,) = (self.browser.each(selector, "e.getBoundingClientRect().bottom")
                                for selector in (".lane.chosen", "#lane-scroll"))
        self.assertLessEqual(lane, scroller + 1)

    def test_bad_ranges_and_searches_for_places(self):
        self.view(busy_shop())
        for text, problem in (("abc", "in seconds"), ("99", "within the recording"), ("0.5", "")):
            self.type_into("#from", [*text, "Enter"])
            self.assertRegex(self.browser.text("#range-problem"), problem or "^$")
        self.browser.open("opview.html")
        for text, count in (("tool", 35), ("libsum", 62), ("sys_read ", 12), ("demo", 297)):
            self.type_into("#search", text)
            self.assertIn(f"matched ({count})", self.browser.text("#matched"))
            self.assertTrue(self.table())

    def test_the_time_of_day(self):
        self.browser.call("Emulation.setTimezoneOverride", timezoneId="Europe/Berlin")
        self.addCleanup(self.browser.call, "Emulation.setTimezoneOverride", timezoneId="")
        for minute in (0, 1, 5):
            part(self.here / "week", minute)
        self.view("week", f"since:@{START}")
        self.type_into("#from", [*"14:01:45", "Enter"])
        self.type_into("#to", [*"14:05:10", "Enter"])
        self.assertEqual({name: cost[0].split()[:1] for name, cost in self.costs().items()},
                         {"main": [], "minute1": ["15"], "minute5": ["10"]})
        self.assertIn("2024-03-05 14:01:45 to 14:05:10", self.browser.text("#summary"))
        self.browser.click("#clock")
        self.assertEqual(self.browser.each("#from, #to", "e.value"), ["105", "130"])

    def test_source_stays_beside_its_costs_and_is_legible_in_the_dark(self):
        source = re.sub(r"KEPT static (void sixty.*\n{\n.*)",
                        r"static inline \1 /*" + " long" * 80 + " */",
                        (WORKLOADS / "shares.c").read_text())
        (self.here / "wide.c").write_text(source)
        self.view(record(compile_to("wide", self.here / "wide.c", "-g"), 200),
                  fragment="#theme=dark")
        self.assertIn("opreport -l --inlines", self.browser.text("#inlines-remark"))
        self.assertIn("long long", self.browser.text(".hottest"))
        self.assertEqual(self.browser.evaluate("panel.scrollWidth - panel.clientWidth"), 0)
        self.assertGreater(self.browser.evaluate(CONTRAST), 4.5)
        self.browser.click("#no-inlines")
        self.assertNotIn("sixty", self.table())
