"""What Python's and JavaScript's frames cost, and how they compare with those of their peers."""

import collections
import os
import re
import resource
import shutil

from bench import PYTHON, ROUNDS, WORKLOADS, output, own_usage, show

OPERF = ["operf", "-o", "run.opa"]
# The quickest of many short pieces of work is the least disturbed by the machine.
FIXED_WORK = """
import time
def descend(depth):
    return descend(depth - 1) if depth else sum(i * i for i in range(400000))
def timed():
    start = time.perf_counter()
    descend(16)
    return time.perf_counter() - start
print(min(timed() for _ in range(60)))
"""


def slowdown():
    print("Python, 18 frames deep at 1 kHz: its time, as a multiple of that alone")
    work = [PYTHON[0], "-c", FIXED_WORK]
    show("under operf", [float(output(*OPERF, *work)) / float(output(*work))
                         for _ in range(3 * ROUNDS)])


def hottest_lines(folded, pattern):
    counts = collections.Counter()
    for line in folded.splitlines():
        found = re.findall(pattern, line)
        if found:
            counts[found[-1]] += int(line.rsplit(" ", 1)[1])
    return {name: 100 * n / sum(counts.values()) for name, n in counts.items()}


def against_py_spy():
    print("Beside py-spy record --native, on mixed.py")
    if not shutil.which("py-spy"):
        print("  py-spy is not installed")
        return
    spy = ["py-spy", "record", "-r", "1000", "-f", "raw", "-o", "spy.txt"]
    ours = [own_usage(*OPERF, *PYTHON[:2], "2").cpu for _ in range(ROUNDS)]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    # It sometimes fails to reap its child, after it has written all.
    output("sh", "-c", '"$@"; true', "sh", *spy, "--native", "--", *PYTHON[:2], "2")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    theirs = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime - 2
    show("recorder CPU, as a part of py-spy's", [cpu / theirs for cpu in ours])
    output("sh", "-c", '"$@"; true', "sh", *spy, "--", *PYTHON[:2], "2")
    with open("spy.txt") as file:
        expected = hottest_lines(file.read(), r"([\w.]+:\d+)\) \d+$")
    listing = output("opannotate", "-t", "0", "--frames=managed", "run.opa")
    measured = {place: float(share)
                for share, place in re.findall(r"^ *\d+ +([\d.]+)  (\S+:\d+) ", listing, re.M)}
    show("largest difference in a line, in points",
         [max(abs(measured.get(place, 0) - share) for place, share in expected.items())])


def node():
    print("Node on tsc")
    with open("a.ts", "w") as file:
        file.write("export const answer: number = 42;\n")
    usage = own_usage(*OPERF, "node", os.path.realpath(shutil.which("tsc")), "--noEmit", "a.ts")
    frames = collections.Counter()
    for line in output("opexport", "--format=folded", "run.opa").splitlines():
        for kind in (";JS:", ";[unknown JavaScript", ";anon ("):
            frames[kind] += line.count(kind) * int(line.rsplit(" ", 1)[1])
    show("named JavaScript frames, in percent", [100 * frames[";JS:"] / sum(frames.values())])
    show("recorder CPU, as a share of a core", [usage.cpu / usage.seconds])


def endless():
    print("Peak resident MB under endless exec and eval, after one minute and after three")
    for name, work in (("exec", [PYTHON[0], WORKLOADS / "odd.py", "endless_exec"]),
                       ("eval", ["node", "--expose-gc", WORKLOADS / "odd.js", "endlessEval"])):
        for length in ("60", "180"):
            show(f"{name}, {length} s", [own_usage(*OPERF, *work, length).resident])


def main():
    slowdown()
    against_py_spy()
    node()
    endless()
