"""What recording costs, beside perf record on the same work."""

import os
import re

from bench import (BIG, BUILD, HERE, PYTHON, ROUNDS, WORKLOADS, facts_of, javac, output, own_usage,
                   seconds, show, show_all, whole_share)
from production import Load

PERF = ("perf", "record", "-o", "perf.data")
# rustup's stand-in would not find its toolchain in the benchmarks' home.
RUSTC = output("rustc", "--print", "sysroot").strip() + "/bin/rustc"
WITHOUT_BPF = ("setpriv", "--bounding-set=-bpf,-sys_admin")


def storm():
    output("cc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", "server", WORKLOADS / "server.c")
    return ["./server", "storm", "2000", "1", "./server"]


def perf_counts():
    text = output("perf", "report", "--stats", "-i", "perf.data")
    samples = int(re.search(r"SAMPLE events: +(\d+)", text)[1])
    return samples, sum(map(int, re.findall(r"lost (\d+)", output(
        "perf", "script", "--show-lost-events", "-F", "tid", "-G", "-i", "perf.data"))))


def cost_once(command, process=None, perfs_command=None):
    ours = own_usage("operf", "-o", "run.opa", *command)
    peer = own_usage(*PERF, "-F", "1000", "--call-graph", "dwarf", "-z",
                     *(perfs_command or command))
    facts = facts_of("run.opa")
    size = int(facts["bytes"]) / int(facts["samples"])
    return {"samples": int(facts["samples"]), "size": size,
            "smaller": os.path.getsize("perf.data") / perf_counts()[0] / size, "cpu": ours.cpu,
            "cpu ratio": ours.cpu / peer.cpu, "resident": ours.resident,
            "whole": whole_share(f"comm:{process}") if process else None}


def show_cost(title, *arguments):
    print(f"Recording {title} at 1 kHz, beside perf record --call-graph dwarf -z")
    show_all([cost_once(*arguments) for _ in range(ROUNDS)], (
        ("samples", "samples"),
        ("bytes a sample", "size"),
        ("times smaller than perf's", "smaller"),
        ("recorder CPU, seconds", "cpu"),
        ("recorder CPU, as a part of perf's", "cpu ratio"),
        ("peak resident MB", "resident"),
        ("whole stacks, %", "whole")))


def cost():
    work = {"g++": (BIG, "cc1plus"), "g++, twice on each CPU": (BUILD, "cc1plus"),
            "python3": (PYTHON, "python3"), "javac": (javac(),),
            "rustc": ([RUSTC, "-O", HERE / "big.rs"],),
            "a storm of 2,000 processes": (storm(),)}
    for title, arguments in work.items():
        show_cost(title, *arguments)


def machine():
    with Load(" ".join(map(str, BIG))):
        show_cost("the machine, with g++ on each CPU,", ["-s", "--duration", "8"], None,
                  ["-a", "sleep", "8"])


def own_seconds(recorder, command):
    """Of the command alone, without the recorder's start and end."""
    output(*recorder, "bash", "-c", 'TIMEFORMAT=%R; { time "$@" >/dev/null 2>&1; } 2>seconds', "-",
           *command)
    with open("seconds") as file:
        return float(file.read())


def slowdown():
    print("The work's own time under operf, as a part of that under perf with 64 KB of stack")
    python = [PYTHON[0], "-c", "sum(len(str(n)) for n in range(15000000))"]
    for title, command in (("g++", ["g++", "-O2", "-c", WORKLOADS / "templates.cc"]),
                           ("python3", python), ("javac", javac()), ("a storm", storm())):
        show(title, [own_seconds(["operf", "-o", "run.opa"], command) / own_seconds(
            [*PERF, "-F", "1000", "--call-graph", "dwarf,65528"], command)
            for _ in range(ROUNDS if title == "javac" else 3 * ROUNDS)])


def start():
    print("Recording true")
    rounds = [(seconds("operf", "-o", "run.opa", "true"), seconds(*PERF, "true"))
              for _ in range(2 * ROUNDS)]
    show("milliseconds", [1000 * ours for ours, _ in rounds])
    show("times quicker than perf record", [peer / ours for ours, peer in rounds])


def losses():
    print("At 10 kHz with stacks, and g++ on every CPU")
    command = ["sh", "-c", f"g++ -O2 -o /dev/null -S {WORKLOADS}/templates.cc & " * os.cpu_count()
               + "wait"]
    rounds = []
    for _ in range(ROUNDS):
        output("operf", "-F", "10000", "-o", "run.opa", *command)
        output(*PERF, "-F", "10000", "--call-graph", "dwarf", *command)
        samples, lost = perf_counts()
        rounds.append({"lost": int(facts_of("run.opa")["lost"]),
                       "perf": 100 * lost / (samples + lost)})
    show_all(rounds, (("samples lost", "lost"), ("lost by perf, %", "perf")))


def crowds():
    print("Many threads and CPUs")
    output("cc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", "crowd", WORKLOADS / "crowd.c")
    output("cc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", "cpus.so",
           WORKLOADS / "many_cpus.c")
    many = ("env", f"LD_PRELOAD={os.path.abspath('cpus.so')}")
    operf = ("operf", "-F99", "-o", "run.opa")
    for title, recorder in (("alone", ()), ("recorded", operf),
                            ("without BPF", (*WITHOUT_BPF, *operf)), ("256 CPUs", (*many, *operf)),
                            ("256 CPUs, without BPF", (*WITHOUT_BPF, *many, *operf))):
        show(f"thread start, us: {title}", [
            float(output(*recorder, "sh", "-c", "./crowd starts 3000 </dev/null").split()[-1])
            for _ in range(ROUNDS)])
    lost = []
    for _ in range(ROUNDS):
        output("operf", "-o", "run.opa", "sh", "-c", "./crowd runnable 3000 </dev/null")
        facts = facts_of("run.opa")
        lost.append(100 * int(facts["lost"]) / (int(facts["lost"]) + int(facts["samples"])))
    show("% lost with 3,000 runnable threads", lost)


def floor():
    print("Microseconds that the kernel takes from a thread for each sample")
    output("cc", "-O2", "-pthread", "-o", "floor", HERE / "floor.c")

    def pause(kilobytes, *options, wrapper=()):
        return float(output(*wrapper, "operf", "-F", "5000", "-o", "run.opa", *options, "./floor",
                            str(kilobytes)))

    rounds = [{"no stack, without BPF": pause(4, "--no-callgraph", wrapper=WITHOUT_BPF),
               "no stack": pause(4, "--no-callgraph"), "4 KB of stack": pause(4),
               "4 KB, without BPF": pause(4, wrapper=WITHOUT_BPF), "64 KB of stack": pause(64),
               "512 KB of stack": pause(512)} for _ in range(2 * ROUNDS)]
    show_all(rounds, [(title, title) for title in rounds[0]])
    show("4 KB, as a multiple of no stack",
         [figures["4 KB of stack"] / figures["no stack"] for figures in rounds])
