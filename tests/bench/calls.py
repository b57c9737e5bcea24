"""What libmtrace.so costs a call, beside JVMTI's method events, on each JDK."""

import statistics

from bench import HERE, show
from harness import built, run
from jdks import agent_file, all_jdks, classes


def costs(jdk, depth, *options):
    lines = run(jdk.java, *options, "-cp", classes(), "CallsCost", depth).stdout.splitlines()
    return [float(line) for line in lines[:5]]


def main():
    for jdk in all_jdks():
        print(f"Counting the calls and returns of a recursive fib on JDK {jdk.version}, CPU time")
        headers = jdk.home / "include"
        peer = built(HERE / "method_events.c", "-shared", "-fPIC", f"-I{headers}",
                     f"-I{headers / 'linux'}")
        ours = costs(jdk, 35, f"-agentpath:{agent_file('libmtrace.so')}")
        theirs = costs(jdk, 26, f"-agentpath:{peer}")
        show("ns a call, not counted", costs(jdk, 35))
        show("ns a call, mtrace", ours)
        show("ns a call, method events", theirs)
        show("times cheaper than method events",
             [statistics.median(theirs) / statistics.median(ours)])
