"""Runs the CMocka programs and the end-to-end tests of a build, and counts them together."""

import collections
import os
import pathlib
import re
import subprocess
import sys
import time
import unittest

TESTS = pathlib.Path(__file__).resolve().parent
OPTIONAL_GROUPS = ("--guests", "--fleet", "--packages")
counts = collections.Counter()


def tell(outcome, name, detail=""):
    if outcome == "skipped" and os.environ.get("OPKIT_NO_SKIPS"):
        outcome, detail = "failed", f"skipped, which OPKIT_NO_SKIPS forbids: {detail}"
    counts[outcome] += 1
    print(f"{outcome:8}{name} {detail}".rstrip(), flush=True)


def run_unit_program(program):
    done = subprocess.run([program], env=dict(os.environ, CMOCKA_MESSAGE_OUTPUT="TAP"), text=True,
                          errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          timeout=300)
    results = re.findall(r"^(ok|not ok) \d+ (-|# SKIP) (\w+)", done.stdout, re.M)
    for verdict, mark, name in results:
        outcome = "skipped" if mark != "-" else "passed" if verdict == "ok" else "failed"
        tell(outcome, f"{program.name}.{name}", "" if outcome == "passed" else "\n" + done.stdout)
    if not results or (done.returncode and all(result[0] == "ok" for result in results)):
        tell("failed", program.name, f"ended with status {done.returncode}\n{done.stdout}")


def each_test(suite):
    for item in suite:
        yield from each_test(item) if isinstance(item, unittest.TestSuite) else [item]


def run_end_to_end(test):
    result = unittest.TestResult()
    started = time.monotonic()
    test.run(result)
    problems = result.errors + result.failures
    if problems:
        tell("failed", test.id(), "".join(f"\n{case}\n{trace}" for case, trace in problems))
    elif result.skipped:
        tell("skipped", test.id(), f"({result.skipped[0][1]})")
    else:
        tell("passed", test.id(), f"({time.monotonic() - started:.1f} s)")


def main(arguments):
    optional = arguments[0][2:] if arguments and arguments[0] in OPTIONAL_GROUPS else None
    patterns = arguments[1:] if optional else arguments

    def is_wanted(name):
        wanted = [pattern in name for pattern in patterns if pattern[:1] != "^"]
        return any(wanted or [True]) and not any(
            pattern[1:] in name for pattern in patterns if pattern[:1] == "^")

    build = pathlib.Path(os.environ["OPKIT_BUILD"])
    for source in sorted(TESTS.glob("unit/test_*.c")):
        if is_wanted(source.stem) and not optional:
            run_unit_program(build / "tests" / source.stem)
    sys.path += [str(TESTS / "e2e"), str(TESTS / "guests")]
    directory = TESTS / (optional or "e2e")
    for test in each_test(unittest.defaultTestLoader.discover(directory)):
        if is_wanted(test.id()):
            run_end_to_end(test)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] or not counts else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
