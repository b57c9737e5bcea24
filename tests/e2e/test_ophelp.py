"""ophelp, against what perf stat can count here."""

import csv
import re
import xml.etree.ElementTree as ElementTree

from harness import Case, built, need, need_sampling, run


def listed(*options):
    return re.findall(r"^(\S+): \(counter: all\)\n\t.* \(min count: \d+\)$",
                      run("ophelp", *options).stdout, re.M)


class ThisMachine(Case):
    def setUp(self):
        super().setUp()
        need_sampling("kernel")

    def test_lists_what_perf_stat_can_count(self):
        need("perf")
        asked = ["cycles", "instructions", "branch-misses", "ref-cycles", "cpu-clock", "task-clock",
                 "page-faults", "context-switches", "cpu-migrations"]
        answer = run("perf", "stat", "-x,", "-e", ",".join(asked), "true").stderr
        # On a hybrid CPU, perf answers with names such as cpu_core/cycles/.
        supported = {row[2].strip("/").split("/")[-1] for row in csv.reader(answer.splitlines())
                     if len(row) > 2 and row[0] != "<not supported>"}
        names = listed()
        self.assertEqual(set(asked) & set(names), set(asked) & supported)
        self.assertEqual("CPU_CLK_UNHALTED" in names, "cycles" in supported)
        run("ophelp", "-e", "CPU_CLK_UNHALTED:100000", status=int("cycles" not in supported))

    def test_the_xml_has_the_same_events(self):
        root = ElementTree.fromstring(run("ophelp", "-X").stdout)
        self.assertEqual([event.get("event_name") for event in root.iter("event")], listed())
        self.assertEqual(root.find("event[@event_name='cpu-clock']").get("min_count"), "10000")
        self.assertEqual(root.find("header").get("title") + "\n", run("ophelp", "-r").stdout)

    def test_answers_scripts(self):
        default = run("ophelp", "-d").stdout.strip()
        self.assertEqual(run("ophelp", "-e", default, "cs:10", "--callgraph=5").stdout, "0 1 \n")
        self.assertEqual(run("ophelp", "-ei", "cs:0:1:0", "faults:10").stdout, "0 1 \n")
        self.assertEqual(run("ophelp", "context-switches").stdout, "3\n")
        self.assertEqual(run("ophelp", "-u", "LLC_MISSES:6000").stdout, "65\n")
        self.assertTrue(run("ophelp", "--usage").stdout.startswith("Usage: ophelp"))

    def test_refusals_name_the_cause(self):
        self.assert_refused('No such event "BOGUS"', "ophelp", "BOGUS")
        self.assert_refused("below the minimum 10000", "ophelp", "-e", "cpu-clock:100")
        self.assert_refused("needs an event", "ophelp", "-u")
        self.assert_refused("one argument too many", "ophelp", "cs", "faults")
        self.assert_refused("seccomp", built("forbid.c"), "ophelp")


class AnotherCpu(Case):
    def test_is_described_by_libpfm(self):
        skylake = ("ophelp", "-c", "i386/skylake")
        listing = run(*skylake, status=None)
        if "built without" in listing.stderr:
            self.skipTest("built without libpfm4")
        self.assertRegex(listing.stdout, r"\nL2_RQSTS: \(counter: all\)\n\t.*\n\tUnit masks \(def"
                                         r"ault 0xff\)\n\t-{10}\n(\t.*\n)*\t0x3f: \(name=MISS\) ")
        root = ElementTree.fromstring(run(*skylake, "-X").stdout)
        self.assertEqual(root.find("*[@event_name='L2_RQSTS']/*/*[@name='MISS']").get("mask"), "63")
        self.assertEqual(run(*skylake, "-E", "UOPS_ISSUED:1000:STALL_CYCLES").stdout,
                         f"{1 << 24 | 1 << 23}\n")
        hammer = ("ophelp", "-c", "x86-64/hammer")
        self.assertEqual(run(*hammer, "CPU_CLK_UNHALTED").stdout, "118\n")
        self.assertEqual(run(*hammer, "-u", "DATA_CACHE_REFILLS:1000:0x6").stdout, "6\n")
        self.assert_refused("unknown CPU type", "ophelp", "-c", "z80")
