"""Runs the CMocka programs and the end-to-end tests of a build, and counts them together."""

import collections
import concurrent.futures
import os
import pathlib
import re
import subprocess
import sys
import time
import unittest

TESTS = pathlib.Path(__file__).resolve().parent
OPTIONAL_GROUPS = ("--guests", "--fleet", "--packages")
# What these judge does not depend on how busy the machine is, so they run side by side, the slowest
# first. The others count samples against a clock, and have the machine to themselves.
SIDE_BY_SIDE = (
    "test_debug_info", "test_bundles", "test_view", "test_annotate", "test_overwriting",
    "test_import_perf", "test_limits", "test_bad_input", "test_fuzz", "test_agents", "test_leaks",
    "test_bare_code", "test_symbols", "test_machines", "test_oprofile_import", "test_hostile_names",
    "test_folded_functions", "test_source_versions", "test_shared_build_id", "test_jit_lines",
    "test_export", "test_wall_reports", "test_selection", "test_layouts", "test_hints",
    "test_compatibility", "test_commands", "test_adding_up", "test_clock", "test_first_screen",
    "test_indexes", "test_view_steps")
counts = collections.Counter()


def tell(outcome, name, detail=""):
    if outcome == "skipped" and os.environ.get("OPKIT_NO_SKIPS"):
        outcome, detail = "failed", f"skipped, which OPKIT_NO_SKIPS forbids: {detail}"
    counts[outcome] += 1
    print(f"{outcome:8}{name} {detail}".rstrip(), flush=True)


def capture(*argv, **variables):
    return subprocess.run(argv, env=dict(os.environ, **variables), text=True, errors="replace",
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=900)


def count_module(name, done):
    output, _, last = done.stdout.rstrip("\n").rpartition("\n")
    figures = re.fullmatch(r"(\d+) passed, (\d+) failed, (\d+) skipped", last)
    if not figures:
        tell("failed", name, f"ended with status {done.returncode}\n{done.stdout}")
        return
    print(output, flush=True)
    counts.update(dict(zip(("passed", "failed", "skipped"), map(int, figures.groups()))))


def count_unit_program(name, done):
    results = re.findall(r"^(ok|not ok) \d+ (-|# SKIP) (\w+)", done.stdout, re.M)
    for verdict, mark, test in results:
        outcome = "skipped" if mark != "-" else "passed" if verdict == "ok" else "failed"
        tell(outcome, f"{name}.{test}", "" if outcome == "passed" else "\n" + done.stdout)
    if not results or (done.returncode and all(result[0] == "ok" for result in results)):
        tell("failed", name, f"ended with status {done.returncode}\n{done.stdout}")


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
    sys.path += [str(TESTS / "e2e"), str(TESTS / "guests")]
    module = os.environ.pop("OPKIT_TEST_MODULE", None)
    found = unittest.defaultTestLoader.discover(TESTS / (optional or "e2e"),
                                                f"{module or 'test*'}.py")
    tests = [test for test in each_test(found) if is_wanted(test.id())]
    if not optional and not module:
        modules = {type(test).__module__ for test in tests}
        with concurrent.futures.ThreadPoolExecutor(min(os.cpu_count(), 4)) as pool:
            jobs = [(count_module, name, pool.submit(capture, sys.executable, "-B", __file__,
                                                     *patterns, OPKIT_TEST_MODULE=name))
                    for name in SIDE_BY_SIDE if name in modules]
            jobs += [(count_unit_program, source.stem, pool.submit(
                capture, build / "tests" / source.stem, CMOCKA_MESSAGE_OUTPUT="TAP"))
                for source in sorted(TESTS.glob("unit/test_*.c")) if is_wanted(source.stem)]
            for count, name, job in jobs:
                count(name, job.result())
        tests = [test for test in tests if type(test).__module__ not in SIDE_BY_SIDE]
    for test in tests:
        run_end_to_end(test)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] or not sum(counts.values()) else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
