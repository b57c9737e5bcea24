"""optop, in a real pseudo-terminal."""

import os
import pathlib
import signal

import opa
from harness import (TIMEOUT, Case, built, eventually, info, line_of, need_sampling, shares,
                     shares_archive)
from profiles import APP, DRAW, IDLE, LOAD, MAIN, frame, samples, shop
from terminal import DOWN, LEFT, Terminal

SECOND = 10**9


def recorders_in(directory):
    found = []
    for path in pathlib.Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path] * (f"\0{directory}/optop-".encode() in path.read_bytes())
        except OSError:
            pass
    return found


class Browsing(Case):
    def test_costs_calls_and_search(self):
        top = Terminal(self, "optop", opa.write(self.here / "run.opa", shop()))
        top.expect(r"200 samples(.|\n)*^ 50.00%  70.00%  load +shop\n 25.00%  25.00%  sum +libsum")
        top.expect(r"\*Total.*\n +100.00%  main.*\n 50.00%  70.00%  load", "s")
        top.expect(r"Function\n 25.00%  25.00%  sum.*\n\n", "/SU\r")
        top.expect(r"Callers:\n +20.00%  load.*\n +5.00%  draw.*\n\n 25.00%  25.00%  sum", "\r")
        top.expect(r"^ 15.00%  20.00%  draw.*\n\n +Callees:\n +5.00%  sum", "kk\r")
        top.expect(r"^ 10.00%  10.00%  walk", LEFT * 3)
        self.assertEqual(top.quit(), 0)

    def test_narrowing_and_the_last_seconds(self):
        late = samples(30, MAIN, DRAW, tid=101, thread="painter", time=100 * SECOND)
        other = samples(10, IDLE, pid=200, tid=200, process="tool", thread="tool", time=50 * SECOND)
        top = Terminal(self, "optop", opa.write(self.here / "run.opa", samples(60, MAIN, LOAD)
                                                + other + late, start=10**18))
        top.expect(r"90.00% +100  demo\n +10.00% +200  tool", "p")
        top.expect(r"tgid:100\n.*\n 66.67%  66.67%  load", DOWN + "\r")
        top.expect(r"tgid:100  tid:101\n.*\n100.00% 100.00%  draw", "t/paint\r" + DOWN + "\r")
        top.expect(r"last 10 s  30 samples", LEFT + "w")
        top.expect(r"last 60 s  40 samples", "w")
        top.expect(r"all the time  100 samples", "w")

    def test_states(self):
        waits = [opa.Sample((MAIN, leaf), state=state, weight=ms * 10**6, time=ms * 10**7)
                 for leaf, state, ms in ((LOAD, 1, 25), (DRAW, 3, 75))]
        top = Terminal(self, "optop", opa.write(self.here / "run.opa", waits,
                                                events=[opa.Event("wall", 0, is_elapsed=1)]))
        top.expect(r"^ 75.00%  75.00%  draw")
        top.expect(r"state:running\n.*\n100.00% 100.00%  load", "x")
        top.expect(r"state:blocked\n.*\n100.00% 100.00%  draw", "xx")

    def test_source(self):
        top = Terminal(self, "optop", shares_archive())
        top.expect(r"Function\n.* sixty ")
        found = top.expect(rf"^ *([\d.]+)% .* {line_of('shares.c', 'sixty')} +SPIN_MS", "a")
        self.assertAlmostEqual(float(found[1]), 60, delta=10)

    def test_names_stay_text_at_any_size(self):
        name = "a\x1b]0;owned\x07\x1b[2J\r\n\x9b" + "日本語" * 40
        top = Terminal(self, "optop", opa.write(self.here / "run.opa", samples(
            5, MAIN, frame(APP, name, 0x1400), process=name, thread=name)))
        for keys in ("", "\r", "t", "n"):
            top.expect(r"a\\x1b\]0;owned\\x07|no notes|warning", keys)
            self.assertNotRegex(top.said, b"\x1b]|\x07|\xc2\x9b")
        for size in ((1, 1), (2, 200), (5, 9), (50, 3)):
            top.resize(*size)
            top.expect("", LEFT + "\r" + DOWN)
        top.resize(40, 120)
        top.expect(r"\Aoptop(.*\n){39}q quit")
        self.assertEqual(top.quit(), 0)

    def test_refusals(self):
        self.assert_refused("not a terminal", "optop", opa.write(self.here / "run.opa", shop()))
        self.assert_refused("do not go with archives", "optop", "-s", "run.opa")
        for words, cause in ((["none.opa"], "none.opa"), (["-p", "4194300"], "4194300")):
            top = Terminal(self, "optop", *words, TMPDIR=str(self.here))
            self.assertIn(cause, top.output())
            self.assertEqual((top.process.returncode, os.listdir()), (1, ["run.opa"]))


class Live(Case):
    def follow(self):
        need_sampling()
        (self.here / "tmp").mkdir(exist_ok=True)
        self.program = self.start(built("shares.c", "-g"), 1000000)
        top = Terminal(self, "optop", "-p", self.program.pid, TMPDIR=str(self.here / "tmp"))
        top.expect(r"live  last 10 s(.|\n)*Function\n *(9\d|100)\.\d\d% .* sixty ")
        self.assertEqual(len(recorders_in(self.here / "tmp")), 1)
        return top

    def test_it_follows_pauses_and_saves(self):
        top = self.follow()
        paused = int(top.expect(r"PAUSED  last 10 s  (\d+) samples", " ")[1])
        top.listen(1.5)
        top.expect(rf"PAUSED  last 10 s  {paused} samples")
        self.assertGreater(int(top.expect(r"live  last 10 s  (\d+) samples", " ")[1]), paused)
        saved = top.expect(r"Saved (\S+\.opa)", "o")[1]
        self.assertEqual(info(saved)["complete"], "yes")
        self.assertGreater(int(info(saved)["samples"]), paused)
        self.assertGreater(shares(saved)["sixty"], 85)
        self.program.kill()
        top.expect(r"ENDED(.|\n)* sixty ")
        self.assertEqual((top.quit(), os.listdir("tmp")), (0, []))

    def test_nothing_is_left_however_it_ends(self):
        for ending in (Terminal.quit, Terminal.hang_up, signal.SIGTERM, signal.SIGKILL):
            top = self.follow()
            ending(top) if callable(ending) else top.process.send_signal(ending)
            top.process.wait(TIMEOUT)
            eventually(lambda: not os.listdir("tmp"))
            self.assertEqual(recorders_in(self.here / "tmp"), [])
            self.program.kill()
