"""Debian's Python on aarch64, against a workload that times itself."""

import json
import pathlib
import zipfile

import debian
from cross import SUITE
from guest import as_user, boot, setting
from harness import WORKLOADS, Case, folded, only, share_of
from runtimes import as_shares, is_named, shares_beneath


def python():
    """Its library goes as one file."""
    root = debian.with_dependencies("python-arm64", SUITE, "arm64", "python3.11")
    library = root / "usr/lib/python3.11"
    with zipfile.ZipFile("library.zip", "w") as packed:
        for path in library.rglob("*.py"):
            if path.exists():
                packed.write(path, path.relative_to(library))
    return {"python3": root / "usr/bin/python3.11", "library.zip": pathlib.Path("library.zip"),
            "timed.py": WORKLOADS / "timed.py", "odd.py": WORKLOADS / "odd.py",
            **{path.name: path for path in library.glob("lib-dynload/_contextvars.*")},
            "libexpat.so.1": next(root.rglob("libexpat.so.1"))}


class Python(Case):
    def test_frames_with_bpf_and_without(self):
        record = "operf -e cpu-clock -F 200 -o"
        boot("export LD_LIBRARY_PATH=/bin PYTHONPATH=/bin/library.zip:/bin\n" +
             setting("perf_event_paranoid", 2) +
             f"{record} root.opa python3 /bin/timed.py 6 >root.json\n" +
             as_user(f"{record} user.opa python3 /bin/timed.py 6 >user.json") + "\n" +
             "operf -o wall.opa --wall python3 /bin/odd.py waits\n", python())
        for name in ("root", "user"):
            truth = json.loads(pathlib.Path(f"{name}.json").read_text())
            stacks = folded(f"{name}.opa")
            measured = shares_beneath(stacks, truth, is_named)
            self.assert_shares(measured, as_shares(truth), 6)
            self.assertLess(share_of(stacks, lambda stack: "[truncated]" in stack), 1)
        callbacks = only(folded("root.opa"), "by_key (timed.py)")
        self.assertGreater(share_of(callbacks, lambda stack: "main" in " ".join(stack)
                                    and "with_callbacks (timed.py)" in stack), 98)
        blocked = folded("state:blocked", "wall.opa")
        self.assertGreater(sum(only(blocked, "nap (odd.py)").values()), 280_000)
