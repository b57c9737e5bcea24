"""Records a workload that times itself, in each of the ways that operf can."""

import collections
import json
import shutil
import signal

from harness import BIN, NOBODY, Case, built, need_root, need_sampling, run, serial

# In milliseconds. `charged` is what the recording should add up to.
Truth = collections.namedtuple("Truth", "first second charged")
Recording = collections.namedtuple("Recording", "archives truth")
UNSAMPLED = "[unsampled]"


def timed_program():
    return built("timed.c", "-g", "-pthread")


def milliseconds(*specification):
    """Time in and below each function, and under "all" and "lost"."""
    result = collections.Counter()
    for line in run("opexport", "--format=jsonl", *specification).stdout.splitlines():
        sample = json.loads(line)
        for name in {"all", *sample["stack"]}:
            result[name] += sample["weight"] / 1e6
    report = json.loads(run("opreport", "--format=json", *specification).stdout)
    result["lost"] = report["lost"] * result["all"] / report["samples"]
    return result


class TimedCase(Case):
    def record_timed(self, way, *argv, options=(), is_ordinary=False, wrapper=()):
        """`way` is command, rotated, pid or cgroup."""
        need_sampling()
        directory = self.here / f"recording{next(serial)}"
        directory.mkdir()
        directory.chmod(0o777)
        user, program = {}, "operf"
        if is_ordinary:
            need_root()
            user, program = NOBODY, shutil.copy(BIN / "operf", directory)
        command = [*wrapper, timed_program(), *argv]
        options = ["-o", directory / "run.opa", *options]
        if way in ("command", "rotated"):
            rotation = ["--rotate=0.25"] if way == "rotated" else []
            done = run(program, *options, *rotation, *command, **user)
            said, notes = done.stdout, done.stderr
        else:
            group = self.make_cgroup() if way == "cgroup" else None
            workload = self.start(*command, **user)
            workload.stdout.readline()
            if group:
                (group / "cgroup.procs").write_text(str(workload.pid))
            target = ["--cgroup", group] if group else ["-p", workload.pid]
            operf = self.start_operf(*options, *target, program=program, **user)
            said = workload.communicate("\n")[0]
            if group:
                operf.send_signal(signal.SIGINT)
            notes = self.finish(operf)
        archives = sorted(directory.glob("*.opa"))
        first, second, user_us, total_us = map(int, said.split()[-4:])
        has_kernel = "user space only" not in notes + run("oparchive", "--info", archives[0]).stdout
        return Recording(archives, Truth(first / 1000, second / 1000,
                                         (total_us if has_kernel else user_us) / 1000))
