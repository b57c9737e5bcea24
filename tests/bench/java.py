"""Recording javac beside perf, on each JDK."""

import jdks
from bench import ROUNDS, facts_of, javac, own_usage, show_all, whole_share


def measure(command):
    alone = own_usage("env", *command)
    ours = own_usage("operf", "-o", "run.opa", *command)
    peer = own_usage("perf", "record", "-F", "1000", "--call-graph", "dwarf,65528", "-o",
                     "perf.data", *command)
    facts = facts_of("run.opa")
    return {"slowdown": ours.seconds / alone.seconds, "perf": peer.seconds / alone.seconds,
            "ratio": ours.seconds / peer.seconds, "cpu": 100 * ours.cpu / ours.seconds,
            "perf cpu": 100 * peer.cpu / peer.seconds,
            "resident": ours.resident, "whole": whole_share("lib-image:*.jo,anon*"),
            "all": whole_share(), "size": int(facts["bytes"]) / int(facts["samples"])}


def main():
    for jdk in jdks.all_jdks():
        print(f"Recording javac {jdk.version} on Xerces at 1 kHz, beside perf record "
              "--call-graph dwarf,65528")
        command = javac(jdk)
        show_all([measure(command) for _ in range(ROUNDS)], (
                ("time under operf, as a multiple", "slowdown"),
                ("time under perf, as a multiple", "perf"),
                ("time under operf, as a part of perf's", "ratio"),
                ("recorder CPU, % of a core", "cpu"),
                ("the same for perf, which unwinds nothing", "perf cpu"),
                ("peak resident MB", "resident"),
                ("whole stacks in Java code, %", "whole"),
                ("whole stacks in all, %", "all"), ("bytes a sample", "size")))
