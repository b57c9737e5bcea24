"""opreport's layouts, on profiles whose numbers were worked out by hand."""

import csv
import io
import json
import pathlib
import textwrap
import xml.etree.ElementTree as ElementTree

import opa
from harness import Case, folded, rows, run
from profiles import APP, DRAW, IDLE, LOAD, MAIN, SUM, frame, samples, shop

PREAMBLE = """\
CPU: Test CPU, speed 2500 MHz (estimated)
Counted cpu-clock events (test event) with a unit mask of 0x00 (No unit mask) count 1000000
"""
RULE = "-" * 79
EVENTS = (opa.CPU_CLOCK, opa.Event("page-faults-of-note", 10, "faults", 0x41))


class Layout(Case):
    def setUp(self):
        super().setUp()
        opa.write(self.here / "shop.opa", shop())

    def write(self, *arguments, **options):
        return opa.write(self.here / "other.opa", *arguments, **options)

    def assert_report(self, arguments, expected, archive="shop.opa", preamble=PREAMBLE):
        expected = textwrap.dedent(expected).replace("<TAB>", "\t").replace("<RULE>", RULE)
        self.assertEqual(run("opreport", *arguments.split(), archive).stdout, preamble + expected)


class Text(Layout):
    def test_image_summary(self):
        archive = self.write(shop() + samples(50, IDLE))
        self.assert_report("", """\
            cpu-clock:1000000|
              samples|      %|
            ------------------
                  200 80.0000 shop
            <TAB>cpu-clock:1000000|
            <TAB>  samples|      %|
            <TAB>------------------
            <TAB>      150 75.0000 shop
            <TAB>       50 25.0000 libsum.so
                   50 20.0000 tool
            """, archive)
        self.assertEqual(run("opreport", "-n", "-%", "-f", "-t", "21%", archive).stdout,
                         "      200 80.0000 /srv/bin/shop\n\t      150 60.0000 /srv/bin/shop\n"
                         "\t       50 20.0000 /usr/lib/libsum.so\n")
        self.assertEqual(run("opreport", "-n", "-m", "lib", "-r", archive).stdout,
                         "       50 20.0000 libsum.so\n       50 20.0000 tool\n"
                         "      150 60.0000 shop\n")
        self.assertEqual(run("opreport", "-nx", "shop.opa").stdout, "      150 100.000 shop\n")

    def test_symbols(self):
        self.assert_report("-l", """\
            samples  %        image name               symbol name
            100      50.0000  shop                     load
            50       25.0000  libsum.so                sum
            30       15.0000  shop                     draw(int)
            20       10.0000  shop                     walk
            """)
        self.assert_report("-law -x -Dnone --threshold=15", """\
            vma      samples  cum. samples  %        cum. %     symbol name
            00401100 100      100           66.6667  66.6667    load
            00401200 30       130           20.0000  86.6667    _Z4drawi
            """)

    def test_several_applications(self):
        self.assert_report("-l -s app-name,symbol -i load,sum,idle", """\
            samples  %        image name               app name                 symbol name
            100      50.0000  shop                     shop                     load
            50       25.0000  libsum.so                shop                     sum
            50       25.0000  tool                     tool                     idle
            """, self.write(shop() + samples(50, IDLE)))

    def test_symbol_filters(self):
        def names(*options):
            return [row["raw_symbol"] for row in rows("-l", *options, "shop.opa")]

        for pattern in ("_Z4drawi", "draw(int)", "draw", "dr*"):
            self.assertEqual(names("-i", pattern), ["_Z4drawi"])
        self.assertEqual(names("-i", "load,sum", "-e", "sum"), ["load"])
        self.assertEqual(names("-s", "vma", "-r"), ["walk", "_Z4drawi", "load", "sum"])
        self.assert_report("-l -i nothing", "samples  %        symbol name\n")

    def test_tiny_percentages(self):
        archive = self.write(samples(1, LOAD, weight=10**6 - 5) + samples(1, DRAW, weight=5))
        done = run("opreport", "-ln", archive)
        self.assertEqual(done.stdout, "1        99.9995  load\n1        5.0e-04  draw(int)\n")
        self.assertIn("differ in weight", done.stderr)

    def test_details(self):
        self.assert_report("-d -i load,walk", """\
            vma      samples  %        symbol name
            00401100 100      83.3333  load
              00401104 75       75.0000
              00401109 25       25.0000
            00401300 20       16.6667  walk
              00401304 20       100.000
            """)

    def test_call_graph(self):
        self.assert_report("-c -i sum,walk,main", """\
            samples  %        image name               symbol name
            <RULE>
              10       20.0000  shop                     draw(int)
              40       80.0000  shop                     load
            50       71.4286  libsum.so                sum
              50       100.000  libsum.so                sum [self]
            <RULE>
              20       50.0000  shop                     main
              20       50.0000  shop                     walk
            20       28.5714  shop                     walk
              20       50.0000  shop                     walk
              20       50.0000  shop                     walk [self]
            <RULE>
            0              0  shop                     main
              140      70.0000  shop                     load
              40       20.0000  shop                     draw(int)
              20       10.0000  shop                     walk
              0              0  shop                     main [self]
            <RULE>
            """)

    def test_trees(self):
        self.assert_report("--tree -t 15", """\
            total    total %  self     self %   image name               symbol name
            200      100.000  0              0  shop                     main
            140      70.0000  100      50.0000  shop                       load
            40       20.0000  40       20.0000  libsum.so                    sum
            40       20.0000  30       15.0000  shop                       draw(int)
            """)
        self.assert_report("--bottom-up -t 20", """\
            total    total %  self     self %   image name               symbol name
            100      50.0000  100      50.0000  shop                     load
            100      50.0000  0              0  shop                       main
            50       25.0000  50       25.0000  libsum.so                sum
            40       20.0000  0              0  shop                       load
            40       20.0000  0              0  shop                         main
            """)

    def test_events_side_by_side(self):
        archive = self.write(samples(3, LOAD) + samples(1, DRAW)
                             + samples(8, DRAW, event=1, weight=10), events=EVENTS)
        preamble = PREAMBLE + ("Counted page-faults-of-note events (test event) with a unit mask "
                               "of 0x41 (as recorded) count 10\n")
        self.assert_report("-l", """\
            samples  %        samples  %        symbol name
            3        75.0000  0              0  load
            1        25.0000  8        100.000  draw(int)
            """, archive, preamble)
        self.assert_report("", """\
            cpu-clock:1000000|page-faults-of...|
              samples|      %|  samples|      %|
            ------------------------------------
                    4 100.000         8 100.000 shop
            """, archive, preamble)
        self.assert_refused("choose one", "opexport", "--format=folded", archive)

    def test_threads_and_cpus_side_by_side(self):
        archive = self.write(samples(3, LOAD, tid=102, cpu=1) + samples(1, DRAW, tid=101), split=3)
        self.assert_refused("conflicts with parameter cpu. Suggestion: specify tid: or --merge tid",
                            "opreport", archive)
        self.assert_report("-l -m cpu", """\
            Processes with a thread ID of 101
            Processes with a thread ID of 102
            samples  %        samples  %        symbol name
            1        100.000  0              0  draw(int)
            0              0  3        100.000  load
            """, archive)
        self.assertIn("Samples on CPU 1\n            cpu:0|            cpu:1|\n",
                      run("opreport", "-m", "tgid", archive).stdout)
        self.assertEqual(run("opreport", "-n", "-m", "all", archive).stdout,
                         "        4 100.000 shop\n")

    def test_a_split_archive_adds_up_with_a_plain_one(self):
        archive = self.write(samples(3, LOAD, tid=102, cpu=1) + samples(1, DRAW), split=3)
        self.assertEqual(run("opreport", "-nx", archive, "shop.opa").stdout,
                         "      154 100.000 shop\n")

    def test_output_file(self):
        self.assertEqual(run("opreport", "shop.opa", "-l", "--output-file=é x").stdout, "")
        self.assertEqual(pathlib.Path("é x").read_text(), run("opreport", "-l", "shop.opa").stdout)
        self.assert_refused("is a recording", "opreport", "-o", "shop.opa", "shop.opa")
        self.assert_refused("No space left", "opreport", "-o", "/dev/full", "shop.opa")

    def test_rejected_command_lines(self):
        for words in ("-g", "-a", "-w", "-i x", "-s vma", "-c -d", "-X -a", "-l -%", "-m lib -x",
                      "-t 101", "-t 0,5", "-s size", "--sym", "--compare", "-p /no/such/dir"):
            self.assert_refused("opreport: ", "opreport", *words.split(), "shop.opa")
        self.assert_refused("opreport: --bogus: unknown option", "opreport", "--bogus")


class Formats(Layout):
    def test_json_and_csv_agree(self):
        for report in ([], ["-l"], ["-d"], ["-c"], ["--tree"], ["--bottom-up"]):
            from_json = rows(*report, "shop.opa")
            text = run("opreport", "--format=csv", *report, "shop.opa").stdout
            from_csv = list(csv.DictReader(io.StringIO(text)))
            self.assertEqual([list(row) for row in from_csv], [list(row) for row in from_json])
            self.assertEqual([(row["image"], int(row["samples"])) for row in from_csv],
                             [(row["image"], row["samples"]) for row in from_json])

    def test_json_fields(self):
        archive = self.write(shop(), losses=[(0, 7), (2, 3)])
        done = run("opreport", "-l", "-i", "draw", "--format=json", archive)
        self.assertEqual(json.loads(done.stdout), {
            "report": "symbols", "samples": 30, "lost": 7, "lost_records": 0, "throttled": 3,
            "complete": True, "rows": [{
                "event": "cpu-clock", "tgid": None, "tid": None, "cpu": None,
                "application": APP.path, "image": APP.path, "symbol": "draw(int)",
                "raw_symbol": "_Z4drawi", "inlined": False, "address": "0x401200", "file": None,
                "line": None, "samples": 30, "weight": 30000000, "percent": 100}]})
        self.assertIn("throttled sampling 3 times", done.stderr)

    def test_folded(self):
        twin = frame(APP, "load", 0x1800)
        archive = self.write(samples(2, MAIN, DRAW, SUM) + samples(1, LOAD, twin, root=opa.CUT))
        self.assertEqual(folded(archive), {
            ("demo", "main", "draw(int)", "sum"): 2,
            ("demo", "[truncated]", "load [0x401100]", "load [0x401800]"): 1})

    def test_names_stay_text(self):
        name = '=cmd|"a,b";<x>&\\\n\x1b[2J\udcff é'
        shown = '=cmd|"a,b";<x>&\\\\x0a\\x1b[2J\\xff é'
        archive = self.write(samples(1, frame(opa.Image(name), name, 0), process=name))
        self.assertEqual(run("opreport", "-ln", archive).stdout, f"1        100.000  {shown}\n")
        self.assertEqual(rows("-l", archive)[0]["symbol"], shown)
        text = run("opreport", "-l", "--format=csv", archive).stdout
        self.assertEqual(next(csv.DictReader(io.StringIO(text)))["symbol"], "'" + shown)
        profile = ElementTree.fromstring(run("opreport", "-X", archive).raw)
        self.assertEqual(profile.find("symboltable/symboldata").get("name"), shown)
        self.assertEqual(folded(archive), {(shown.replace(";", ":"),) * 2: 1})
        self.assertNotIn("\x1b", run("oparchive", "--info", archive).stdout)


class Xml(Layout):
    def parse(self, *arguments):
        self.profile = ElementTree.fromstring(run("opreport", "-X", *arguments).raw)
        return self.profile

    def counts(self, parent):
        """By symbol name, for the symbols directly in the element."""
        names = {s.get("id"): s.get("name") for s in self.profile.iter("symboldata")}
        return {names[s.get("idref")]: int(s.findtext("count")) for s in parent.findall("symbol")}

    def test_binaries_and_modules(self):
        profile = self.parse("-t", "15", "shop.opa")
        self.assertEqual([child.tag for child in profile],
                         ["options", "setup", "binary", "symboltable"])
        self.assertEqual(profile.attrib, {
            "schemaversion": "3.1", "cputype": "x86-64", "processor": "Test CPU", "mhz": "2500",
            "title": "opreport -X -t 15 shop.opa "})
        self.assertEqual(profile.find("setup/eventsetup").attrib, {
            "id": "0", "eventname": "cpu-clock", "unitmask": "0", "setupcount": "1000000"})
        self.assertEqual(self.counts(profile.find("binary")), {"load": 100, "draw(int)": 30})
        self.assertEqual(self.counts(profile.find("binary/module")), {"sum": 50})
        self.assertEqual(int(profile.findtext("binary/count")), 150)
        self.assertEqual(profile.find("symboltable/symboldata").get("startingaddr"), "00401100")

    def test_details_and_call_graph(self):
        profile = self.parse("-d", "shop.opa")
        symbol = profile.find("binary/symbol")
        self.assertEqual((symbol.get("detaillo"), symbol.get("detailhi")), ("0", "1"))
        self.assertEqual([(d.get("vmaoffset"), int(d.findtext("count")))
                          for d in profile.find("detailtable/symboldetails")],
                         [("401104", 75), ("401109", 25)])
        symbol = self.parse("-c", "shop.opa").find("binary/symbol")
        self.assertEqual([child.tag for child in symbol], ["callers", "callees", "count"])
        self.assertEqual([self.counts(m) for m in symbol.find("callers")], [{"main": 140}])
        self.assertEqual([self.counts(m) for m in symbol.find("callees")],
                         [{"load": 100}, {"sum": 40}])
        self.assertEqual(symbol.find("callees/module/symbol").get("self"), "true")

    def test_threads_and_classes(self):
        profile = self.parse(self.write(samples(3, LOAD, tid=102, cpu=1)
                                        + samples(1, DRAW, tid=101), split=3))
        self.assertEqual([c.attrib for c in profile.find("classes")],
                         [{"name": "c0", "cpu": "0"}, {"name": "c1", "cpu": "1"}])
        self.assertEqual(profile.find("process").attrib, {"pid": "100", "name": APP.path})
        threads = {t.get("tid"): (t.find("count").get("class"), self.counts(t.find("module")))
                   for t in profile.iter("thread")}
        self.assertEqual(threads, {"101": ("c0", {"draw(int)": 1}), "102": ("c1", {"load": 3})})
