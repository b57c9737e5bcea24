"""What must not be tried on the machine that runs the tests: other kernels, and their settings."""

from guest import SUITES, as_user, boot, module, setting, workload
from harness import folded, has_run, info, rows, run, share_of, shares
from stacks import STACKS, StackCase

SHARES = {"sixty": 60, "thirty": 30, "ten": 10}


def programs():
    return {"shares": workload("shares.c"), "stacks": workload(*STACKS)}


def share_in_image(archive, image):
    return sum(row["percent"] for row in rows("-l", archive) if row["image"] == image)


class Kernels(StackCase):
    def assert_known_profile(self, *selection):
        self.assert_shares(shares(*selection), SHARES)
        self.assert_whole(folded("--no-inlines", *selection), "main", "outer", "middle", "sixty",
                          leaf="sixty")

    def test_each_version_records(self):
        for linux in SUITES:
            with self.subTest(linux):
                boot("operf -o run.opa shares 300\noperf -o signal.opa stacks signal\n"
                     "operf -o vdso.opa stacks vdso", programs(), linux=linux)
                self.assertTrue(info("run.opa")["kernel"].startswith(f"{linux}."))
                self.assertEqual(info("run.opa")["lost"], "0")
                self.assert_known_profile("run.opa")
                self.assert_whole(folded("--no-inlines", "signal.opa"), "main", "wait_for_signal",
                                  "interrupted", "__kernel_rt_sigreturn", "handler", "hot")
                self.assert_whole(folded("--no-inlines", "vdso.opa", "lib-image:[vdso]"), "main",
                                  "read_clock", "clock_gettime", leaf="read_clock")

    def test_a_system_call_is_followed_into_the_kernel(self):
        boot("operf -o run.opa stacks syscall", programs())
        self.assertGreater(share_of(folded("--no-inlines", "run.opa"), lambda s: has_run(
            s, "make_system_calls", "getppid", "el0t_64_sync", "el0t_64_sync_handler")), 40)

    def test_a_modules_samples(self):
        boot("insmod /bin/brd.ko rd_nr=1 rd_size=32768\n"
             "operf -F 5000 -o run.opa dd if=/dev/zero of=/dev/ram0 count=50000 oflag=direct",
             {"brd.ko": module("brd")})
        self.assertGreater(share_of(folded("run.opa"), lambda s: "brd_submit_bio" in s), 2)
        in_module = {row["symbol"] for row in rows("-l", "run.opa") if row["image"] == "[brd]"}
        self.assertIn("brd_submit_bio", in_module)
        # Its PLT follows the function that unloads it, which never runs here.
        self.assertFalse(in_module & {"cleanup_module", "brd_exit", "$x"})

    def test_hidden_kernel_addresses(self):
        boot(setting("kptr_restrict", 2) + "operf -o run.opa stacks syscall", programs())
        done = run("opreport", "-l", "run.opa")
        self.assertIn("kptr_restrict", done.stderr)
        self.assertNotIn("kallsyms", done.stdout)
        self.assertGreater(share_in_image("run.opa", "/no-vmlinux"), 40)
        self.assert_whole(folded("--no-inlines", "run.opa"), "main", "make_system_calls", "getppid",
                          leaf="getppid")

    def test_paranoid_3_refuses_an_ordinary_user(self):
        log = boot(setting("perf_event_paranoid", 3)
                   + as_user("operf -o run.opa touch ran") + " || echo status $?", {})
        self.assertIn("sysctl kernel.perf_event_paranoid=2", log)
        self.assertIn("status 2", log)
        self.assertEqual(sorted(path.name for path in self.here.iterdir()), ["log", "status"])

    def test_paranoid_2_gives_user_space(self):
        log = boot(setting("perf_event_paranoid", 2) + as_user(
            "operf -o run.opa shares 300 && operf -o calls.opa stacks syscall"), programs())
        self.assertIn("sampling cycles", log)
        self.assertIn("user space only", log)
        self.assert_known_profile("run.opa")
        self.assertFalse([row for row in rows("-l", "calls.opa")
                          if row["image"] in ("/proc/kallsyms", "/no-vmlinux")])

    def test_an_offline_cpu(self):
        boot("echo 0 >/sys/devices/system/cpu/cpu1/online\n"
             "taskset 1 operf -o run.opa taskset 4 shares 500", programs(), cpus=3)
        self.assertEqual(info("run.opa")["cpus"], "2")
        # The emulator runs its CPUs in turns, which distorts shares.
        for leaf in SHARES:
            self.assert_whole(folded("--no-inlines", "run.opa", "cpu:2"), "main", "outer", "middle",
                              leaf, leaf=leaf, least=10)

    def test_the_whole_system(self):
        # The emulator gives a busy CPU nearly all of its turns, so the recorder starts first.
        boot("operf -e cpu-clock -s -o run.opa & sleep 3\nshares 600; kill $!; wait", programs(),
             cpus=2)
        self.assert_whole(folded("--no-inlines", "run.opa", "comm:shares"), "main", "outer",
                          "middle", "sixty", leaf="sixty", least=100)

    def test_cycles_with_a_count(self):
        boot("operf -e CPU_CYCLES:2000000 -o run.opa shares 600", programs())
        self.assert_known_profile("run.opa")
        # The emulated clock runs at 1 GHz.
        self.assertAlmostEqual(int(info("run.opa")["samples"]), 300, delta=30)

    def test_each_version_samples_all_cycles(self):
        for linux in SUITES:
            with self.subTest(linux):
                boot("operf -o run.opa shares 600", programs(), linux=linux)
                listed = rows("-l", "run.opa")
                self.assertAlmostEqual(sum(row["weight"] for row in listed) / 6e8, 1, delta=0.1)
                self.assertLess(share_in_image("run.opa", "[unsampled]"), 10)
                self.assertAlmostEqual(int(info("run.opa")["samples"]), 650, delta=150)

    def test_multiplexed_counters_add_up(self):
        events = ",".join(f"instructions:{250000 + n}" for n in range(12))
        log = boot(f"operf --no-callgraph -e {events} -o run.opa shares 600", programs())
        self.assertIn("was multiplexed", log)
        for n in range(12):
            listed = rows("-l", "run.opa", f"count:{250000 + n}")
            # The emulated CPU takes 4 ns for an instruction.
            self.assertAlmostEqual(sum(row["weight"] for row in listed) / 1.5e8, 1, delta=0.15)
            self.assertGreater(sum(row["percent"] for row in listed
                                   if row["symbol"] == "[unsampled]"), 30)
