"""What --wall costs: for each context switch, to a busy server, and with many idle threads."""

import os
import re
import shutil
import signal
import socket
import subprocess
import time

from bench import ROUNDS, WORKLOADS, output, show
from production import state_of

TRIPS = 100000
IDLE_THREADS, IDLE_SECONDS = 2000, 20
WALL = ["operf", "--wall", "-o", "wall.opa"]
PERF = ["perf", "record", "-q", "-e", "context-switches", "-c", "1", "--call-graph", "dwarf", "-o",
        "perf.data"]
WITHOUT_BPF = ["setpriv", "--bounding-set=-bpf,-sys_admin"]


def ping_pong():
    print("Pipe ping-pong on one CPU: microseconds added to a switch, and parts of perf's figures")
    command = ["taskset", "-c", "0", "./waiting", "pingpong", str(TRIPS)]
    recorders = {"perf": PERF, "--wall": WALL, "--wall without BPF": WITHOUT_BPF + WALL}
    added, sizes = ({name: [] for name in recorders} for _ in range(2))
    for _ in range(2 * ROUNDS + 1):
        alone = float(output(*command))
        for name, recorder in recorders.items():
            added[name].append((float(output(*recorder, *command)) - alone) / 2)
            sizes[name].append(os.path.getsize(recorder[-1]))
            os.remove(recorder[-1])
    for name in recorders:
        show(f"{name}: added", added[name])
    for name in list(recorders)[1:]:
        for what, figures in (("cost", added), ("file", sizes)):
            show(f"{name}: {what}", [own / perf for own, perf
                                     in zip(figures[name], figures["perf"])])


def requests_a_second(recorder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    server = subprocess.Popen([*recorder, "redis-server", "--bind", "127.0.0.1", "--port", port,
                               "--save", ""], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while subprocess.run(["redis-cli", "-p", port, "ping"], capture_output=True).returncode:
        time.sleep(0.05)
    said = output("redis-benchmark", "-p", port, "-t", "get", "-n", "200000", "--csv")
    output("redis-cli", "-p", port, "shutdown", "nosave")
    server.wait()
    return float(re.search(r'"GET","([\d.]+)', said)[1])


def redis():
    print("redis-server under redis-benchmark: throughput, as a part of that under plain operf")
    if not shutil.which("redis-server"):
        print("  redis-server is not installed")
        return
    recorders = {"--wall": WALL, "perf": PERF}
    parts = {name: [] for name in recorders}
    for _ in range(3 * ROUNDS):
        plain = requests_a_second(["operf", "-o", "cpu.opa"])
        for name, recorder in recorders.items():
            parts[name].append(requests_a_second(recorder) / plain)
    for name in recorders:
        show(name, parts[name])


def idle_threads():
    print(f"{IDLE_THREADS} idle threads, attached to for {IDLE_SECONDS} s")
    with subprocess.Popen(["./waiting", "mix", "0", str(IDLE_THREADS)], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as workload:
        workload.stdout.readline()
        operf = subprocess.Popen([*WALL, "-p", str(workload.pid)], stdout=subprocess.DEVNULL,
                                 stderr=subprocess.DEVNULL)
        time.sleep(3)
        start, first_size = state_of(operf)[0], os.path.getsize(WALL[-1])
        time.sleep(IDLE_SECONDS)
        end, size = state_of(operf)[0], os.path.getsize(WALL[-1])
        operf.send_signal(signal.SIGINT)
        operf.wait()
        workload.communicate(b"\n")
    show("CPU seconds to start", [start])
    show("then, percent of a core", [100 * (end - start) / IDLE_SECONDS])
    show("KB in the first minute", [(first_size + (size - first_size) * 57 / IDLE_SECONDS) / 1000])


def main():
    output("gcc", "-O2", "-g", "-pthread", "-D_GNU_SOURCE", "-o", "waiting",
           WORKLOADS / "waiting.c")
    ping_pong()
    redis()
    idle_threads()
