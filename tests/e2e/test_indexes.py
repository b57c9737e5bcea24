"""Indexes, totals and threads save work, and change no result."""

import collections
import functools
import json
import os
import random

import opa
from harness import SCRATCH, Case, run
from profiles import APP, LIB, frame

SECOND = 10**9
INDEX = 6


@functools.cache
def long_run():
    """Three segments, as opkit writes them, and their samples."""
    chance = random.Random(2)
    frames = [frame((APP, LIB)[n % 2], f"f{n}", 0x1000 + 0x40 * n) for n in range(30)]
    samples = [opa.Sample(tuple(chance.choices(frames, k=2)), APP, tid=100 + n % 2,
                          time=n * 25 * 10**6 + chance.randrange(10**6),
                          weight=chance.randrange(1, 10**6)) for n in range(30000)]
    plain = opa.write(SCRATCH / "plain.opa", samples, start=10**18)
    run("oparchive", "-o", SCRATCH / "long.opa", plain)
    return (SCRATCH / "long.opa").read_bytes(), samples


def added_up(samples):
    sums = collections.defaultdict(lambda: [0, 0])
    for sample in samples:
        sums[sample.stack[-1].name][0] += 1
        sums[sample.stack[-1].name][1] += sample.weight
    return dict(sums)


class Indexes(Case):
    def setUp(self):
        super().setUp()
        self.data, self.samples = long_run()
        self.path = self.here / "run.opa"
        self.path.write_bytes(self.data)

    def assert_true_to(self, is_selected, *words):
        done = run("opreport", "-l", "--format=json", self.path, *words)
        report = json.loads(done.stdout)
        self.assertEqual({row["symbol"]: [row["samples"], row["weight"]] for row in report["rows"]},
                         added_up(filter(is_selected, self.samples)))
        self.assertTrue(report["complete"], done.stderr)

    def assert_all_true(self):
        self.assert_true_to(lambda sample: True)
        self.assert_true_to(lambda sample: 290 * SECOND <= sample.time < 700 * SECOND,
                            "time:290-700")
        self.assert_true_to(lambda sample: sample.time >= 740 * SECOND, "since:@1000000740")

    def test_selections(self):
        self.assert_all_true()
        self.assert_true_to(lambda sample: sample.tid == 101, "tid:101")
        self.assert_true_to(lambda sample: sample.stack[-1].image == LIB, "lib-image:libsum.so")

    def test_the_specification_is_enough_to_read_them(self):
        parts = list(opa.decompressed(self.data))
        indexes = [columns for kind, _, columns, _ in parts if kind == INDEX]
        facts = [opa.Fields(opa.Fields(bytes(columns[0]))[12]) for columns in indexes]
        self.assertEqual((len(facts), sum(fields.number(1) for fields in facts)), (3, 30000))
        self.assertEqual((facts[0].number(2), facts[-1].number(3)),
                         (self.samples[0].time, self.samples[-1].time))
        counts, total = opa.Column(indexes[0][11]), 0
        while not counts.is_used_up():
            total += counts.varint() // 2
        self.assertEqual(total, facts[0].number(1))
        size = sum(len(payload) for _, kind, payload in opa.chunks(self.data) if kind == INDEX)
        self.assertLess(size, len(self.data) / 11)

    def test_damage_to_one_changes_nothing(self):
        data = bytearray(self.data)
        for at, kind, payload in opa.chunks(self.data):
            if kind == INDEX:
                data[at + 32 + len(payload) // 2] ^= 1
        self.path.write_bytes(data)
        self.assert_all_true()
        self.assert_refused("is damaged", "sh", "-c", "oparchive --verify run.opa >/dev/null")

    def test_one_that_lies_under_a_good_checksum_is_ignored(self):
        chance = random.Random(3)
        for column in (0, 0, 0, 5, 11, 13):
            pieces = [self.data[:16]]
            for (at, _, payload), part in zip(opa.chunks(self.data), opa.decompressed(self.data)):
                if part[0] == INDEX and column in part[2]:
                    part[2][column][chance.randrange(len(part[2][column]))] ^= 2
                pieces.append(opa.chunk(*part) if part[0] == INDEX
                              else self.data[at:at + 32 + len(payload)])
            self.path.write_bytes(b"".join(pieces))
            self.assert_all_true()

    def test_a_lost_segment_takes_its_totals_with_it(self):
        at = next(at for at, kind, _ in opa.chunks(self.data) if kind == opa.SAMPLES)
        self.path.write_bytes(self.data[:at + 40] + b"\xff\0" + self.data[at + 42:])
        flat, whole = (json.loads(run("opreport", option, "--format=json", self.path).stdout)
                       for option in ("-l", "--tree"))
        self.assertEqual((flat["samples"], flat["complete"]), (whole["samples"], False))
        self.assertLess(flat["samples"], 20000)

    def test_threads_give_the_same_bytes_as_one(self):
        cpu = str(min(os.sched_getaffinity(0)))
        for tool in (["opreport", "-l"], ["opreport", "-c"], ["opexport", "--format=jsonl"]):
            self.assertEqual(run(*tool, self.path).stdout,
                             run("taskset", "-c", cpu, *tool, self.path).stdout)
