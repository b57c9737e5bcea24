"""Which sources of the BPF programs the guests' kernels have last accepted."""

import hashlib
import pathlib

TOP = pathlib.Path(__file__).resolve().parents[2]
STAMP = TOP / "tests" / "guests" / "verified.sha256"


def digest():
    sources = [*sorted((TOP / "record/bpf/kernel").iterdir()), TOP / "record/unwind/stack_tops.h"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest() + "\n"
