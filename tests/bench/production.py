"""What an always-on recorder costs. It needs root, and looks at nothing that it records."""

import os
import pathlib
import re
import signal
import subprocess
import time

from bench import BIG, HERE, PYTHON, ROUNDS, WORKLOADS, output, show

SOAK_SECONDS = 30


class Load:
    """Keeps every CPU busy with a shell command, over and over."""

    def __init__(self, *commands):
        scripts = [f"while :; do {commands[i % len(commands)]}; done"
                   for i in range(os.cpu_count())]
        self.loops = [subprocess.Popen(["sh", "-c", script], stdin=subprocess.DEVNULL,
                                       stdout=subprocess.DEVNULL, start_new_session=True)
                      for script in scripts]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for loop in self.loops:
            os.killpg(loop.pid, signal.SIGKILL)
            loop.wait()


def state_of(process):
    """CPU seconds, resident MB, its peak, and open descriptors."""
    proc = pathlib.Path(f"/proc/{process.pid}")
    status = (proc / "status").read_text()
    return (sum(int(path.read_text().split()[0]) for path in proc.glob("task/*/schedstat")) / 1e9,
            *(int(re.search(rf"{key}:\s+(\d+)", status)[1]) / 1024 for key in ("VmRSS", "VmHWM")),
            len(os.listdir(proc / "fd")))


def states_at(moments, *options):
    operf = subprocess.Popen(["operf", "-s", *options, "-o", "always.opa"],
                             stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    started, states = time.monotonic(), []
    for moment in moments:
        time.sleep(started + moment - time.monotonic())
        states.append(state_of(operf))
    operf.terminate()
    operf.wait()
    return states


def overhead():
    print("The whole machine at 99 Hz, with python3 and g++ keeping every CPU busy")
    with Load(" ".join(map(str, PYTHON)), f"g++ -O2 -c {HERE / 'big.cc'}"):
        first, last = states_at((10, 70), "-F", "99", "--rotate", "600")
    show("first 10 s, % of a core for each CPU", [100 * first[0] / 10 / os.cpu_count()])
    show("next minute, % of a core for each CPU",
         [100 * (last[0] - first[0]) / 60 / os.cpu_count()])
    show("peak resident MB", [last[2]])


def soak():
    print("The whole machine at 1 kHz, with new processes, threads, binaries and JIT code")
    for name in ("server", "toy_jit"):
        output("cc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", name, WORKLOADS / f"{name}.c")
    with Load("./server storm 200 1 ./server; ./server threads 50 1",
              "n=$((n + 1)); cp toy_jit toy$$-$n; ./toy$$-$n dump 0 load f$n 0 run 0 20; "
              "rm -f toy$$-$n jit-*.dump"):
        states = states_at((SOAK_SECONDS, 10 * SOAK_SECONDS), "--rotate", "10", "--keep", "2M")
    for seconds, (_, resident, _, descriptors) in zip((SOAK_SECONDS, 10 * SOAK_SECONDS), states):
        show(f"after {seconds} s: resident MB", [resident])
        show(f"after {seconds} s: descriptors", [descriptors])
    kept = sum(path.stat().st_size for path in pathlib.Path().glob("always-*"))
    show("MB on disk", [kept / 2**20])


def replay():
    program = HERE.parents[1] / "build" / "tests" / "replay"
    for title, command in (("g++", BIG), ("python3", PYTHON)):
        print(f"Replaying {title}, in thousands of samples a second")
        rounds = [dict(re.findall(r"^([a-z]+\d*) (\d+)$", output(program, *command), re.M))
                  for _ in range(ROUNDS)]
        rates = {name: [int(figures[name]) / 1000 for figures in rounds] for name in rounds[0]}
        for stage, words in (("copying", "copying"), ("threads", "walking and writing")):
            for name in (name for name in rates if name.startswith(stage)):
                show(f"{words}, threads: {name.removeprefix(stage)}", rates[name])
        show("writing alone, which threads do not share", [
            1 / (1 / both - 1 / walks) for both, walks in zip(rates["threads1"], rates["walking"])])
