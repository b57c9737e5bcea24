"""Invented profiles, whose every count is known."""

import opa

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


def samples(count, *stack, **fields):
    return [opa.Sample(stack, **fields)] * count


def shop(**fields):
    """200 samples: load 100, sum 50, draw 30, walk 20."""
    later_in_load = frame(APP, "load", 0x1100, 9)
    return (samples(75, MAIN, LOAD, **fields) + samples(25, MAIN, later_in_load, **fields)
            + samples(40, MAIN, LOAD, SUM, **fields) + samples(10, MAIN, DRAW, SUM, **fields)
            + samples(30, MAIN, DRAW, **fields) + samples(20, MAIN, WALK, WALK, WALK, **fields))
