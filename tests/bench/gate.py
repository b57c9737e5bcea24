"""How often the release gate is right."""

import json
import statistics
import subprocess

from bench import WORKLOADS, output, show


def main(runs=12):
    print("opreport --fail-above=5 on 2 s of fixed work, against 10% more in one function")
    output("cc", "-O2", "-D_GNU_SOURCE", "-o", "work", WORKLOADS / "fixed_work.c")
    for rate in (1000, 2500, 5000):
        for run in range(runs):
            for extra in ("0", "10"):
                output("operf", "-F", str(rate), "-o", f"{extra}-{run}.opa", "./work", "150", extra)

        def compare(old, new):
            done = subprocess.run(["opreport", "--fail-above=5", "--format=json", "{", old, "}",
                                   "{", new, "}"], capture_output=True)
            marked = any(row["verdict"] != "noise" for row in json.loads(done.stdout)["rows"])
            return 100 * marked, 100 * (done.returncode == 2)

        pairs = [(a, b) for a in range(runs) for b in range(runs) if a != b]
        same = [compare(f"0-{a}.opa", f"0-{b}.opa") for a, b in pairs]
        slower = [compare(f"0-{a}.opa", f"10-{b}.opa") for a, b in pairs]
        for name, results, column in (("unchanged, some row marked", same, 0),
                                      ("unchanged, gate failed", same, 1),
                                      ("slower, gate failed", slower, 1)):
            show(f"{rate} Hz, {name}, %", [statistics.mean(result[column] for result in results)])
