"""Runs the installed tools on real programs, each test in a directory of its own."""

import atexit
import collections
import fcntl
import functools
import itertools
import json
import os
import pathlib
import platform
import re
import shutil
import subprocess
import tempfile
import time
import unittest

import opa

TOP = pathlib.Path(__file__).resolve().parents[2]
WORKLOADS = TOP / "tests" / "workloads"
BIN = pathlib.Path(os.environ.get("OPKIT_BUILD", TOP / "build-test")).resolve() / "prefix" / "bin"
TIMEOUT = 120
# Before operf, it leaves the kernel to copy 64 KB with each sample, so that its buffers fill soon.
WITHOUT_BPF = ("setpriv", "--bounding-set=-bpf,-sys_admin") if os.geteuid() == 0 else ("env",)
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}

SCRATCH = pathlib.Path(tempfile.mkdtemp(prefix="opkit-tests-")).resolve()
SCRATCH.chmod(0o755)
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)
os.environ.update(PATH=f"{BIN}:{os.environ['PATH']}", LC_ALL="C.UTF-8",
                  ASAN_OPTIONS="disable_coredump=0:exitcode=99",
                  UBSAN_OPTIONS="halt_on_error=1:print_stacktrace=1:exitcode=99")
for variable in ("NO_COLOR", "DEBUGINFOD_URLS"):
    os.environ.pop(variable, None)
serial = itertools.count()
TURN = os.open(__file__, os.O_RDONLY)


def run(*argv, status=0, **options):
    """`status` may be a tuple. None accepts success and an orderly failure."""
    done = subprocess.run([str(word) for word in argv], capture_output=True, timeout=TIMEOUT,
                          **{"stdin": subprocess.DEVNULL, **options})
    done.raw = done.stdout
    done.stdout = done.stdout.decode(errors="surrogateescape")
    done.stderr = done.stderr.decode(errors="surrogateescape")
    accepted = (0, 1) if status is None else status if isinstance(status, tuple) else (status,)
    if done.returncode not in accepted or "Sanitizer" in done.stderr:
        raise AssertionError(f"{argv} ended with {done.returncode}:\n{done.stderr[-4000:]}")
    return done


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            raise unittest.SkipTest(f"{program} is not installed")


def need_root():
    if os.geteuid() != 0:
        raise unittest.SkipTest("only root can start a process as another user")
    # A user's locked memory is shared with any other run of these tests, so they take turns.
    fcntl.flock(TURN, fcntl.LOCK_EX)


def ask(process, *words):
    print(*words, file=process.stdin, flush=True)
    answer = process.stdout.readline()
    if not answer:
        raise AssertionError(f"{words} ended it with {process.wait()}: {process.stderr.read()}")
    return answer


def eventually(find):
    """For what another process does in its own time."""
    deadline = time.monotonic() + TIMEOUT
    while not (found := find()):
        if time.monotonic() > deadline:
            raise AssertionError("what was expected never came")
        time.sleep(0.02)
    return found


def compile_to(output, source, *flags, compiler="gcc"):
    need(compiler)
    run(compiler, "-O2", "-D_GNU_SOURCE", "-I", WORKLOADS, "-o", output, WORKLOADS / source, *flags)
    return pathlib.Path(output).resolve()


@functools.cache
def built(source, *flags, compiler="gcc"):
    """Shared between tests, which must not change it."""
    directory = SCRATCH / f"built{next(serial)}"
    directory.mkdir(0o755)
    return compile_to(directory / pathlib.Path(source).stem, source, *flags, compiler=compiler)


def need_sampling(*kernel):
    if platform.machine() != "x86_64":
        raise unittest.SkipTest("the workloads and the unwinder are for x86-64")
    answer = run(built("can_sample.c"), *kernel, status=None)
    if answer.returncode:
        raise unittest.SkipTest(f"the kernel forbids sampling {' '.join(kernel)}: {answer.stderr}")


def record(*command, options=(), **expectations):
    need_sampling()
    archive = SCRATCH / f"run{next(serial)}.opa"
    run("operf", "-o", archive, *options, *command, **expectations)
    return archive


@functools.cache
def shares_archive():
    return record(built("shares.c", "-g"), 1000)


def info(archive):
    lines = run("oparchive", "--info", archive).stdout.splitlines()
    return dict(line.split(": ", 1) for line in lines)


def rows(*arguments):
    return json.loads(run("opreport", "--format=json", *arguments).stdout)["rows"]


def shares(*arguments):
    """In user space: interrupts for other work on the machine land in any profile."""
    result = collections.Counter()
    for row in rows("-l", "lib-image-exclude:kallsyms,no-vmlinux", *arguments):
        result[row["symbol"]] += row["percent"]
    return result


def folded(*arguments):
    """Counts by stack, each a tuple that starts with the process."""
    result = collections.Counter()
    for line in run("opexport", "--format=folded", *arguments).stdout.splitlines():
        stack, count = line.rsplit(" ", 1)
        result[tuple(stack.split(";"))] += int(count)
    return result


def share_of(stacks, is_counted):
    return 100 * sum(n for stack, n in stacks.items() if is_counted(stack)) / sum(stacks.values())


def has_run(stack, *frames):
    return any(stack[i:i + len(frames)] == frames for i in range(len(stack)))


def only(stacks, *frames):
    return {stack: n for stack, n in stacks.items() if has_run(stack, *frames)}


def count(stacks, *frames):
    return sum(only(stacks, *frames).values())


def line_of(source, mark):
    lines = (WORKLOADS / source).read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1)
                if re.search(rf"(/\*|#) line: {mark}( \*/|$)", line))


def image_of(path):
    """Describes a file as an archive does, by asking readelf."""
    text = run("readelf", "-Wln", path).stdout
    layout = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", text)
    offset, address, size = (int(word, 16) for word in layout.groups())
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", text)[1])
    return opa.Image(str(path), build_id, (offset, size, address))


def functions_of(path):
    """Addresses and sizes by name, from nm."""
    found = re.findall(r"^(\w+) (\w+) [tTwW] (\S+)$", run("nm", "-S", path).stdout, re.M)
    return {name: (int(address, 16), int(size, 16)) for address, size, name in found}


def nameless_frame(image, address):
    """A frame that a report can name only from the file."""
    return opa.Frame(image, "", 0, 0, address - image.layout[2] + image.layout[0])


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.here = SCRATCH / f"test{next(serial)}"
        self.here.mkdir(0o755)
        os.chdir(self.here)
        self.addCleanup(fcntl.flock, TURN, fcntl.LOCK_UN)

    def assert_shares(self, actual, expected, points=3):
        for name, share in expected.items():
            self.assertAlmostEqual(actual[name], share, delta=points, msg=f"{name} in {actual}")

    def assert_refused(self, words, *argv, status=1, **options):
        done = run(*argv, status=status, **options)
        self.assertIn(words, done.stderr)
        self.assertEqual(done.stdout, "")
        return done

    def make_cgroup(self):
        need_root()
        mounts = [line.split() for line in pathlib.Path("/proc/mounts").read_text().splitlines()]
        roots = [m[1] for m in mounts if m[2] == "cgroup" and "perf_event" in m[3]] + [
            m[1] for m in mounts if m[2] == "cgroup2"]
        if not roots or not os.access(roots[0], os.W_OK):
            raise unittest.SkipTest("no cgroup can be made here")
        group = pathlib.Path(roots[0]) / f"opkit-test-{os.getpid()}-{next(serial)}"
        group.mkdir()
        self.addCleanup(group.rmdir)
        return group

    def start(self, *argv, **options):
        """In a process group of its own, which is killed when the test ends."""
        process = subprocess.Popen([str(word) for word in argv], text=True, start_new_session=True,
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                   stderr=subprocess.PIPE, **options)

        def end():
            if process.poll() is None:
                os.killpg(process.pid, 9)
            with process:
                pass

        self.addCleanup(end)
        return process

    def start_operf(self, *argv, program="operf", wrapper=(), **options):
        """Returns once it is recording."""
        need_sampling()
        operf = self.start(*wrapper, program, *argv, **options)
        said = ""
        while "Profiler started" not in said:
            line = operf.stderr.readline()
            self.assertTrue(line, said)
            said += line
        return operf

    def finish(self, process, status=0):
        """Waits for it, and returns the rest of its stderr."""
        said = process.communicate(timeout=TIMEOUT)[1]
        self.assertEqual(process.returncode, status, said)
        return said
