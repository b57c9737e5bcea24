"""What reports, imports and bundles cost, beside perf's on the same work."""

import concurrent.futures
import os
import pathlib
import subprocess
import time

from bench import (BIG, BUILD, PYTHON, ROUNDS, WORKLOADS, facts_of, output, seconds, show, show_all,
                   tool_usage)

DAY_START = 1700000000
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


def without_attachments(data):
    import opa
    kinds = [(at, kind) for at, kind, _ in opa.chunks(data)]
    count = next(n for n, (_, kind) in enumerate(kinds) if kind in (opa.ATTACHMENT, opa.END))
    _, _, outcome, recording = next(opa.decompressed(data[:16] + data[kinds[-1][0]:]))
    return data[:kinds[count][0]] + opa.chunk(opa.END, count, outcome, recording)


def make_day(directory, parts):
    """Copies of one recording, as the parts of a series. oparchive gives each its own index."""
    import opa
    data = pathlib.Path("run.opa").read_bytes()
    chunks = list(opa.decompressed(data))
    os.mkdir(directory)

    def make(number):
        offset, pieces = number * 300 * 10**9, [data[:16]]
        fields = {opa.SEGMENT: {10: DAY_START * 10**9 + offset, 17: number + 1, 18: 1, 19: offset},
                  opa.END: {2: 300 * 10**9}}
        for kind, sequence, columns, recording in chunks:
            if kind in fields:
                record, body = next(opa.tagged_items(bytes(columns[0])))
                more = b"".join(opa.tagged(*field) for field in fields[kind].items())
                columns = {0: opa.tagged(record, body + more)}
            pieces.append(opa.chunk(kind, sequence, columns, recording))
        path = pathlib.Path(directory, f"{number:03}.opa")
        subprocess.run(["oparchive", "--no-code", "--no-source", "-o", path, "-"],
                       input=b"".join(pieces), check=True, capture_output=True)
        path.write_bytes(without_attachments(path.read_bytes()))

    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(make, range(parts)))


def window():
    output("operf", "-F", "7000", "-o", "run.opa", *BIG)
    make_day("day", 288)
    archives = sorted(pathlib.Path("day").iterdir())
    print(f"A day of 288 archives, with {288 * int(facts_of('run.opa')['samples'])} samples of g++")
    for option in ("-l", "-c"):
        rounds = [[tool_usage("opreport", option, *words) for words in (
            ["day"], archives[:29],
            ["day", f"since:@{DAY_START + 43200}", f"until:@{DAY_START + 43500}"])]
            for _ in range(ROUNDS)]
        show(f"{option}: seconds for all", [day.seconds for day, _, _ in rounds])
        show(f"{option}: five minutes, in % of that",
             [100 * five.seconds / day.seconds for day, _, five in rounds])
        show(f"{option}: time, against a tenth",
             [day.seconds / ten.seconds for day, ten, _ in rounds])
        show(f"{option}: memory, against a tenth",
             [day.resident / ten.resident for day, ten, _ in rounds])


def top():
    print("optop -p on python3, in a terminal, over 15 s")
    program = subprocess.Popen([*PYTHON[:-1], "20"], stdout=subprocess.DEVNULL)
    ours, theirs = os.openpty()
    optop = subprocess.Popen(["optop", "-p", str(program.pid)], stdin=theirs, stdout=theirs,
                             env={**os.environ, "TERM": "xterm"})

    def spent(pid):
        fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    time.sleep(3)
    operf = output("pgrep", "-P", output("pgrep", "-P", str(optop.pid)).strip()).strip()
    before = spent(optop.pid), spent(operf)
    time.sleep(15)
    for name, pid, start in zip(("optop", "its operf"), (optop.pid, operf), before):
        show(f"{name}: % of a core", [100 * (spent(pid) - start) / 15])
    os.close(ours)
    for process in (optop, program):
        process.terminate()
        process.wait()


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
