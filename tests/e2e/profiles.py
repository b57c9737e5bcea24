"""Invented profiles, whose every count is known."""

import calendar
import pathlib
import random

import opa

SECOND = 10**9
# 14:00 in a zone that is an hour ahead of UTC.
START = calendar.timegm((2024, 3, 5, 13, 0, 0))
APP = opa.Image("/srv/bin/shop", b"\1" * 20, (0x1000, 0x1000, 0x401000))
LIB = opa.Image("/usr/lib/libsum.so", b"\2" * 20)
TOOL = opa.Image("/srv/bin/tool", b"\3" * 20)


def frame(image, name, start, offset=4):
    return opa.Frame(image, name, start, 0x40, start + offset)


MAIN = frame(APP, "main", 0x1000)
LOAD = frame(APP, "load", 0x1100)
DRAW = frame(APP, "_Z4drawi", 0x1200)
WALK = frame(APP, "walk", 0x1300)
SUM = frame(LIB, "sum", 0x500)
IDLE = frame(TOOL, "idle", 0x700)
KERNEL = frame(opa.Image("/proc/kallsyms", kind=2), "sys_read", 0x100)


def samples(count, *stack, **fields):
    return [opa.Sample(stack, **fields)] * count


def shop(**fields):
    """200 samples: load 100, sum 50, draw 30, walk 20."""
    later_in_load = frame(APP, "load", 0x1100, 9)
    return (samples(75, MAIN, LOAD, **fields) + samples(25, MAIN, later_in_load, **fields)
            + samples(40, MAIN, LOAD, SUM, **fields) + samples(10, MAIN, DRAW, SUM, **fields)
            + samples(30, MAIN, DRAW, **fields) + samples(20, MAIN, WALK, WALK, WALK, **fields))


def busy_shop(path="run.opa", **options):
    """Two seconds of three threads in two processes, whose samples differ in weight."""
    first = shop() + samples(12, MAIN, LOAD, SUM, KERNEL)
    second = (samples(60, MAIN, DRAW, tid=101, thread="painter")
              + samples(25, MAIN, WALK, LOAD, WALK, tid=101, thread="painter")
              + samples(35, IDLE, pid=200, tid=200, process="tool", thread="tool"))
    chance = random.Random(1)
    return opa.write(pathlib.Path(path), [
        sample._replace(time=i * 2 * 10**9 // len(run_), weight=chance.randrange(10**5, 10**7))
        for run_ in (first, second) for i, sample in enumerate(run_)], **options)


def part(directory, minute, series=7, start=START):
    """A minute of a series, with a sample in each second, in a function named after it."""
    directory.mkdir(exist_ok=True)
    leaf = frame(APP, f"minute{minute}", 0x1100 + minute % 50 * 0x40)
    return opa.write(directory / f"part-{series}-{minute}.opa",
                     [opa.Sample((MAIN, leaf), time=second * SECOND) for second in range(60)],
                     start=(start + 60 * minute) * SECOND, outcome={2: 60 * SECOND, 5: 3},
                     more_facts={17: 10**6 * series + minute + 1, 18: series,
                                 19: 60 * minute * SECOND, 20: 2})
