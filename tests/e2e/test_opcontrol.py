"""opcontrol and its daemon. They record the whole machine, so tests select their own processes."""

import os
import pathlib
import re
import resource
import select
import shutil
import signal
import socket
import sys

from harness import (BIN, NOBODY, TIMEOUT, Case, built, folded, has_run, info, need, need_root,
                     need_sampling, rows, run, share_of)
from jdks import agent_file, all_jdks, classes, java_for_agents

USER_SPACE = "lib-image-exclude:kallsyms,no-vmlinux"


def end_daemon(pidfd):
    try:
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
    except ProcessLookupError:
        pass
    os.close(pidfd)


class Control(Case):
    def setUp(self):
        super().setUp()
        self.addCleanup(shutil.rmtree, self.here)
        self.addCleanup(os.chdir, self.here.parent)
        # Longer than a socket's address may be.
        self.session = self.here / ("long" * 30) / "session #1"
        self.current = self.session / "samples" / "current.opa"
        self.log = self.session / "samples" / "oprofiled.log"
        self.daemonrc = self.here / ".oprofile" / "daemonrc"
        self.environment = dict(os.environ, HOME=str(self.here))
        self.control("--session-dir", self.session)

    def control(self, *words, **options):
        return run("opcontrol", *words, env=self.environment, **options)

    def refuses(self, message, *words):
        self.assert_refused(message, "opcontrol", *words, env=self.environment)

    def launch(self, *words, **options):
        need_root()
        need_sampling("kernel")
        self.addCleanup(self.check_log)
        try:
            return self.control(*words, **options)
        finally:
            self.adopt(self.session / "lock")

    def adopt(self, lock):
        if lock.exists():
            self.pid = int(lock.read_text())
            self.pidfd = os.pidfd_open(self.pid)
            self.addCleanup(end_daemon, self.pidfd)

    def check_log(self):
        self.assertNotRegex(self.log.read_text(), "Sanitizer|runtime error")

    def signal_daemon(self, number):
        signal.pidfd_send_signal(self.pidfd, number)
        self.assertTrue(select.select([self.pidfd], [], [], TIMEOUT)[0])

    def work(self, program=None):
        """Returns the selection of a process that ran for 60 ms."""
        process = self.start(program or built("shares.c", "-g"), 60)
        self.finish(process)
        return f"tgid:{process.pid}"

    def stacks(self, *selection):
        return folded("--session-dir", self.session, USER_SPACE, *selection)

    def assert_recorded(self, *selection):
        """`ten` runs last."""
        stacks = self.stacks(*selection)
        for leaf in ("sixty", "ten"):
            self.assertTrue(any(has_run(stack, "main", "outer", "middle", leaf)
                                for stack in stacks), stacks)

    def assert_absent(self, *selection):
        done = run("opreport", "--session-dir", self.session, *selection, status=1)
        self.assertEqual(done.stdout, "")


class Daemon(Control):
    def test_the_classic_lines_profile_a_jvm(self):
        need_root()
        need_sampling("kernel")
        need("unshare", "nsenter", "mount")
        java = (*java_for_agents(all_jdks()[0]), f"-agentpath:{agent_file('libjvmti_oprofile.so')}",
                "-cp", classes(), "Subject", "shares", "pause")
        self.daemonrc.unlink()
        holder = self.start("unshare", "-m", "sh", "-c",
                            "mount -t tmpfs tmpfs /var/lib && echo mounted && exec cat")
        if holder.stdout.readline() != "mounted\n":
            self.skipTest(f"no private /var/lib: {holder.stderr.read()}")
        inside = ("nsenter", "-t", holder.pid, "-m", f"--wd={self.here}")
        session = pathlib.Path(f"/proc/{holder.pid}/root/var/lib/oprofile")

        def says(line):
            return run(*inside, *line.split(), env=self.environment).stdout

        self.assertEqual(says("opcontrol --no-vmlinux"), "")
        try:
            said = says("opcontrol --start-daemon")
        finally:
            self.adopt(session / "lock")
        self.assertRegex(said, r"^Using default event: (cpu-clock:10\d{5}:0:1:1|.* at 1000 Hz)\n"
                         r"Using log file /var/lib/oprofile/samples/oprofiled.log\n"
                         r"Daemon started.\n$")
        self.assertEqual(says("opcontrol --start"), "Profiler running.\n")
        jvm = self.start(*inside, *java, env=self.environment)
        ours = f"tgid:{int(jvm.stdout.readline())}"
        self.assertEqual(says("opcontrol --dump"), "")
        self.assertEqual(says("opcontrol --stop"), "Stopping profiling.\n")
        self.assertEqual(says("opcontrol --shutdown"), "Stopping profiling.\nKilling daemon.\n")
        self.finish(jvm)
        self.assertEqual(says("opreport -l --output-file=FILE"), "")
        self.assertTrue("long Subject.stir(long)" in pathlib.Path("FILE").read_text())
        shutil.copy(session / "samples" / "current.opa", "copy.opa")
        stacks = folded("copy.opa", ours, "focus:*Subject.stir*")
        self.assertAlmostEqual(share_of(stacks, lambda stack: "Subject.seventy" in stack), 70,
                               delta=6)
        self.assertEqual(os.listdir(session), ["samples"])
        self.assertNotIn("Sanitizer", (session / "samples" / "oprofiled.log").read_text())

    def test_dump_stop_save_and_reset(self):
        self.launch("--start", "--verbose")
        first = self.work()
        self.control("--dump")
        self.assert_recorded(first)
        self.assertEqual(self.control("--save=one").stdout, "Signalling daemon... done\n")
        self.refuses("already exists", "--save", "one")
        self.refuses("no slash", "--save=../one")
        dropped = self.work()
        self.control("--reset")
        second = self.work()
        self.control("-t")
        self.assertEqual(info(self.current)["complete"], "yes")
        self.assertIn(f"Daemon running: pid {self.pid}\nCollection: stopped\n",
                      self.control("--status").stdout)
        unseen = self.work()
        self.assertIn("keeps its settings", self.control("-s", "--callgraph=0").stderr)
        third = self.work()
        self.control("-h")
        self.control("--save=two")
        self.refuses("nothing to save", "--save=three")
        self.assert_recorded("session:one", first)
        self.assert_recorded("session:two", second)
        self.assert_recorded("session:two", third)
        for selection in (first, dropped, unseen):
            self.assert_absent("session:two", selection)
        self.assertIn("request: reset", self.log.read_text())

    def test_a_crash_neither_blocks_a_start_nor_loses_samples(self):
        self.launch("--start")
        before = self.work()
        self.control("--dump")
        self.signal_daemon(signal.SIGKILL)
        with self.current.open("ab") as archive:
            archive.write(self.current.read_bytes()[:30])
        (self.session / "lock").write_text(f"{os.getpid()}\n")
        self.assertIn("Daemon not running\n", self.control("--status").stdout)
        self.assertIn("its samples are kept", self.launch("--start").stderr)
        after = self.work()
        self.signal_daemon(signal.SIGTERM)
        self.assert_recorded(before)
        self.assert_recorded(after)
        self.assertFalse((self.session / "lock").exists())

    def test_settings_reach_the_recorder(self):
        chosen = shutil.copy(built("shares.c", "-g"), self.here / "chosen")
        os.symlink("chosen", "link")
        self.launch("--start", "--image=link", "--callgraph=0", "--event=cpu-clock:500000")
        kept, other = self.work(chosen), self.work()
        self.control("--deinit")
        self.assertEqual(set(map(len, self.stacks("--no-inlines", kept, "lib-image:chosen"))), {2})
        self.assertTrue(rows(self.current, kept, "count:500000"))
        self.assert_absent(other)

    def test_strangers_are_refused_and_silent_clients_stall_nothing(self):
        reader, writer = os.pipe()
        self.launch("--start-daemon", pass_fds=[writer])
        os.close(writer)
        self.assertTrue(select.select([reader], [], [], TIMEOUT)[0], "the daemon kept the pipe")
        os.close(reader)
        program = shutil.copy(BIN / "opcontrol", self.here)
        (self.here / "home").mkdir(0o755)
        for message in ("control a daemon in", "only its owner or root can control this daemon"):
            self.assert_refused(message, program, "--shutdown", "--session-dir", self.session,
                                env=dict(os.environ, HOME=str(self.here / "home")), **NOBODY)
            for name in ("lock", "control"):
                (self.session / name).chmod(0o666)
        os.chdir(self.session)
        for _ in range(40):
            silent = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            self.addCleanup(silent.close)
            silent.connect("control")
        self.assertIn("Daemon running", self.control("--status").stdout)
        self.signal_daemon(signal.SIGINT)
        self.assertFalse(self.current.exists())

    def test_a_socket_of_another_user_is_not_believed(self):
        need_root()
        need("flock")
        (self.session / "samples").mkdir(parents=True)
        self.session.chmod(0o777)
        server = ("import os, socket; os.setuid(65534); "
                  "s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); "
                  "s.bind('control'); s.listen(); print(flush=True); input()")
        self.start("flock", "lock", sys.executable, "-c", server,
                   cwd=self.session).stdout.readline()
        self.refuses("served by another user", "--start")

    def test_a_failed_write_stops_collection_but_not_the_daemon(self):
        self.launch("--start")
        self.work()
        self.control("--stop")
        # The log is smaller than the archive, so it can still be written.
        limit = self.current.stat().st_size
        self.control("--start")
        unlimited = resource.RLIM_INFINITY
        resource.prlimit(self.pid, resource.RLIMIT_FSIZE, (limit, unlimited))
        self.work()
        self.refuses("File too large", "--dump")
        self.assertRegex(self.control("--status").stdout, "stopped by an error: .*File too large")
        self.assertIn("File too large", self.log.read_text())
        resource.prlimit(self.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        self.control("--start")
        self.control("--dump")
        self.control("--shutdown")

    def test_starting_the_daemon_refuses_what_a_start_would(self):
        need_root()
        need_sampling("kernel")
        self.addCleanup(self.adopt, self.session / "lock")
        self.current.mkdir(parents=True)
        self.refuses("not a regular file", "--start-daemon")
        with self.daemonrc.open("a") as settings:
            settings.write("CHOSEN_EVENTS_0=NO_SUCH_EVENT:9000\nNR_CHOSEN=1\n")
        self.refuses("NO_SUCH_EVENT", "--start-daemon")
        self.assertEqual(os.listdir(self.session), ["samples"])


class Settings(Control):
    def test_they_are_remembered(self):
        need_sampling()
        said = self.control("--setup", "-e", "cpu-clock:200000", "--event=page-faults", "-c=8",
                            "--separate=kernel,cpu", "--image=a,/b", "--vmlinux", BIN / "operf",
                            "--buffer-size=4096", "--kernel-range=c01,c0f", "--xen=/xen",
                            "--active-domains=1,2").stderr
        self.assertEqual(re.findall(r"--(\S+) is .* no effect", said),
                         ["buffer-size", "kernel-range", "xen", "active-domains"])
        self.assertIn("recorded whole", said)
        self.assertEqual(self.control("--status").stdout.splitlines(), [
            "Daemon not running", "Event 0: cpu-clock:200000:0:1:1", "Event 1: page-faults",
            "Separate options: library kernel cpu", f"vmlinux file: {BIN}/operf",
            f"Image filter: {self.here}/a,/b", "Call-graph depth: 8", "Buffer size: 4096",
            f"Session directory: {self.session}"])
        self.control("--event=default", "--separate=none", "--image=all", "--no-vmlinux")
        self.assertIn("none\nvmlinux file: none\nImage filter: none\n",
                      self.control("--status").stdout)
        self.assertIn("NR_CHOSEN=0\n", self.daemonrc.read_text())

    def test_a_file_edited_by_hand(self):
        start = f"\ufeff# mine\r\n\r\nexport SESSION_DIR = \"{self.here}/$(touch x)\" # here\r\n"
        self.daemonrc.write_text(start + "CHOSEN_EVENTS_0=cs:9 # why\r\nCOLOUR=red")
        done = self.control("--status")
        self.assertIn("Event 0: cs:9\n", done.stdout)
        self.assertIn(f"Session directory: {self.here}/$(touch x)\n", done.stdout)
        self.assertIn("daemonrc:5: COLOUR", done.stderr)
        for line in ("CALLGRAPH=deep", "SEPARATE_CPU", "NR_CHOSEN=2", "VMLINUX='/open"):
            self.daemonrc.write_text(start + line)
            self.refuses("daemonrc:4: ", "--status")

    def test_a_shell_that_sources_the_file_gets_the_very_values(self):
        for name in ("it's $(echo a) `echo b` $HOME \\", "''\"#'\\''", "a:~"):
            directory = f"{self.here}/{name}"
            self.control("--session-dir", directory)
            sourced = run("sh", "-c", '. "$0"; printf %s "$SESSION_DIR"', self.daemonrc)
            self.assertEqual(sourced.stdout, directory)
            self.assertIn(f"Session directory: {directory}\n", self.control("--status").stdout)

    def test_mistakes_change_nothing(self):
        before = self.daemonrc.read_text()
        for message, *words in (("both actions", "--dump", "--stop"), ("give a setting", "--setup"),
                                ("Cannot find event", "-c", "1", "--event=NOPE:9000"),
                                ("choose from", "--separate=x"), ("whole number", "-c", "x"),
                                ("No such file", "--vmlinux=absent"), ("only with", "-V"),
                                ("is a setting", "--dump", "--no-vmlinux"),
                                ("line break", "--session-dir=a\nCALLGRAPH=0"),
                                ("Daemon not running", "--dump", "--session-dir=elsewhere")):
            self.refuses(message, *words)
        self.assertEqual(self.daemonrc.read_text(), before)

    def test_actions_that_need_no_daemon(self):
        for words in ((), ("-?",), ("--help",)):
            self.assertIn("-h, --shutdown", self.control(*words).stderr)
        for action in ("-h", "--stop"):
            self.assertEqual(self.control(action).stderr, "Daemon not running\n")
        self.assertIn("no effect", self.control("--init").stderr)
        self.current.parent.mkdir(parents=True)
        self.current.touch()
        self.control("--reset")
        self.assertFalse(self.current.exists())
        need_sampling()
        self.assertEqual(self.control("-l").stdout, run("ophelp").stdout)
