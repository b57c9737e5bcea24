"""Runs opkit and perf side by side, and prints each figure with its target."""

import collections
import json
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
WORK = {
    "g++, big.cc": (["g++", "-O2", "-c", HERE / "big.cc"], "cc1plus"),
    "g++, templates.cc": (["g++", "-O2", "-c", WORKLOADS / "templates.cc"], "cc1plus"),
    "python3": (PYTHON, "python3"),
}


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


def seconds(*argv):
    started = time.monotonic()
    subprocess.run(argv, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL)
    return time.monotonic() - started


def show(name, values, at_most=None, at_least=None):
    middle = statistics.median(values)
    verdict = ""
    if at_most is not None:
        verdict = f"at most {at_most}: {'met' if middle <= at_most else 'MISSED'}"
    if at_least is not None:
        verdict = f"at least {at_least}: {'met' if middle >= at_least else 'MISSED'}"
    spread = f"({min(values):.4g} to {max(values):.4g})" if len(values) > 1 else ""
    print(f"  {name:42}{middle:<9.4g}{spread:22}{verdict}".rstrip(), flush=True)


def record_once(command, process):
    cpu, resident, _ = own_usage("operf", "-o", "run.opa", *command)
    perf_cpu, perf_resident, _ = own_usage("perf", "record", "-F", "1000", "--call-graph", "dwarf",
                                           "-z", "-o", "perf.data", *command)
    lines = output("oparchive", "--info", "run.opa").splitlines()
    facts = dict(line.split(": ", 1) for line in lines)
    perf_samples = len(output("perf", "script", "-F", "tid", "-G", "-i", "perf.data").split())
    stacks = [line.rsplit(" ", 1) for line in output(
        "opexport", "--format=folded", "--no-inlines", "run.opa", f"comm:{process}").splitlines()]
    whole = sum(int(count) for stack, count in stacks if ";[truncated];" not in stack)
    size = int(facts["bytes"]) / int(facts["samples"])
    return {"samples": int(facts["samples"]), "lost": int(facts["lost"]), "size": size,
            "smaller": os.path.getsize("perf.data") / perf_samples / size, "cpu": cpu,
            "cpu ratio": cpu / perf_cpu, "resident": resident, "perf resident": perf_resident,
            "whole": 100 * whole / sum(int(count) for _, count in stacks)}


def bench_record():
    for title, work in WORK.items():
        print(f"Recording {title} at 1 kHz, beside perf record --call-graph dwarf -z")
        rounds = [record_once(*work) for _ in range(ROUNDS)]
        for name, key, target in (
                ("samples", "samples", {}), ("lost", "lost", {}),
                ("bytes a sample", "size", {"at_most": 20}),
                ("times smaller than perf's", "smaller", {}),
                ("recorder CPU, seconds", "cpu", {}),
                ("recorder CPU, as a part of perf's", "cpu ratio", {"at_most": 1}),
                ("peak resident MB", "resident", {"at_most": 64}),
                ("perf's peak resident MB", "perf resident", {}),
                (f"whole stacks in {work[1]}, %", "whole", {"at_least": 99.5})):
            show(name, [figures[key] for figures in rounds], **target)


def bench_annotate():
    print("Annotating a run of python3, beside perf annotate --stdio")
    output("operf", "-o", "run.opa", *PYTHON)
    output("perf", "record", "-F", "1000", "-o", "perf.data", *PYTHON)
    for title, ours, theirs in (("everything", [], []),
                                ("libc", ["lib-image:libc.so.6"], ["--dsos", "libc.so.6"])):
        own = seconds("opannotate", "--source", "run.opa", *ours)
        peer = seconds("perf", "annotate", "--stdio", "-i", "perf.data", *theirs)
        show(f"{title}: seconds", [own])
        show(f"{title}: as a part of perf's", [own / peer], at_most=0.1)


def bench_gate(runs=12):
    print("opreport --fail-above=5 on 2 s of fixed work, against 10% more in one function")
    output("cc", "-O2", "-D_GNU_SOURCE", "-o", "work", WORKLOADS / "fixed_work.c")
    for rate in (1000, 2500, 5000):
        for run in range(runs):
            for extra in ("0", "10"):
                output("operf", "-F", str(rate), "-o", f"{extra}-{run}.opa", "./work", "150", extra)

        def compare(old, new):
            done = subprocess.run(["opreport", "--fail-above=5", "--format=json", "{", old, "}",
                                   "{", new, "}"], capture_output=True)
            marked = any(row["verdict"] != "noise" for row in json.loads(done.stdout)["rows"])
            return 100 * marked, 100 * (done.returncode == 2)

        pairs = [(a, b) for a in range(runs) for b in range(runs) if a != b]
        same = [compare(f"0-{a}.opa", f"0-{b}.opa") for a, b in pairs]
        slower = [compare(f"0-{a}.opa", f"10-{b}.opa") for a, b in pairs]
        for name, results, column in (("unchanged, some row marked", same, 0),
                                      ("unchanged, gate failed", same, 1),
                                      ("slower, gate failed", slower, 1)):
            show(f"{rate} Hz, {name}, %", [statistics.mean(result[column] for result in results)])


def main(names):
    import calls
    import java
    import production
    benchmarks = {"record": bench_record, "annotate": bench_annotate, "gate": bench_gate,
                  "java": java.main, "calls": calls.main, "overhead": production.overhead,
                  "soak": production.soak, "replay": production.replay}
    if not set(names) <= set(benchmarks):
        sys.exit(f"the benchmarks are: {' '.join(benchmarks)}")
    with tempfile.TemporaryDirectory() as directory:
        # perf would otherwise fill the user's home with copies of binaries.
        os.environ["PERF_BUILDID_DIR"] = os.environ["HOME"] = directory
        os.environ.pop("DEBUGINFOD_URLS", None)
        os.chdir(directory)
        for name in names or benchmarks:
            benchmarks[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
