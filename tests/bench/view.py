"""The size of opview's pages, and how soon a browser has drawn them."""

import itertools
import os
import pathlib
import time

from bench import BIG, ROUNDS, WORKLOADS, facts_of, javac, output, show, tool_usage


def record_builds(archive, samples):
    """Different options give different stacks, as different sources would."""
    for level in itertools.cycle("0123s"):
        pathlib.Path("jobs").write_text("".join(
            f'-std=c++{standard} -O{level} -g "{source}"\n'
            for standard in (17, 20) for source in (BIG[-1], WORKLOADS / "templates.cc")))
        output("operf", "--append", "-F", "7000", "-o", archive,
               "xargs", "-a", "jobs", "-P2", "-L1", "g++", "-S", "-o", "/dev/null")
        if int(facts_of(archive)["samples"]) >= samples:
            return


def timed(browser, action, *arguments):
    """Seconds by the clock, and of CPU in the page's process, which other work does not stretch."""
    def cpu():
        metrics = browser.call("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")

    used, started = cpu(), time.monotonic()
    action(*arguments)
    return time.monotonic() - started, cpu() - used


def measure(title, archive):
    from browser import shared_browser
    print(f"A page of {facts_of(archive)['samples']} samples of {title}")
    usage = tool_usage("opview", "-o", "page.html", archive)
    show("CPU seconds to write it", [usage.cpu])
    show("peak resident MB for that", [usage.resident])
    show("MB", [os.path.getsize("page.html") / 1e6])
    browser = shared_browser()
    browser.configure()
    browser.call("Performance.enable")
    rounds = []
    # The first round starts the process that the others use.
    for _ in range(1 + ROUNDS):
        opening = timed(browser, browser.open, "page.html")
        axis = browser.bounds("#axis")
        ends = [(axis["x"] + part * axis["width"], axis["y"] + 9) for part in (0.1, 0.9)]
        rounds.append((opening, timed(browser, browser.drag, *ends),
                       timed(browser, browser.press, "i")))
    for name, times in zip(("until usable", "to follow a drag", "to invert"), zip(*rounds[1:])):
        show(f"seconds {name}", [clock for clock, _ in times])
        show(f"CPU seconds {name}", [cpu for _, cpu in times])
    print(" ", browser.text("#dropped") or "Nothing was left out.")


def main():
    output("operf", "-o", "small.opa", *BIG)
    measure("g++", "small.opa")
    output("operf", "-o", "java.opa", *javac())
    measure("javac", "java.opa")
    record_builds("million.opa", 10**6)
    measure("g++", "million.opa")
