"""What reports, imports and bundles cost, beside perf's on the same work."""

import os

from bench import (BIG, BUILD, PYTHON, ROUNDS, WORKLOADS, facts_of, output, seconds, show, show_all,
                   tool_usage)

PERF_REPORT = ("perf", "report", "--stdio", "-i", "perf.data")
PERF_FLAT = (*PERF_REPORT, "--no-children", "-g", "none")


def record_both(rate, command, has_stacks=True):
    output("operf", "-F", str(rate), "-o", "run.opa", *["--no-callgraph"] * (not has_stacks),
           *command)
    output("perf", "record", "-F", str(rate), "-o", "perf.data",
           *["--call-graph=dwarf"] * has_stacks, *command)


def compare(title, peers, *argv, with_memory=False):
    rounds = [(tool_usage(*argv), peer) for peer in peers]
    show(f"{title}: seconds", [ours.seconds for ours, _ in rounds])
    show(f"{title}: times faster", [peer.seconds / ours.seconds for ours, peer in rounds])
    if with_memory:
        show(f"{title}: part of the memory",
             [ours.resident / peer.resident for ours, peer in rounds])


def reports():
    for rate in (1000, 10000):
        record_both(rate, BIG)
        print(f"Reports on {facts_of('run.opa')['samples']} samples of g++ with stacks, beside "
              "perf report")
        compare("-l", [tool_usage(*PERF_FLAT) for _ in range(ROUNDS)], "opreport", "-l", "run.opa")
        peers = [tool_usage(*PERF_REPORT, "--no-inline") for _ in range(ROUNDS)]
        for option in ("-c", "--tree"):
            compare(option, peers, "opreport", option, "run.opa", with_memory=True)
            compare(f"{option} --no-inlines", peers, "opreport", option, "--no-inlines", "run.opa")
        compare("opimport and -c", peers, "sh", "-c",
                "opimport -o imported.opa perf.data && opreport -c imported.opa")


def scale():
    output("perf", "record", "-F", "30000", "-o", "perf.data", *BUILD)
    output("opimport", "-o", "flat.opa", "perf.data")
    print(f"A flat report on the same {facts_of('flat.opa')['samples']} samples, without stacks")
    compare("-l", [tool_usage(*PERF_FLAT) for _ in range(ROUNDS)], "opreport", "-l", "flat.opa")
    output("operf", "-F", "10000", "-o", "run.opa", *BIG)
    times = round(10**6 / int(facts_of("run.opa")["samples"]))
    for name, inputs in (("1.opa", ["run.opa"] * times), ("10.opa", ["1.opa"] * 10)):
        output("oparchive", "--no-code", "--no-source", "-o", name, *inputs)
    print(f"{facts_of('10.opa')['samples']} samples, as a multiple of a tenth with the same stacks")
    for option in ("-l", "-c"):
        rounds = [[tool_usage("opreport", option, name) for name in ("1.opa", "10.opa")]
                  for _ in range(ROUNDS)]
        show(f"{option}: seconds for the tenth", [one.seconds for one, _ in rounds])
        show(f"{option}: time", [ten.seconds / one.seconds for one, ten in rounds])
        show(f"{option}: memory", [ten.resident / one.resident for one, ten in rounds])


def annotate():
    print("Annotating a run of python3, beside perf annotate --stdio")
    output("operf", "-o", "run.opa", *PYTHON)
    output("perf", "record", "-F", "1000", "-o", "perf.data", *PYTHON)
    for title, ours, theirs in (("everything", [], []),
                                ("libc", ["lib-image:libc.so.6"], ["--dsos", "libc.so.6"])):
        own = seconds("opannotate", "--source", "run.opa", *ours)
        peer = seconds("perf", "annotate", "--stdio", "-i", "perf.data", *theirs)
        show(f"{title}: seconds", [own])
        show(f"{title}: as a part of perf's", [own / peer])


def bundle():
    print("A bundle of g++, beside perf.data with stacks and perf archive")
    record_both(1000, BIG)
    output("perf", "archive", "perf.data")
    peer = os.path.getsize("perf.data") + os.path.getsize("perf.data.tar.bz2")
    show("perf's MB", [peer / 1e6])
    show("of which perf archive", [os.path.getsize("perf.data.tar.bz2") / 1e6])
    for title, options in (("bundle", []), ("--no-code", ["--no-code"])):
        show(f"{title}: seconds", [seconds("oparchive", "-o", "bundle.opa", *options, "run.opa")])
        show(f"{title}: MB", [os.path.getsize("bundle.opa") / 1e6])
        show(f"{title}: times smaller", [peer / os.path.getsize("bundle.opa")])
    output("cc", "-O2", "-g", "-D_GNU_SOURCE", "-o", "shares", WORKLOADS / "shares.c")
    output("operf", "-o", "run.opa", "./shares", "1000")
    output("oparchive", "-o", "bundle.opa", "run.opa")
    show("a small C program: KB", [os.path.getsize("bundle.opa") / 1e3])


def fleet():
    print("Merging copies of ten recordings of python3, of a second each")
    for number in range(10):
        output("operf", "-o", f"host{number}.opa", *PYTHON[:-1], "1")
    for count in (100, 1000):
        inputs = [f"host{number % 10}.opa" for number in range(count)]
        rounds = [tool_usage("oparchive", "-o", "fleet.opa", *inputs)._asdict()
                  for _ in range(ROUNDS)]
        show_all(rounds, ((f"{count} archives: seconds", "seconds"),
                          (f"{count} archives: peak resident MB", "resident")))
