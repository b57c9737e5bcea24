"""Python's frames, against workloads that time themselves."""

import gzip
import json
import re
import shutil

from harness import (NOBODY, WITHOUT_BPF, WORKLOADS, Case, compile_to, count, folded, has_run,
                     line_of, need, need_root, need_sampling, only, record, rows, run, share_of)
from runtimes import as_shares, builds, is_named, minor_version, on_each, shares_beneath

TIMED, ODD = WORKLOADS / "timed.py", WORKLOADS / "odd.py"
LOOP = "_PyEval_EvalFrameDefault"


def beneath(stacks, name):
    return {stack: n for stack, n in stacks.items() if any(is_named(f, name) for f in stack)}


class PythonCase(Case):
    def setUp(self):
        super().setUp()
        need_sampling()

    def assert_timed(self, said, archive, points):
        truth, stacks = json.loads(said), folded(archive)
        self.assert_shares(shares_beneath(stacks, truth, is_named), as_shares(truth), points)
        self.assertLess(share_of(stacks, lambda stack: "[truncated]" in stack), 1)
        # A module's own code is freed as soon as it has been imported.
        self.assertLess(share_of(stacks, lambda stack: "[unknown Python function]" in stack
                                 and "importlib" not in ";".join(stack)), 1)
        return stacks

    def assert_mostly(self, stacks, is_right, percent=95):
        self.assertGreater(sum(stacks.values()), 20)
        self.assertGreaterEqual(share_of(stacks, is_right), percent, stacks)


class WithBpf(PythonCase):
    def setUp(self):
        super().setUp()
        need_root()

    @on_each("python3")
    def test_one_stack_runs_through_extensions_callbacks_and_generators(self, python):
        said = run("operf", "-o", "run.opa", python, TIMED, 1.5).stdout
        stacks = self.assert_timed(said, "run.opa", 4)
        self.assertLess(share_of(stacks, lambda stack: "[unknown Python function]" in stack), 1)
        self.assert_mostly(beneath(stacks, "in_extension"), lambda stack: "deflate" in stack, 85)
        self.assert_mostly(beneath(stacks, "by_key"), lambda stack: "with_callbacks (timed.py)"
                           in stack and not has_run(stack, "with_callbacks (timed.py)",
                                                    "by_key (timed.py)"), 98)
        managed = folded("--frames=managed", "run.opa")
        for callers in (("with_generator", "numbers"), ("steps", "step"), ("timed", "in_thread")):
            frames = tuple(f"{name} (timed.py)" for name in callers)
            self.assert_mostly(only(managed, frames[1]), lambda stack: frames[0] in stack, 100)
        native = folded("--frames=native", "run.opa")
        self.assertFalse([frame for stack in native for frame in stack if ".py)" in frame])
        self.assertEqual({sum(view.values()) for view in (stacks, managed, native)},
                         {sum(stacks.values())})

    @on_each("python3")
    def test_trampolines_cut_no_stack_and_show_no_frame_twice(self, python):
        """Before 3.12 the option does nothing."""
        for option in ("perf", "perf_jit")[:1 + (minor_version(python) > 12)]:
            stacks = beneath(folded(record(python, "-X", option, ODD, "children")), "in_parent")
            self.assert_mostly(stacks, lambda stack: "[truncated]" not in stack and sum(
                "in_parent" in frame for frame in stack) == 1, 99)

    @on_each("python3")
    def test_a_child_has_its_frames_from_its_first_sample(self, python):
        stacks = folded(record(python, ODD, "brief_children"))
        self.assertGreater(sum(beneath(stacks, "burn").values()), 150)
        self.assertLess(share_of(stacks, lambda stack: LOOP in stack and not any(
            frame.endswith((".py)", ">)")) for frame in stack)), 2)

    @on_each("python3")
    def test_a_loop_that_is_being_entered_hides_no_caller(self, python):
        stacks = {stack: n for stack, n in folded(record(python, ODD, "callbacks")).items()
                  if LOOP in stack or any(frame.endswith(".py)") for frame in stack)}
        self.assert_mostly(stacks, lambda stack: "[truncated]" not in stack and any(
            frame.endswith((".py)", ">)")) for frame in stack), 99)

    @on_each("python3")
    def test_a_deep_chain_is_whole(self, python):
        stacks = beneath(folded("--frames=managed", record(python, ODD, "deep")), "burn")
        self.assert_mostly(stacks, lambda stack: stack.count("descend (odd.py)") == 301, 99)

    def test_a_container_and_a_virtual_environment(self):
        need("unshare")
        run(builds("python3")[0], "-m", "venv", "--without-pip", "--copies", "env")
        archive = record("unshare", "--pid", "--fork", "--mount-proc", "env/bin/python", ODD,
                         "deep")
        self.assertGreater(count(folded(archive), "burn (odd.py)"), 150)


class EitherWay(PythonCase):
    def recordings(self, *words):
        for wrapper in (("env",), WITHOUT_BPF):
            run(*wrapper, "operf", "-o", "run.opa", *words)
            yield "run.opa"

    @on_each("python3")
    def test_children_have_their_frames(self, python):
        for archive in self.recordings(python, ODD, "children"):
            self.assert_shares(shares_beneath(folded(archive), ("in_child", "in_parent"), is_named),
                               {"in_child": 66.7}, 5)

    @on_each("python3")
    def test_code_at_a_reused_address_has_its_own_name(self, python):
        for archive in self.recordings(python, ODD, "endless_exec"):
            numbers = [re.findall(r"(?:caller|helper|\(made)(\d+)", ";".join(stack))
                       for stack in folded(archive)]
            self.assertGreater(sum(len(found) == 5 for found in numbers), 50)
            self.assertEqual([found for found in numbers if len(set(found)) > 1], [])

    @on_each("python3")
    def test_a_brief_call_is_not_charged_to_its_caller(self, python):
        for how in ("same", "new"):
            said = run(*WITHOUT_BPF, "operf", "-o", "run.opa", python, ODD, "brief_calls", how)
            stacks = beneath(folded("--frames=managed", "run.opa"), "brief_calls")
            share = share_of(stacks, lambda stack: not is_named(stack[-1], "brief_calls"))
            self.assertGreater(share, 0.5 * float(said.stdout), how)

    def test_functions_that_are_nearly_alike_stay_apart(self):
        for archive in self.recordings(builds("python3")[0], ODD, "twins"):
            names = {frame for stack in folded(archive) for frame in stack}
            self.assertEqual(len([name for name in names if re.match(r"[ab] \(", name)]), 32)

    @on_each("python3")
    def test_a_generator_is_never_given_the_wrong_caller(self, python):
        for archive in self.recordings(python, ODD, "brief_generators"):
            stacks = folded("--frames=managed", archive)
            own = {side: beneath(stacks, f"{side}_numbers") for side in ("left", "right")}
            wrong = [*beneath(own["left"], "right").values(),
                     *beneath(own["right"], "left").values()]
            self.assertGreater(sum(sum(part.values()) for part in own.values()), 30)
            self.assertLess(sum(wrong), 0.02 * sum(stacks.values()))

    @on_each("python3")
    def test_exceptions_that_are_passed_on_subinterpreters_and_great_depth(self, python):
        def is_whole_with(*names):
            return lambda stack: "[truncated]" not in stack and has_run(stack, *names)

        for mode, name, is_right in (
                ("throws", "burn", is_whole_with("throws (odd.py)", "passes_on (odd.py)",
                                                 "cleans_up (odd.py)")),
                ("hosts", "guest", is_whole_with("<module> (odd.py)", "hosts (odd.py)")),
                ("too_deep", "burn", lambda stack: "[truncated]" in stack)):
            for archive in self.recordings(python, ODD, mode):
                stacks = folded("--frames=managed", archive)
                self.assert_mostly({stack: n for stack, n in stacks.items()
                                    if any(f.startswith(f"{name} (") for f in stack)}, is_right)

    @on_each("python3")
    def test_a_running_process(self, python):
        server = self.start(python, ODD, "serve")
        server.stdout.readline()
        for archive in self.recordings("-p", server.pid, "--duration=0.3"):
            self.assert_mostly(folded("--frames=managed", archive),
                               lambda stack: has_run(stack, "serve (odd.py)", "burn (odd.py)"), 90)
        server.kill()

    @on_each("python3")
    def test_waits_have_their_frames_and_lines(self, python):
        for archive in self.recordings("--wall", python, ODD, "waits"):
            blocked = folded("--frames=managed", "state:blocked", archive)
            for name in ("nap", "take"):
                self.assertGreater(sum(beneath(blocked, name).values()), 280_000, blocked)
            source = run("opannotate", "-s", "--frames=managed", "state:blocked", archive).stdout
            self.assertRegex(source, r"\d +:    with lock:  # line: take")
            if not python.endswith("t/bin/python3"):
                self.assertGreater(sum(beneath(blocked, "burn").values()), 100_000, "the GIL")


class OrdinaryUser(PythonCase):
    def test_busy_cpus_do_not_move_samples_to_where_tasks_are_preempted(self):
        need_root()
        self.here.chmod(0o777)
        for program in (shutil.which("operf"), ODD):
            shutil.copy(program, ".")
        run("./operf", "-o", "run.opa", builds("python3")[0], "odd.py", "crowd", **NOBODY)
        self.assert_mostly(beneath(folded("run.opa"), "crowd"),
                           lambda stack: "clock (odd.py)" not in stack, 88)
        summary = run("opreport", "--summary", "run.opa").stdout
        self.assertGreater(float(re.search(r"([\d.]+)%  brief \(", summary)[1]), 60,
                           "the processes share one row")

    @on_each("python3")
    def test_python_stacks_stand_alone_and_nothing_counts_twice(self, python):
        need_root()
        self.here.chmod(0o777)
        for program in (shutil.which("operf"), TIMED):
            shutil.copy(program, ".")
        said = run("./operf", "-o", "run.opa", python, "timed.py", 1.5, "one-thread", **NOBODY)
        stacks = self.assert_timed(said.stdout, "run.opa", 5)
        self.assert_mostly(beneath(stacks, "spin"), lambda stack: LOOP not in stack, 100)
        native = folded("--frames=native", "run.opa")
        self.assertEqual(sum(native.values()), sum(stacks.values()))
        self.assertGreater(share_of(native, lambda stack: LOOP in stack), 85)


class Tools(PythonCase):
    def test_each_shows_the_source_also_from_a_bundle(self):
        shutil.copy(TIMED, "timed.py")
        archive = record(builds("python3")[0], "timed.py", 0.4)
        (row,) = [row for row in rows("-l", "-g", archive) if row["symbol"] == "spin (timed.py)"]
        self.assertEqual(row["file"], str(self.here / "timed.py"))
        self.assertEqual(row["line"], line_of("timed.py", "spin") - 3)
        run("oparchive", "-o", "bundle", archive)
        (self.here / "timed.py").unlink()
        source = run("opannotate", "-s", "archive:bundle").stdout
        own = float(re.search(r"([\d.]+) +: +total \+= i \* i", source)[1])
        self.assertGreater(own, 0.5 * row["percent"])
        run("opview", "-o", "page.html", "archive:bundle")
        path = self.here / "timed.py"
        self.assertIn('"spin (timed.py)"', run("opexport", "--format=jsonl", archive).stdout)
        self.assertIn(bytes(path), gzip.decompress(run("opexport", "--format=pprof", archive).raw))
        self.assertNotIn("timed.py", run("opreport", "-l", "--frames=native", archive).stdout)


class NotRead(PythonCase):
    def note_for(self, name, *flags):
        program = compile_to(name, "pretender.c", "-rdynamic", *flags)
        done = run("opreport", "-l", record(program))
        self.assertIn("pretend", done.stdout)
        (note,) = [line for line in done.stderr.splitlines() if "only native frames" in line]
        return note

    def test_a_later_python(self):
        self.assertIn("3.99", self.note_for("python3.99", "-DPYTHON"))

    def test_a_later_node(self):
        self.assertIn("its V8 is 99.1", self.note_for("node", "-DNODE"))

    def test_another_language_gets_its_option(self):
        self.assertIn("--yjit-perf", self.note_for("ruby3.3"))
