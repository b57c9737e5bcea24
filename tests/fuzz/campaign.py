"""Runs the libFuzzer targets of a build, two at a time, each for some seconds of CPU time."""

import concurrent.futures
import os
import pathlib
import re
import signal
import subprocess
import sys
import time

import seeds

BUILD = pathlib.Path(os.environ["OPKIT_FUZZ_BUILD"])
# Each of its small leaks would start a slow search. The tests look for ours in these targets.
USE_ELFUTILS = ("archive", "unwind")


def cpu_seconds(process):
    fields = pathlib.Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def fuzz(name, seconds):
    place, used = BUILD / "fuzz" / name, 0
    with open(place / "log", "w") as log, subprocess.Popen(
            ["nice", "-n", "19", BUILD / "tests" / "fuzz" / f"fuzz_{name}", "corpus", "-timeout=0",
             "-malloc_limit_mb=256", "-print_final_stats=1", "-entropic_scale_per_exec_time=1",
             f"-detect_leaks={int(name not in USE_ELFUTILS)}"],
            cwd=place, stderr=log) as process:
        while process.poll() is None and (used := cpu_seconds(process)) < seconds:
            time.sleep(1)
        process.send_signal(signal.SIGUSR1)
    states = re.findall(r"^#\d+\t.* cov: (\d+)", said := (place / "log").read_text("latin-1"), re.M)
    runs = re.findall(r"number_of_executed_units: (\d+)", said)
    print(f"{name}: {used:.0f} s of CPU, {''.join(runs[-1:])} runs, {''.join(states[-1:])} edges:",
          f"FAILED, see {place / 'log'}" if process.returncode else "nothing found", flush=True)
    return process.returncode == 0


def main(seconds, *names):
    for name in names:
        seeds.write(name, BUILD / "fuzz" / name / "corpus")
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        return 0 if all([*pool.map(lambda name: fuzz(name, int(seconds)), names)]) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
