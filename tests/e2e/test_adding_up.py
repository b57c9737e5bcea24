"""Several recordings, hosts or events in one report: each keeps its own names and counts."""

import opa
from harness import Case, rows, run
from profiles import APP, IDLE, LOAD, frame, samples

MASKED = [opa.Event("l2", 1000, "events", mask) for mask in (1, 16)]


class AddingUp(Case):
    def write(self, name, *contents, **options):
        return opa.write(self.here / f"{name}.opa", *contents, **options)

    def test_one_build_whose_code_has_moved_in_its_file(self):
        first = self.write("first", samples(1, LOAD))
        for size, loads in ((0x1000, [3]), (0x2000, [2, 1])):
            moved = APP._replace(layout=(0xf00, size, 0x401000))
            second = self.write("second", samples(2, frame(moved, "load", 0x1000))
                                + samples(4, frame(moved, "draw", 0x1100)))
            run("oparchive", "-o", "both.opa", first, second)
            for words in ((first, second), ("both.opa",)):
                self.assertEqual(
                    [(row["symbol"], row["address"], row["samples"]) for row in rows("-l", *words)],
                    [("draw", "0x401200", 4), *(("load", "0x401100", n) for n in loads)])

    def test_a_bundle_of_part_of_a_run_has_no_call_counts(self):
        whole = self.write("whole", samples(1, LOAD) + samples(1, LOAD, tid=101, time=2 * 10**9),
                           records=opa.tagged(6, {1: 1, 2: 100, 6: {1: "m", 2: 7, 3: 7}}))
        run("oparchive", "-o", "cut.opa", whole, "tgid:100")
        self.assertEqual([row["calls"] for row in rows("--calls", "cut.opa")], [7])
        for word in ("time:1-", "tid:101"):
            run("oparchive", "-o", "cut.opa", whole, word)
            self.assert_refused("left out the call counts", "opreport", "--calls", "cut.opa")

    def test_the_faults_of_other_hosts_do_not_count(self):
        good = self.write("good", samples(5, LOAD), host="good")
        bad = self.write("bad", samples(5, LOAD), host="bad", losses=[(0, 9), (2, 1)],
                         records=opa.tagged(7, {1: "trouble"}))
        gate = ("opreport", "--fail-above=5")
        sides = ("{", good, "}", "{", good, bad, "}")
        self.assertIn("trouble", self.assert_refused("no verdict", *gate, *sides).stderr)
        self.assertNotIn("warning", run(*gate, "host:good", *sides).stderr)

    def test_repacking_does_not_hide_damage(self):
        good, cut = self.write("good", samples(5, LOAD)), self.here / "cut.opa"
        cut.write_bytes(good.read_bytes()[:-10])
        run("oparchive", "-o", "once.opa", cut)
        run("oparchive", "-o", "twice.opa", "--redact", good, "once.opa")
        for name in ("once.opa", "twice.opa", self.write("a", samples(5, LOAD), is_salvaged=True)):
            self.assertIn('"complete": false', run("opreport", "--format=json", name).stdout)
            self.assertIn("complete: no", run("oparchive", "--info", name).stdout)
            self.assert_refused("no verdict", "opreport", "--fail-above=5",
                                "{", good, "}", "{", name, "}")

    def test_each_recording_is_one_run(self):
        def change(old, *new):
            return rows("--compare", "-m", "unitmask", "comm:demo", "host:testhost",
                        "{", old, "}", "{", *new, "}")[0]["cost_change"]

        old, double = self.write("old", samples(4, LOAD)), self.write("double", samples(8, LOAD))
        self.assertEqual(change(old, self.write("empty", []), double), 0)
        self.assertEqual(change(old, double, self.write("x", samples(1, LOAD, process="x"))), 0)
        self.assertEqual(change(old, old, self.write("far", samples(1, LOAD), host="far")), 0)
        one = self.write("one", samples(4, LOAD), events=MASKED[:1])
        two = self.write("two", samples(2, LOAD) + samples(2, LOAD, event=1), events=MASKED)
        self.assertEqual(change(one, two), 0)

    def test_events_that_differ_only_in_unit_mask(self):
        both = self.write("both", [opa.Sample((LOAD,), event=i) for i in range(3)],
                          events=[*MASKED, opa.Event("l3", 1000, "events", 2)])
        self.assertEqual([row["event"] for row in rows("-l", both)], ["l2:0x1", "l2:0x10", "l3"])
        self.assertEqual([row["event"] for row in rows("-l", both, "unit-mask:0x10")], ["l2"])
        self.assert_refused("unit-mask:0x1 or unit-mask:0x10", "opexport", "--format=folded", both,
                            "event:l2")

    def test_each_side_of_a_graph_has_its_own_losses(self):
        old, new = (self.write(n, samples(5, LOAD), losses=[(0, n)]) for n in (3, 4))
        run("opview", "-o", "a.svg", "{", old, "}", "{", new, "}")
        self.assertIn("; 4 lost; the old side lost 3", (self.here / "a.svg").read_text())

    def test_cut_stacks_of_merged_applications_are_in_no_image(self):
        archive = self.write("a", samples(1, LOAD) + samples(1, IDLE, root=opa.CUT))
        self.assertEqual({row["image"] for row in rows("-c", "-m", "lib", archive)
                          if row["symbol"] == "[truncated]"}, {"[truncated]"})
