"""Recording javac beside perf, on each JDK."""

import os
import sys

from bench import HERE, ROUNDS, output, own_usage, show

sys.path.append(str(HERE.parent / "e2e"))
os.environ.setdefault("OPKIT_BUILD", str(HERE.parents[1] / "build"))


def whole_share(*selection):
    stacks = [line.rsplit(" ", 1) for line in output(
        "opexport", "--format=folded", "--no-inlines", "run.opa", *selection).splitlines()]
    return 100 * (sum(int(count) for stack, count in stacks if ";[truncated];" not in stack)
                  / sum(int(count) for _, count in stacks))


def measure(command):
    alone = own_usage("env", *command)
    ours = own_usage("operf", "-o", "run.opa", *command)
    peer = own_usage("perf", "record", "-F", "1000", "--call-graph", "dwarf,65528", "-o",
                     "perf.data", *command)
    facts = dict(line.split(": ", 1) for line in output(
        "oparchive", "--info", "run.opa").splitlines())
    return {"slowdown": ours.seconds / alone.seconds, "perf": peer.seconds / alone.seconds,
            "ratio": ours.seconds / peer.seconds, "cpu": 100 * ours.cpu / ours.seconds,
            "resident": ours.resident, "whole": whole_share("lib-image:*.jo,anon*"),
            "all": whole_share(), "size": int(facts["bytes"]) / int(facts["samples"])}


def main():
    import jdks
    for jdk in jdks.all_jdks():
        print(f"Recording javac {jdk.version} on Xerces at 1 kHz, beside perf record "
              "--call-graph dwarf,65528")
        command = [jdk.javac, *jdks.real_sources(jdk, f"jdk{jdk.version}", "xerces")]
        rounds = [measure(command) for _ in range(ROUNDS)]
        for name, key, target in (
                ("time under operf, as a multiple", "slowdown", {}),
                ("time under perf, as a multiple", "perf", {}),
                ("time under operf, as a part of perf's", "ratio", {"at_most": 1}),
                ("recorder CPU, % of a core", "cpu", {"at_most": 5}),
                ("peak resident MB", "resident", {"at_most": 100}),
                ("whole stacks in Java code, %", "whole", {"at_least": 99}),
                ("whole stacks in all, %", "all", {}), ("bytes a sample", "size", {})):
            show(name, [figures[key] for figures in rounds], **target)
