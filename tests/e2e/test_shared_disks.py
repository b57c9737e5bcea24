"""A rotated series on a disk that fills up, or that other hosts use too."""

import pathlib
import signal

from harness import eventually, info, need_root, need_sampling, run
from timed import TimedCase, timed_program


class Series(TimedCase):
    def setUp(self):
        super().setUp()
        need_root()
        need_sampling()

    def test_it_goes_on_after_a_full_disk_and_counts_the_gap(self):
        (self.here / "disk").mkdir()
        holder = self.start("unshare", "-m", "sh", "-c",
                            "mount -t tmpfs -o size=1m none disk && echo mounted && exec cat")
        holder.stdout.readline()
        disk = pathlib.Path(f"/proc/{holder.pid}/root{self.here}/disk")
        workload = self.start(timed_program(), "steady", 10**6)
        workload.stdout.readline()
        operf = self.start_operf("-o", f"{disk}/", "--rotate=0.3", "-p", workload.pid)
        print(file=workload.stdin, flush=True)

        def busy_ms():
            return int(pathlib.Path(f"/proc/{workload.pid}/schedstat").read_text().split()[0]) / 1e6

        eventually(lambda: len(list(disk.glob("*.opa"))) > 1)
        with self.assertRaises(OSError):
            (disk / "filler").write_bytes(bytes(1 << 20))
        self.assertIn("No space left", next(line for line in operf.stderr if "warning" in line))
        full_ms = busy_ms()
        eventually(lambda: busy_ms() > full_ms + 1000)
        before = set(disk.glob("*.opa"))
        (disk / "filler").unlink()
        eventually(lambda: len(set(disk.glob("*.opa")) - before) > 1)
        workload.send_signal(signal.SIGSTOP)
        operf.send_signal(signal.SIGINT)
        self.finish(operf)
        facts = [info(archive) for archive in disk.glob("*.opa")]
        lost = sum(int(fact["lost"]) for fact in facts)
        self.assertGreater(lost, 900)
        self.assertAlmostEqual(1.013 * (lost + sum(int(fact["samples"]) for fact in facts)),
                               busy_ms(), delta=0.06 * busy_ms())

    def test_keep_deletes_only_its_own_hosts_archives(self):
        def record_on(host, *options):
            before = set(self.here.glob("*.opa"))
            run("unshare", "-u", "sh", "-c", 'hostname "$0" && exec "$@"', host, "operf",
                "-o", "./", "--rotate=0.1", *options, timed_program(), "steady", 400)
            return set(self.here.glob("*.opa")) - before

        theirs, ours = record_on("web2"), record_on("web1")
        for archive in (min(theirs), min(ours)):
            with archive.open("ab") as file:
                file.write(bytes(1 << 17))
        record_on("web1", "--keep=64K")
        self.assertFalse(min(ours).exists())
        self.assertEqual([archive for archive in theirs if not archive.exists()], [])
