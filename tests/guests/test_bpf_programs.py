"""The BPF programs under each kernel's verifier, and what only a guest may have done to it."""

import pathlib
import re
import sys

from cross import ARM64
from guest import SUITES, as_user, boot, setting, workload
from harness import TOP, count, folded, info
from stacks import StackCase, is_cut
from timed import UNSAMPLED, milliseconds

sys.path.append(str(TOP / "tests" / "structure"))
import verified  # noqa: E402

CPU1 = "/sys/devices/system/cpu/cpu1/online"


def programs():
    return {"crowd": workload("crowd.c", "-pthread", "-fomit-frame-pointer"),
            "timed": workload("timed.c", "-pthread"), "shares": workload("shares.c"),
            "with": workload("with_capabilities.c")}


def capability_mask(*names):
    header = (ARM64.sysroot / "usr/include/linux/capability.h").read_text()
    return sum(1 << int(re.search(rf"#define {name}\s+(\d+)", header)[1]) for name in names)


class Programs(StackCase):
    def check_version(self, linux):
        log = boot("export OPKIT_BPF_LOG=1; ulimit -l 64\n"
                   "operf -o limit.opa sh -c 'ulimit -l >limit'\n"
                   "operf -F 300 -o deep.opa crowd deep 300 </dev/null\n"
                   "operf -e cpu-clock -F 300 -o system.opa -s & sleep 3\n"
                   "crowd sparse 100 </dev/null; kill $!; wait\n"
                   "operf -o flat.opa --no-callgraph shares 100\n"
                   "operf -e cpu-clock -o short.opa unshare -pf --mount-proc "
                   "operf -e cpu-clock -o inner.opa timed short-threads 600 </dev/null\n",
                   programs(), linux=linux)
        self.assertNotRegex(log, "'take_sample'|'note_new_task'")
        self.assertEqual(pathlib.Path("limit").read_text(), "64\n")
        if linux != "5.10":
            self.assertNotIn("libbpf", log)
        for archive in ("deep.opa", "system.opa"):
            self.assertEqual(info(archive)["stack-copy"], str(1 << 20), log)
            stacks = {stack: n for stack, n in folded("--no-inlines", archive).items()
                      if "at_the_bottom" in stack}
            self.assertEqual([stack for stack in stacks if is_cut(stack)], [])
            self.assertEqual({"main" in stack for stack in stacks}, {True, False}, log)
        self.assertGreater(count(folded("flat.opa"), "sixty"), 30)
        for archive in ("short.opa", "inner.opa"):
            seen = milliseconds(archive, "comm:timed")
            self.assertLess(seen[UNSAMPLED], 0.1 * seen["all"])
            self.assertGreater(min(seen["first"], seen["second"]), 200)

    def test_each_verifier_accepts_them(self):
        for linux in SUITES:
            self.check_version(linux)
        verified.STAMP.write_text(verified.digest())

    def test_short_threads_on_cycles(self):
        boot("operf -o run.opa timed short-threads 1500 </dev/null", programs())
        seen = milliseconds("run.opa")
        self.assertLess(seen[UNSAMPLED], 0.1 * seen["all"])
        self.assertAlmostEqual(seen["first"] / seen["second"], 1, delta=0.3)

    def test_an_idle_machine_sleeps(self):
        interrupts = "grep arch_timer /proc/interrupts"
        log = boot(f"operf -e cpu-clock -o run.opa sh -c '{interrupts}; sleep 3; {interrupts}'", {})
        before, after = map(int, re.findall(r"^ *\d+: +(\d+)", log, re.M))
        self.assertLess(after - before, 1000)

    def test_a_cpu_that_comes_online_is_sampled(self):
        work = "sleep 4; taskset 2 shares 300"
        for name, recorder in (("command", f"operf -o run.opa sh -c '{work}'"),
                               ("user", as_user(f'operf -o run.opa sh -c "{work}"')),
                               ("system", f"operf -s -o run.opa & {work}; kill $!; wait")):
            for start in (0, 1):
                with self.subTest(f"{name} {start}"):
                    boot(setting("perf_event_paranoid", 2) + f"echo {start} >{CPU1}\n"
                         f"(sleep 2; echo 0 >{CPU1}; echo 1 >{CPU1}) &\n{recorder}",
                         programs(), cpus=2)
                    self.assert_whole(folded("--no-inlines", "run.opa", "cpu:1"), "main", "outer",
                                      "middle", "sixty", leaf="sixty", least=30)

    def test_the_service_starts_at_debians_paranoid_level(self):
        unit = (TOP / "record/operf/opkit.service.in").read_text()
        names = re.search(r"^AmbientCapabilities=(.*)", unit, re.M)[1].split()
        fewer = capability_mask(*(name for name in names if name != "CAP_SYS_ADMIN"))
        log = boot("cat /proc/sys/kernel/perf_event_paranoid >level\n"
                   f"with {fewer} operf -s -o no.opa --duration 0.1 || echo status $?\n"
                   "shares 600000 & usleep 100000\n"
                   f"with {capability_mask(*names)} operf -s -o run.opa --duration 0.3\nkill $!",
                   programs())
        self.assertEqual(pathlib.Path("level").read_text(), "3\n")
        self.assertRegex(log, "with CAP_SYS_ADMIN.*\nstatus 2")
        self.assert_whole(folded("--no-inlines", "run.opa", "comm:shares"), "main", "outer",
                          "middle", "sixty", leaf="sixty", least=50)
