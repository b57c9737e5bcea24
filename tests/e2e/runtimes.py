"""The builds of Python and Node to test on: the system's, and those in OPKIT_RUNTIMES."""

import functools
import os
import pathlib
import re
import shutil
import unittest

from harness import run


@functools.cache
def builds(program):
    more = pathlib.Path(os.environ.get("OPKIT_RUNTIMES", "/nonexistent")).glob(f"*/bin/{program}")
    own = shutil.which(program, path=os.defpath) or shutil.which(program)
    if not own:
        raise unittest.SkipTest(f"{program} is not installed")
    return [own, *sorted(map(str, more))]


@functools.cache
def minor_version(python):
    return int(run(python, "-c", "import sys; print(sys.version_info.minor)").stdout)


def on_each(program):
    """Runs `test(self, path)` once for each build."""
    def decorate(test):
        @functools.wraps(test)
        def wrapper(self):
            for path in builds(program):
                with self.subTest(path):
                    test(self, path)
        return wrapper
    return decorate


def is_named(frame, name):
    """For Python, whose 3.10 knows no qualified names."""
    return re.fullmatch(rf"(\w+\.)?{name} \(\w+\.py\)", frame)


def shares_beneath(stacks, names, is_named):
    """Of the samples beneath each of some functions, none of which calls another."""
    counts = {name: sum(n for stack, n in stacks.items()
                        if any(is_named(frame, name) for frame in stack)) for name in names}
    return as_shares(counts)


def as_shares(amounts):
    return {name: 100 * amount / sum(amounts.values()) for name, amount in amounts.items()}
