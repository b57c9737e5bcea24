"""Runs opkit and perf side by side, and prints each figure with its spread."""

import collections
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time

HERE = pathlib.Path(__file__).resolve().parent
WORKLOADS = HERE.parent / "workloads"
ROUNDS = 3
Usage = collections.namedtuple("Usage", "cpu resident seconds")
PYTHON = ["/usr/bin/python3", WORKLOADS / "mixed.py", "5"]
BIG = ["g++", "-O2", "-c", HERE / "big.cc"]
BUILD = ["sh", "-c", f"g++ -O2 -o /dev/null -S {BIG[-1]} & " * os.cpu_count() + "wait; "]
BUILD[-1] *= 2

sys.path.append(str(HERE.parent / "e2e"))
os.environ.setdefault("OPKIT_BUILD", str(HERE.parents[1] / "build"))


def output(*argv):
    return subprocess.run(argv, check=True, capture_output=True, text=True, errors="replace").stdout


def own_usage(*argv):
    """CPU seconds and peak resident MB of the recorder without its command, and wall time."""
    started = time.monotonic()
    process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    status, peak_kb = pathlib.Path(f"/proc/{process.pid}/status"), 0
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
        peak_kb = max([peak_kb] + [int(line.split()[1]) for line in status.read_text().splitlines()
                                   if line.startswith("VmHWM")])
        time.sleep(0.02)
    # Until it is reaped, it still has its own times apart from its children's.
    fields = status.with_name("stat").read_text().rsplit(")", 1)[1].split()
    if process.wait():
        sys.exit(f"{argv[0]} failed")
    return Usage((int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"), peak_kb / 1024,
                 time.monotonic() - started)


def tool_usage(*argv):
    """A child's peak starts at that of its parent, so a small program stands between."""
    wall = seconds("time", "-o", "usage", "-f", "%U %S %M", *argv)
    user, system, peak_kb = map(float, pathlib.Path("usage").read_text().split())
    return Usage(user + system, peak_kb / 1024, wall)


def seconds(*argv):
    started = time.monotonic()
    subprocess.run(argv, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL)
    return time.monotonic() - started


def show(name, values):
    middle = statistics.median(values)
    spread = f"({min(values):.4g} to {max(values):.4g})" if len(values) > 1 else ""
    print(f"  {name:42}{middle:<10.4g}{spread}".rstrip(), flush=True)


def show_all(rounds, lines):
    for name, key in lines:
        if rounds[0][key] is not None:
            show(name, [figures[key] for figures in rounds])


def facts_of(archive):
    return dict(line.split(": ", 1) for line in output("oparchive", "--info", archive).splitlines())


def whole_share(*selection):
    stacks = [line.rsplit(" ", 1) for line in output(
        "opexport", "--format=folded", "--no-inlines", "run.opa", *selection).splitlines()]
    return 100 * (sum(int(count) for stack, count in stacks if ";[truncated];" not in stack)
                  / sum(int(count) for _, count in stacks))


def javac(jdk=None):
    """Compiles the JDK's own copy of Xerces."""
    import jdks
    jdk = jdk or jdks.all_jdks()[0]
    return [jdk.javac, *jdks.real_sources(jdk, f"jdk{jdk.version}", "xerces")]


def main(names):
    import calls
    import gate
    import java
    import production
    import recording
    import reporting
    import scripting
    import stacks_by_language
    import view
    import wall
    benchmarks = {"record": recording.cost, "machine": recording.machine,
                  "slowdown": recording.slowdown,
                  "start": recording.start, "losses": recording.losses, "floor": recording.floor,
                  "crowds": recording.crowds,
                  "reports": reporting.reports, "scale": reporting.scale,
                  "annotate": reporting.annotate, "bundle": reporting.bundle,
                  "window": reporting.window, "top": reporting.top,
                  "fleet": reporting.fleet, "gate": gate.main, "view": view.main,
                  "java": java.main, "calls": calls.main, "overhead": production.overhead,
                  "soak": production.soak, "replay": production.replay, "wall": wall.main,
                  "scripts": scripting.main, "stacks": stacks_by_language.main}
    if not set(names) <= set(benchmarks):
        sys.exit(f"the benchmarks are: {' '.join(benchmarks)}")
    with tempfile.TemporaryDirectory() as directory:
        # perf would otherwise fill the user's home with copies of binaries.
        os.environ.setdefault("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
        os.environ["PERF_BUILDID_DIR"] = os.environ["HOME"] = directory
        os.environ.pop("DEBUGINFOD_URLS", None)
        os.chdir(directory)
        for name in names or benchmarks:
            benchmarks[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
