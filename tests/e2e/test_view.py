"""opview's page in a real browser, and its static graph. Figures must equal opreport's."""

import collections
import os
import pathlib
import random
import re
import shutil
from xml.etree import ElementTree

import opa
from browser import SHIFT
from harness import (WORKLOADS, Case, built, compile_to, functions_of, image_of, line_of,
                     nameless_frame, record, rows, run)
from jdks import JAVA_WORKLOADS, all_jdks, subject
from pages import PageCase, cost_of, figures
from profiles import (APP, DRAW, KERNEL, LOAD, MAIN, SUM, WALK, busy_shop, frame, samples, shop)

HOSTILE = ("</script><script>window.hacked=1</script>", "<img src=x onerror=hacked=1>",
           "]]><!-- \"a\" & 'b' \\", "café ☃")
SVG = "{http://www.w3.org/2000/svg}"


def reported(*selection):
    """Each function's self and total cost. A tree tells the total: that of its outermost calls."""
    own = {row["symbol"]: cost_of(row) for row in rows("-l", "--inlines", "-m", "all", *selection)}
    callers, totals = {0: ()}, collections.defaultdict(lambda: [0, 0])
    for row in rows("--tree", "-t", "0", "-m", "all", *selection):
        name = row["symbol"]
        callers[row["id"]] = (*callers[row["parent"]], name)
        if name not in callers[row["parent"]]:
            totals[name] = [totals[name][0] + row["samples"], totals[name][1] + row["percent"]]
    return {name: (own.get(name, ""), figures(*total)) for name, total in totals.items()}


def reported_calls(name, relation):
    return {arc["other_symbol"]: arc["samples"] for arc in rows("-c", "run.opa")
            if (arc["symbol"], arc["relation"]) == (name, relation)}


def placed(tree):
    """Gives a tree's rows the middle of their frames, which stand widest first from the left."""
    free = {0: 0}
    for row in tree:
        free[row["id"]] = free[row["parent"]]
        free[row["parent"]] += row["percent"] / 100
        yield row, free[row["id"]] + row["percent"] / 200


class Graph(PageCase):
    def test_frames_equal_the_trees_of_opreport(self):
        self.view(busy_shop(), "comm:demo")
        for option, first_depth in (("--tree", 2), ("--bottom-up", 1)):
            for row, part in placed(rows(option, "run.opa", "comm:demo")):
                name, costs = self.hover(first_depth + row["depth"], part)
                self.assertEqual((name, costs["Total"], costs["Self"]),
                                 (row["symbol"], cost_of(row), cost_of(row, "self_")))
            self.browser.click("#inverted")

    def test_zooming_and_going_back(self):
        self.view(opa.write(self.here / "run.opa", shop()))
        self.browser.click_at(self.frame_at(3, 0.8))
        self.assertEqual([self.hover(3, part)[0] for part in (0.01, 0.99)], ["draw(int)"] * 2)
        self.assertEqual(self.hover(4, 0.2)[1]["Total"], "10 5.00%")
        self.assertEqual(self.hover(4, 0.3)[0], "")
        self.assertIn("draw(int)", self.browser.text("#chosen-name"))
        self.browser.evaluate("history.back()")
        self.browser.wait_until("!filters.textContent")
        self.assertEqual(self.hover(3, 0.01)[0], "load")
        self.browser.click_at(self.frame_at(3, 0.95), SHIFT)
        self.assertEqual((self.browser.text("#chosen-name"), self.hover(3, 0.01)[0]),
                         ("walk", "load"))

    def test_search_counts_a_sample_once(self):
        self.view(busy_shop())
        whole = sum(row["weight"] for row in rows("run.opa"))
        for typed, focus in (("WAL", "walk"), ("/^(sum|load)$/", "sum,load"), ('"draw"', "draw")):
            self.browser.press("Escape", "/", *typed)
            found = rows("run.opa", f"focus:{focus}")
            count, percent = figures(sum(row["samples"] for row in found),
                                     100 * sum(row["weight"] for row in found) / whole).split()
            self.assertEqual(self.browser.text("#matched"), f"{percent} matched ({count})")
        self.assertEqual(list(self.table()), ["draw(int)"])
        self.browser.press("Enter")
        self.assertEqual(self.hover(3, 0.01)[0], "draw(int)")
        for typed, answer in (("/(/", "not a regular expression"), ("absent", "no match")):
            self.browser.press("Escape", "/", *typed)
            self.assertEqual(self.browser.text("#matched"), answer)

    def test_focus_joins_all_calls_of_a_function(self):
        self.view(opa.write(self.here / "run.opa", shop()))
        self.choose("sum")
        self.browser.press("f", "i")
        self.assertEqual([(name, costs["Total"]) for name, costs in (
            self.hover(0, 0.5), self.hover(1, 0.7), self.hover(1, 0.9))],
            [("sum", "50 25.00%"), ("load", "40 20.00%"), ("draw(int)", "10 5.00%")])

    def test_cut_stacks_losses_and_the_kernel_are_seen(self):
        cut = samples(20, SUM, application=APP, root=opa.CUT)
        self.view(opa.write(self.here / "run.opa", samples(60, MAIN, KERNEL) + cut,
                            losses=[(0, 7)]))
        self.assertEqual([self.key_at(*at) for at in ((2, 0.5), (3, 0.5), (2, 0.9))],
                         ["native", "kernel", "missing frames"])
        self.assertEqual(self.hover(2, 0.9)[0], "[truncated]")
        self.assertIn("25.00% cut stacks 7 samples lost", self.browser.text("#flaws"))
        self.browser.click("#flaws button", "lost")
        self.assertIn("7 samples (8.05%) were lost", self.browser.text("#about"))
        opa.write(self.here / "old.opa", samples(60, MAIN), losses=[(0, 3)])
        self.view(*"{ old.opa } { run.opa }".split())
        self.assertIn("7 new samples lost 3 old samples lost", self.browser.text("#flaws"))

    def test_labels_of_cxx_functions(self):
        labels = {"_ZN4shop5tallyIdEElRKSt6vectorIT_SaIS2_EE": "shop::tally",
                  "_ZNKSt4lessIiEclERKiS2_": "std::less::operator()",
                  "_ZlsIiERSoS0_RK3BoxIT_E": "operator<<", "_Znwm": "operator new",
                  "_ZN12_GLOBAL__N_14stepEv.cold": "step", "_ZN3BoxIiEptEv": "Box::operator->",
                  "_ZZ4mainENKUliE_clEi": "main::{lambda#1}::operator()"}
        self.view(opa.write(self.here / "run.opa", [
            opa.Sample((frame(APP, raw, 0x1000 + 0x40 * i),)) for i, raw in enumerate(labels)]))
        self.assertCountEqual(self.browser.texts("#table-rows .name"), labels.values())
        self.assertEqual(self.costs(), reported("run.opa"))


class Table(PageCase):
    def test_costs_and_sorting(self):
        self.view(busy_shop())
        self.assertEqual(self.costs(), reported("run.opa"))
        by_self = [row["symbol"] for row in rows("-l", "run.opa")]
        self.assertEqual(list(self.table()), by_self + ["main"])
        self.browser.click("#sort-total")
        self.assertEqual(next(iter(self.table())), "main")
        for is_reversed in (False, True):
            self.browser.click("#sort-name")
            self.assertEqual(list(self.table()), sorted(by_self + ["main"], reverse=is_reversed))

    def test_callers_and_callees(self):
        self.view(busy_shop())
        for name in ("walk", "load"):
            if name == "walk":
                self.choose(name)
            else:
                self.browser.click(".callees .row", name)
            for relation in ("caller", "callee"):
                self.assertEqual(self.calls(relation), reported_calls(name, relation))


class Timeline(PageCase):
    def test_a_range_and_threads_filter_everything_and_a_link_shares_them(self):
        self.view(busy_shop())
        time = self.drag_range(0.8, 0.3)
        self.assertRegex(time, r"time:0\.(59|60?)\d*-1\.(59|60?)\d*$")
        self.assertEqual(self.costs(), reported("run.opa", time))
        self.browser.click(".lane-label", "painter")
        self.assertEqual(self.costs(), reported("run.opa", time, "tid:101"))
        self.browser.click(".lane-label", "tool", SHIFT)
        self.browser.press("i")
        self.browser.click_at(self.frame_at(1, 0.1))
        expected = reported("run.opa", time, "tid:101,200")
        self.browser.open("opview.html", self.fragment())
        self.assertEqual(self.costs(), expected)
        name, costs = self.hover(1, 0.99)
        self.assertEqual((name, costs["Self"]), ("walk", expected["walk"][0]))
        self.browser.press("0")
        self.assertEqual(self.costs(), reported("run.opa"))

    def test_everything_works_by_keyboard(self):
        self.view(busy_shop())

        def tab_to(name):
            for _ in range(40):
                if self.browser.evaluate(f"document.activeElement.matches('{name}')"):
                    return
                self.browser.press("Tab")
            self.fail(f"Tab does not reach {name}")

        tab_to("#from")
        self.browser.press(*"0.5", "Tab", *"1", "Enter")
        self.assertEqual(self.costs(), reported("run.opa", "time:0.5-1"))
        tab_to("#axis")
        self.browser.press("ArrowRight", "+")
        self.assertEqual(self.costs(), reported("run.opa", "time:0.5-1.5"))
        self.browser.press("Escape", "Tab", "Tab", "Tab", "Tab", "Enter")
        self.assertEqual(self.costs(), reported("run.opa", "comm:demo"))
        tab_to("#flame")
        self.browser.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight")
        self.assertEqual(self.tooltip()[0], "draw(int)")
        self.browser.press("Enter")
        self.assertIn("zoom: draw", self.browser.text("#filters"))
        tab_to("#table")
        self.browser.press("End")
        self.assertEqual(self.browser.text("#chosen-name"), "main")

    def test_an_empty_selection_gives_a_message(self):
        self.view(busy_shop(), fragment="#range=5-6")
        self.assertIn("No samples are in this selection", self.browser.text("main"))
        self.browser.click("#empty button")
        self.assertEqual(self.costs(), reported("run.opa"))
        os.remove("opview.html")
        self.assert_refused("too strict", "opview", "run.opa", "comm:absent")
        self.assert_refused("no samples are left", "opview", "run.opa", "-i", "absent")
        self.assertEqual(os.listdir(), ["run.opa"])

    def test_a_garbled_link_shows_the_whole_profile(self):
        self.view(busy_shop(), fragment="#range=x-&span=9-1&event=7&lanes=%&zoom=9.9&fn=-1"
                  "&focus=1e9&sort=toString&tab=no&split=NaN")
        self.assertEqual(self.costs(), reported("run.opa"))

    def test_events_hosts_and_samples_with_no_times_or_stacks(self):
        events = (opa.Event("unused", 1), opa.CPU_CLOCK, opa.Event("faults", 1, "events"))
        for host, leaf in (("north", SUM), ("south", LOAD)):
            opa.write(self.here / f"{host}.opa", samples(3, leaf, event=1, root=3)
                      + samples(2, WALK, event=1, root=3) + samples(4, DRAW, event=2, root=3),
                      events, host=host)
        both = ("north.opa", "south.opa")
        self.view(*both)
        self.assertEqual(self.browser.texts("#event"), ["cpu-clock faults"])
        self.assertIn("north and south · Test CPU · 2 recordings", self.browser.text("#summary"))
        self.assertEqual(self.drag_range(0.2, 0.6), "time:-")
        self.browser.click(".lane-label", "south")
        self.assertEqual(self.costs(), reported(*both, "event:cpu-clock", "host:south"))
        self.browser.evaluate("document.getElementById('event').focus()")
        self.browser.press("ArrowDown")
        self.assertEqual(self.costs(), reported(*both, "event:faults"))


class RangeFields(PageCase):
    def test_typing_after_a_click_replaces_the_number(self):
        self.view(busy_shop())
        for ends in (("0", "1"), ("0.5", "1.5")):
            for field, text in zip(("#from", "#to"), ends):
                self.browser.click(field)
                self.browser.press(*text)
            self.browser.press("Enter")
            self.assertEqual(self.fragment(), "#range=" + "-".join(ends))


class Difference(PageCase):
    def test_two_builds_under_two_names(self):
        rebuilt = APP._replace(path="/srv/bin/shop2", build_id=b"\7" * 20)
        main, load, draw = (frame(rebuilt, one.name, one.start + 64) for one in (MAIN, LOAD, DRAW))
        opa.write(self.here / "old.opa", shop())
        opa.write(self.here / "new.opa", samples(170, main, draw, process="new")
                  + samples(80, main, load, process="new"))
        sides = ("{", "old.opa", "}", "{", "new.opa", "}")
        self.view(*sides, fragment="#basis=share&widths=new")
        table = self.table()
        for row in rows("-l", *sides):
            change = f"{row['percent'] - row['old_percent']:+.2f} pt".replace("-", "−")
            self.assertEqual(table[row["symbol"]][:2], [cost_of(row) or "gone", change])
        self.assertEqual([self.key_at(3, part) for part in (0.3, 0.9)],
                         ["larger share", "smaller share"])
        name, costs = self.hover(3, 0.3)
        self.assertEqual((name, costs["Total, old"], costs["Total, new"]),
                         ("draw(int)", "40 20.00%", "170 68.00%"))
        self.browser.open("opview.html", "#widths=old")
        self.assertEqual(self.hover(3, 0.95)[0], "walk")
        self.assertEqual(self.table()["draw(int)"][1], "+140 ms")

        run("opview", "-o", "change.svg", *sides)
        boxes = boxes_of("change.svg")
        for title, strongest in (("draw(int) (170 samples, 68.00%; was 40, 20.00%)", 0),
                                 ("load (80 samples, 32.00%; was 140, 70.00%)", 2)):
            colour = list(bytes.fromhex(boxes[title, 3].get("fill")[1:]))
            self.assertEqual(colour.index(max(colour)), strongest)
        opa.write(self.here / "old.opa", shop(), [opa.Event("cycles", 1)])
        self.assert_refused("no event in common", "opview", *sides)

    def view_a_sixfold_gain(self, old_runs=1):
        """Over two seconds, load's 500 ms go, and draw's 100 ms stay."""
        def spread(some):
            return [one._replace(time=i * 2 * 10**9 // len(some)) for i, one in enumerate(some)]

        old = [opa.write(self.here / f"old{i}.opa", spread(
            samples(500, MAIN, LOAD, pid=i, tid=i) + samples(100, MAIN, DRAW, pid=i, tid=i)),
            start=(i + 1) * 10**10) for i in range(old_runs)]
        opa.write(self.here / "new.opa", spread(samples(100, MAIN, DRAW)))
        self.view("{", *old, "}", "{", "new.opa", "}")

    def changes(self):
        return {name: cells[1] for name, cells in self.table().items() if cells[1]}

    def test_a_faster_program_opens_as_an_improvement(self):
        self.view_a_sixfold_gain(old_runs=2)
        self.assertIn("600 ms → 100 ms per run (−83.3%)", self.browser.text("#summary"))
        self.assertEqual(self.table()["load"][:2], ["gone", "−500 ms"])
        self.assertEqual(self.changes(), {"load": "−500 ms"})
        self.assertEqual((self.hover(3, 0.3)[0], self.key_at(3, 0.3)), ("load", "costs less"))

    def test_one_side_alone_shows_no_changes(self):
        self.view_a_sixfold_gain()
        for side, draw in (("old", "100 16.67%"), ("new", "100 100.00%")):
            self.browser.click(".lane-label", f"{side}: ")
            self.assertIn(f"only the {side} side", self.browser.text("#summary"))
            self.assertEqual(self.changes(), {})
            self.assertEqual(self.table()["draw(int)"][0], draw)
            self.assertEqual(self.key_at(2, 0.5), "native")

    def test_per_second_a_range_divides_by_its_seconds(self):
        self.view_a_sixfold_gain()
        self.browser.evaluate("""profile.facts.per = "second";
            Object.assign(profile.facts.events[0], {divisor: 2, oldDivisor: 2});
            changeState({range: "0-0.5"})""")
        self.assertIn("300 ms → 50.0 ms per second", self.browser.text("#summary"))


class Appearance(PageCase):
    def test_light_dark_and_narrow(self):
        def lightness():
            return self.browser.evaluate(
                "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] / 255")

        self.browser.configure(width=360, height=700, scheme="dark")
        self.view(busy_shop(), "--title", "long " * 60, fragment="#range=0.5-1.5&search=load")
        self.assertLess(lightness(), 0.2)
        self.assertEqual(self.browser.evaluate("document.documentElement.scrollWidth"),
                         self.browser.evaluate("document.documentElement.clientWidth"))
        self.assertEqual(self.hover(2, 0.3)[0], "main")
        self.browser.configure(scheme="dark")
        self.browser.open("opview.html", "#theme=light")
        self.assertGreater(lightness(), 0.9)
        line = self.browser.bounds("#divider")
        self.browser.drag((100, line["y"] + 2), (100, line["y"] - 100))
        self.assertAlmostEqual(self.browser.bounds("#divider")["y"], line["y"] - 100, delta=10)

    def test_names_and_source_stay_text(self):
        source = self.here / "<b>café.c"
        source.write_bytes(f"/* {HOSTILE[0]} \x01 */\r\n\t{HOSTILE[1]}\r\n".encode() + b"\xff\0!")
        program = self.here / "my program.c"
        program.write_text(f'#line 2 "{source}"\nint main(void) {{ return 0; }}\n')
        compile_to("program", program, "-g")
        image = image_of(self.here / "program")
        main = nameless_frame(image, functions_of("program")["main"][0])
        opa.write(self.here / "run.opa", [
            opa.Sample((main, frame(APP, name, 0x40 * i)), process=name, thread=name, pid=i)
            for i, name in enumerate(HOSTILE)], host=HOSTILE[0])
        self.view("run.opa", "--title", HOSTILE[0], fragment="#search=<img")
        self.browser.press("0")
        self.assertCountEqual(self.table(), HOSTILE + ("main",))
        self.assertEqual(self.browser.evaluate("document.title"), HOSTILE[0])
        self.choose("main")
        self.assertEqual([row[3] for row in self.listing("source")],
                         [f"/* {HOSTILE[0]} \\x01 */", HOSTILE[1], "\\xff\\x00!"])
        self.assertEqual(self.browser.evaluate(
            "[window.hacked, document.images.length, document.scripts.length]"), [None, 0, 1])
        self.assertEqual(len(self.browser.heard("Network.requestWillBeSent")), 1)
        policy = self.browser.each("meta[http-equiv=Content-Security-Policy]", "e.content")[0]
        self.assertTrue(policy.startswith("default-src 'none';"))
        self.assertEqual({re.sub("-.*", "", word) for word in re.findall(r"'(\S+)'", policy)},
                         {"none", "script", "sha256"})
        self.assertNotRegex(policy, r"[:*]")

        run("opview", "-o", "graph.svg", "--title", HOSTILE[2], "run.opa")
        self.assertLessEqual({(f"{name} (1 sample, 25.00%)", 3) for name in HOSTILE},
                             set(boxes_of("graph.svg")))

    def test_a_damaged_page_says_so(self):
        run("opview", busy_shop())
        page = pathlib.Path("opview.html")
        page.write_text(page.read_text().replace('id="data-tree">', 'id="data-tree">AAAA'))
        self.browser.open(page)
        self.assertIn("the file is damaged", self.browser.text("body"))


class LittleRoom(PageCase):
    """What is given up for a page to fit is said, and changes no more than is said."""

    FUNCTIONS = [frame(APP, f"f{i}", 0x2000 + 0x40 * i) for i in range(8)]

    def view_in_little_room(self, stacks):
        chance = random.Random(2)
        opa.write(self.here / "run.opa", [
            opa.Sample(stack, time=chance.randrange(10**10)) for stack in stacks])
        run("opview", "-o", "least.html", opa.write(self.here / "one.opa", samples(1, MAIN)))
        size = os.path.getsize("least.html") + 9000
        said = self.view("run.opa", f"--max-size={size / 1e6}")
        self.assertIn("some detail was given up", said)
        self.assertLessEqual(os.path.getsize("opview.html"), size)
        return self.browser.text("#dropped")

    def test_times_are_rounded(self):
        said = self.view_in_little_room([(MAIN, self.FUNCTIONS[i % 3]) for i in range(4000)])
        self.assertRegex(said, r"small, times are rounded down to \d+\S* ms\. Each")
        time = self.drag_range(0.313, 0.577)
        self.assertEqual(self.costs(), reported("run.opa", time))

    def test_recursion_is_folded(self):
        chance = random.Random(3)
        said = self.view_in_little_room(
            [(MAIN, *[WALK] * 99, *chance.choices((LOAD, DRAW, SUM), k=1500), self.FUNCTIONS[i % 8],
              *chance.choices((LOAD, DRAW), k=100)) for i in range(25)])
        self.assertRegex(said, r"small, repeated recursion is folded beyond 100 calls\. Each")
        self.assertEqual({name: cells[0] for name, cells in self.costs().items() if cells[0]},
                         {row["symbol"]: cost_of(row) for row in rows("-l", "run.opa")})
        self.choose("load")
        for relation in ("caller", "callee"):
            self.assertEqual(self.calls(relation), reported_calls("load", relation))

    def test_rare_stacks_are_pruned(self):
        chance = random.Random(4)
        said = self.view_in_little_room(
            [(MAIN, *chance.choices(self.FUNCTIONS, k=16)) for _ in range(1200)])
        self.assertIn("are [pruned], so totals may be too low", said)
        costs, expected = self.costs(), reported("run.opa")
        self.assertEqual(costs.pop("[pruned]")[0], "")
        self.assertEqual(costs["main"], expected["main"])
        self.assertEqual({name: cost[0] for name, cost in costs.items()},
                         {name: cost[0] for name, cost in expected.items()})


class Programs(PageCase):
    def assert_lines_equal_the_report(self, listing, function, *selection):
        expected = collections.Counter()
        for row in rows("-d", "-g", "--inlines", *selection):
            if row["symbol"] == function and row["line"]:
                expected[str(row["line"])] += row["samples"]
        self.assertEqual({line: int(own.split()[0]) for own, _, line, *_ in listing if own},
                         expected)

    def test_source_and_assembly_follow_the_range(self):
        archive = record(built("inlines.c", "-g"))
        selection = (archive, "lib-image:inlines")
        self.view(*selection)
        self.assertLess(os.path.getsize("opview.html"), 10**6)
        selection += (self.drag_range(0.2, 1),)
        self.browser.press(*"/container", "Escape")
        self.assertEqual(self.costs()["core"], reported(*selection)["core"])
        self.choose("container")
        listing = self.listing("source")
        self.assert_lines_equal_the_report(listing, "container", *selection)
        call = next(row for row in listing if row[2] == str(line_of("inlines.c", "inline wrapper")))
        self.assertEqual((call[1], call[3]), (self.costs()["wrapper"][1],
                                              "wrapper();    /* line: inline wrapper */"))
        self.assertEqual(
            {int(address, 16): own for own, _, address, *_ in self.listing("assembly") if own},
            {int(row["address"], 16): cost_of(row) for row in rows("-d", *selection)
             if row["symbol"] == "container"})

        self.browser.press(*"/container", "Enter", "Escape")
        depth = next(depth for depth in range(9) if self.hover(depth, 0.1)[0] == "container")
        self.assertEqual([self.key_at(depth + i, 0.1) for i in range(2)], ["native", "inlined"])
        self.browser.click("#inlines")
        self.assertEqual({name: cost[0] for name, cost in self.costs().items() if cost[0]},
                         {row["symbol"]: cost_of(row) for row in rows("-l", *selection)})

    def test_a_bundle_needs_no_files_and_code_can_be_left_out(self):
        source = shutil.copy(WORKLOADS / "shares.c", self.here)
        run("oparchive", "-o", "bundle.opa", record(compile_to("shares", source, "-g"), 200))
        os.remove(source)
        os.remove("shares")
        self.view("bundle.opa")
        self.choose("sixty")
        self.assertIn("/* line: sixty */", self.browser.text(".hottest"))
        self.assertTrue(any(own for own, *_ in self.listing("assembly")))
        self.view("bundle.opa", "--no-code", fragment="#tab=source")
        self.assertIn("made without source", self.browser.text("#panel"))

    def assert_counters_equal_the_report(self, *selection):
        counters = {row["counter"]: row["value"] for row in rows("--counters", *selection)}
        lanes = dict(self.browser.each(".lane-label",
                                       "[e.firstChild.textContent, e.lastChild.textContent]"))
        for name in ("gc.count", "rt.safepoints"):
            self.assertEqual(lanes[name], str(counters[name]))
        self.assertLessEqual({"GC pauses", "Safepoints"}, set(lanes))

    def test_java_with_its_counters(self):
        archive = record(all_jdks()[0].java, "-XX:+UseSerialGC",
                         *subject("spin", "collect", "spin", "collect", "briefly"))
        self.view(archive, "-d", JAVA_WORKLOADS, "focus:Subject.stir")
        self.assertIn("JIT", self.legend())
        self.browser.click(".twisty[aria-label*='Other counters']")
        self.assert_counters_equal_the_report(archive)
        self.assert_counters_equal_the_report(archive, self.drag_range(0.6, 1))
        self.browser.press("0", *'/"Subject.stir"')
        self.assertIn("/* line: stir */", self.browser.text(".hottest"))
        self.assert_lines_equal_the_report(self.listing("source"), "long Subject.stir(long)",
                                           archive, "focus:Subject.stir")


def boxes_of(path):
    """Rectangles by their title and depth."""
    boxes = [(group.findtext(f"{SVG}title"), group.find(f"{SVG}rect"))
             for group in ElementTree.parse(path).iter(f"{SVG}g")]
    levels = sorted({int(box.get("y")) for _, box in boxes})
    return {(title, levels.index(int(box.get("y")))): box for title, box in boxes}


class StaticGraph(Case):
    def test_boxes_equal_the_tree_of_opreport(self):
        run("opview", "-o", "Graph.SVG", busy_shop(losses=[(0, 7)]), "comm:demo")
        boxes, tree = boxes_of("Graph.SVG"), rows("--tree", "run.opa", "comm:demo")
        self.assertEqual(len(boxes), len(tree) + 2)
        top = boxes["all (297 samples, 100.00%)", 0]
        for row, part in placed(tree):
            title = f"{row['symbol']} ({cost_of(row).replace(' ', ' samples, ')})"
            box = boxes[title, row["depth"] + 2]
            self.assertAlmostEqual(float(box.get("x")) + float(box.get("width")) / 2,
                                   float(top.get("x")) + part * float(top.get("width")), delta=1)
        self.assertIn("297 samples of cpu-clock; 7 lost", pathlib.Path("Graph.SVG").read_text())

    def test_outputs_and_options(self):
        busy_shop()
        self.assertTrue(run("opview", "-o", "-", "run.opa").stdout.startswith("<!DOCTYPE html>"))
        self.assert_refused("will not be overwritten", "opview", "-o", "run.opa", "run.opa")
        self.assert_refused("cannot write no/page.html", "opview", "-o", "no/page.html", "run.opa")
        self.assert_refused("give megabytes", "opview", "--max-size=big", "run.opa")
