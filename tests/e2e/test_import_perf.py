"""opimport on what perf records here, and on invented files of other versions and machines."""

import collections
import functools
import os
import pathlib
import platform
import random
import re
import shutil
import signal

import opa
import perf_data as pd
from harness import (SCRATCH, Case, built, folded, functions_of, has_run, image_of, info, need,
                     need_sampling, record, rows, run, serial, share_of)

KERNEL_AT, MODULE_AT = 0xffffffff81000000, 0xffffffffc0000000
FOREIGN = {pd.HOST: pd.string("far"), pd.RELEASE: pd.string("6.1.0"),
           pd.MACHINE: pd.string("x86_64")}
UNPROVEN = 2


def imported(source, *options, **arguments):
    """`source` is a path or a file's contents."""
    archive = SCRATCH / f"import{next(serial)}.opa"
    if isinstance(source, bytes):
        archive.with_suffix(".data").write_bytes(source)
        source = archive.with_suffix(".data")
    run("opimport", "-o", archive, *options, source, **arguments)
    return archive


def samples(archive):
    return list(opa.read(archive.read_bytes()))


def leaves(archive):
    return [(s.thread, s.stack[-1].image.path, s.stack[-1].offset) for s in samples(archive)]


def event_names(archive):
    return re.findall(r"^event: (\S+)", run("oparchive", "--info", archive).stdout, re.M)


def counts(archive):
    """By event, command and image, with the images named as perf does."""
    events = event_names(archive)
    return collections.Counter(
        (events[s.event], s.thread,
         s.stack[-1].image.path.replace("/proc/kallsyms", "[kernel.kallsyms]").split("/")[-1])
        for s in samples(archive))


def perf_record(*arguments):
    """Without the cache, whose hard links would count as changes to the system's libraries."""
    need("perf")
    need_sampling()
    path = SCRATCH / f"perf{next(serial)}.data"
    command = ["perf", "record", "-q", "-N", "--no-bpf-event", "-m", "2M", "-F", "1000"]
    if "-" in arguments:
        path.write_bytes(run(*command, *arguments).raw)
    else:
        run(*command, "-o", path, *arguments)
    return path


def perfs_report(*arguments):
    """With the recording. perf 6.1 crashes on a few of its own, which are then made again."""
    for _ in range(4):
        path = perf_record(*arguments)
        done = run("perf", "report", "-i", path, "--stdio", "-n", "--no-group", "--no-children",
                   "-g", "none", "--sort=comm,dso", "-t", "|", "-w", "10,10,20,60",
                   status=(0, -signal.SIGSEGV))
        if done.returncode == 0:
            return done.stdout, path
    raise AssertionError(f"perf report crashed on each recording of {arguments}")


def perfs_counts(report):
    result, weight = collections.Counter(), 0
    for line in report.splitlines():
        if found := re.match(r"# Samples.* of events? '([^:/']*)", line):
            event = found[1]
        elif found := re.match(r"# Event count.*: (\d+)", line):
            weight += int(found[1])
        elif "|" in line and line[0] != "#":
            _, count, command, image = (word.strip() for word in line.split("|"))
            result[event, command, image] += int(count)
    return result, weight


@functools.cache
def shares():
    return built("shares.c", "-g", "-fno-omit-frame-pointer")


def in_sixty(archive):
    return {stack: n for stack, n in folded("--no-inlines", archive).items()
            if stack[-1] == "sixty"}


class FromPerf(Case):
    def test_counts_and_weights_are_perfs(self):
        job = ["sh", "-c", f"{shares()} 40; ls -R /usr/include/linux >/dev/null; true"]
        for options, command in (("-e cpu-clock -g -z", job),
                                 ("-e cpu-clock,page-faults -d -R --sample-cpu -o -", job),
                                 ("-e major-faults,task-clock --call-graph dwarf,512", job),
                                 ("-e {cpu-clock,page-faults}:S -g", [shares(), 40]),
                                 ("-e cpu-clock --per-thread --no-timestamp", [shares(), 40])):
            with self.subTest(options):
                report, path = perfs_report(*options.split(), *command)
                archive = imported(path)
                expected, weight = perfs_counts(report)
                self.assertTrue(expected)
                self.assertEqual(counts(archive), expected)
                self.assertEqual(sum(s.weight for s in samples(archive)), weight)
                self.assertIn("sixty", run("opreport", "-l", archive).stdout)

    def test_stack_copies_are_unwound(self):
        for flags in ((), ("-m32",)):
            stacks = in_sixty(imported(perf_record("-e", "cpu-clock", "--call-graph", "dwarf,16384",
                                                   built("shares.c", *flags), 60)))
            self.assertEqual({(stack[1], *stack[-4:]) for stack in stacks},
                             {("_start", "main", "outer", "middle", "sixty")})

    def test_a_missing_build_is_said_while_its_stacks_can_be_saved(self):
        program = pathlib.Path(shutil.copy(shares(), self.here / "program"))
        data = perf_record("-e", "cpu-clock", "--call-graph=dwarf", program, 50)
        os.mkdir("away")
        program.rename("away/moved")
        self.assertIn(f"such as {program}; stacks stay cut",
                      run("opimport", "-o", "run.opa", data).stderr)
        pathlib.Path("away/moved").rename("away/program")
        self.assertNotIn("stay cut", run("opimport", "-o", "run.opa", "-paway", data).stderr)

    def test_a_chain_is_whole_only_if_it_reaches_the_entry(self):
        archive = imported(perf_record("-e", "cpu-clock", "-g", shares(), 60))
        self.assertGreater(share_of(in_sixty(archive), lambda s: has_run(s, "main", "outer")), 90)
        self.assertEqual({s.root for s in samples(archive) if s.stack[-1].name == "sixty"},
                         {UNPROVEN})
        archive = imported(perf_record("-e", "cpu-clock/call-graph=fp,max-stack=3/", shares(), 60))
        self.assertEqual({stack[1] for stack in in_sixty(archive)}, {"[truncated]"})

    def test_it_adds_up_with_operfs_recording(self):
        ours = record(shares(), 60, options=["-e", "cpu-clock"])
        theirs = imported(perf_record("-e", "cpu-clock:u", shares(), 60))
        each = [rows("-l", "-i", "sixty", *archives)
                for archives in ([ours], [theirs], [ours, theirs])]
        self.assertEqual([row["samples"] for row in each[2]],
                         [each[0][0]["samples"] + each[1][0]["samples"]])

    def test_two_imports_of_one_file_count_once(self):
        data = perf_record("-e", "cpu-clock", shares(), 60)
        for name in ("a.opa", "b.opa"):
            run("opimport", "-o", name, data)
        self.assertEqual(folded("a.opa", "b.opa"), folded("a.opa"))

    def test_the_pipe_form_is_read_from_a_pipe(self):
        report, path = perfs_report("-e", "cpu-clock", "-o", "-", shares(), 40)
        archive = imported("-", input=path.read_bytes(), stdin=None)
        self.assertEqual(counts(archive), perfs_counts(report)[0])
        self.assertTrue(in_sixty(archive))
        self.assertEqual(info(archive)["host"], platform.node())

    def test_only_the_recorded_build_gives_names(self):
        program, other = self.here / "my prögram", built("shares.c", "-O1")
        shutil.copy(shares(), program)
        with_id, without = (perf_record("-e", "cpu-clock", *options, program, 40)
                            for options in ([], ["-B"]))
        self.assertTrue(in_sixty(imported(without)))
        shutil.copy2(other, program)
        for path, words in ((with_id, "was not found"), (without, "no build-id")):
            report = run("opreport", "-l", imported(path))
            self.assertNotIn("sixty", report.stdout)
            self.assertIn(words, report.stderr)
        os.mkdir("kept")
        shutil.copy(shares(), f"kept/{program.name}")
        self.assertTrue(in_sixty(imported(with_id, "--image-path", "kept")))
        self.assertFalse(in_sixty(imported(without, "--image-path", "kept")))
        run("perf", "--buildid-dir", self.here / "cache", "buildid-cache", "--add",
            f"kept/{program.name}")
        with_cache = {**os.environ, "PERF_BUILDID_DIR": "cache"}
        self.assertTrue(in_sixty(imported(with_id, env=with_cache)))

    def test_a_path_that_led_to_two_builds_does_not_name_the_first(self):
        shutil.copy(built("shares.c", "-O1"), "program")
        archive = imported(perf_record(
            "-e", "cpu-clock", "sh", "-c",
            f"./program 40; cp {shares()} new; mv new program; sleep 0.05; ./program 40"))
        named = collections.defaultdict(set)
        for s in samples(archive):
            if s.stack[-1].image.path.endswith("/program"):
                named[s.pid].add(bool(s.stack[-1].name))
        first, second = named.values()
        self.assertEqual(first, {False})
        self.assertIn(True, second)

    def test_a_build_that_came_after_the_samples_does_not_name_them(self):
        shutil.copy(built("shares.c", "-O1"), "program")
        archive = imported(perf_record("-e", "cpu-clock", "sh", "-c",
                                       f"./program 40; cp {shares()} new; mv new program"))
        self.assertEqual({(s.stack[-1].name, s.stack[-1].image.build_id) for s in samples(archive)
                          if s.stack[-1].image.path.endswith("/program")}, {("", b"")})

    def test_this_boots_kernel_is_named(self):
        need_sampling("kernel")
        for options in ([], ["-z"]):
            archive = imported(perf_record("-e", "cpu-clock", "-g", *options, "dd", "if=/dev/zero",
                                           "of=/dev/null", "bs=1M", "count=1000"))
            self.assertTrue(any(has_run(stack, "vfs_read") for stack in folded(archive)))

    def test_generated_code_is_named_only_from_files_of_that_run(self):
        def names(path):
            stacks = folded(imported(path), "lib-image:*.jo,anon*")
            return {stack[-1].split()[0] for stack in stacks}

        def toy(steps, *options):
            return perf_record("-e", "cpu-clock", *options, built("toy_jit.c"), *steps.split(),
                               *"load first 0 run 0 40 load second 0 run 0 40".split())

        self.assertEqual(names(toy("dump 0", "-k", "mono")), {"first", "second"})
        self.assertEqual(names(toy("dump 0")), {"anon"})
        path = toy("map", "-k", "mono")
        perf_map = pathlib.Path(f"/tmp/perf-{samples(imported(path))[-1].pid}.map")
        self.addCleanup(perf_map.unlink)
        self.assertEqual(names(path), {"[ambiguous:"})
        for shift in (-3600, 7200):
            os.utime(perf_map, (0, perf_map.stat().st_mtime + shift))
            self.assertEqual(names(path), {"anon"})


class Invented(Case):
    def test_an_old_32_bit_pipe_with_no_times_on_its_mappings(self):
        event = pd.Event((2, 77), pd.IP | pd.TID | pd.TIME, flags=0, size=64, period=5)
        archive = imported(pd.pipe_form([event], [
            pd.record(65, pd.words(77) + pd.text("irq:entry")),
            pd.record(66, pd.words(16)) + b"\xff" * 16, pd.record(200, bytes(12)),
            event.kernel("[kernel.kallsyms]_stext", 0xc0008000, 0x3fff7fff, 0xc0008000),
            event.kernel("/lib/modules/3.4/snd-hda.ko", 0xbf000000, 0x1000),
            event.name("sh"), event.mapping("/bin/sh", 0x8000, 0x1000), event.sample(0x8010, 9),
            event.name("ls"), event.mapping("/bin/ls", 0x8000, 0x1000), event.sample(0x8020, 8),
            event.sample(0xc0008030, 10, mode=pd.KERNEL),
            event.sample(0xbf000040, 11, pid=0, mode=pd.KERNEL), event.sample(0x50, 12, pid=44)]))
        self.assertEqual(leaves(archive), [
            ("sh", "/bin/sh", 0x10), ("ls", "/bin/ls", 0x20), ("ls", "[kernel.kallsyms]", 0x30),
            ("swapper", "[snd_hda]", 0x40), (":44", "[unknown]", 0x50)])
        self.assertEqual([(s.application.path, s.weight) for s in samples(archive)[:2]],
                         [("/bin/sh", 5), ("/bin/ls", 5)])
        self.assertEqual(event_names(archive), ["irq:entry"])

    def test_both_compressed_forms_divide_records_anywhere(self):
        event = pd.Event(size=200)
        offsets = random.Random(1).choices(range(4096), k=20000)
        records = [event.name("a"), event.mapping("/a", 0x1000, 0x1000),
                   *(event.sample(0x1000 + offset, 5 + i) for i, offset in enumerate(offsets))]
        for kind, piece, form in ((81, 51, pd.file_form), (83, 60001, pd.pipe_form)):
            archive = imported(form([event], pd.compressed(records, kind, piece)))
            self.assertEqual(leaves(archive), [("a", "/a", offset) for offset in offsets])

    def test_records_are_ordered_across_a_round_and_made_up_forks_copy_nothing(self):
        event = pd.Event()
        archive = imported(pd.file_form([event], [
            event.name("child", pid=11), event.mapping("/child", 0x1000, 0x1000, pid=11),
            event.name("parent"), event.mapping("/parent", 0x1000, 0x8000), event.fork(11, 10),
            event.sample(0x1001, 100, pid=11), event.sample(0x5002, 101, pid=11),
            event.sample(0x1004, 300, pid=12), pd.ROUND, event.fork(12, 10, 200),
            event.sample(0x1003, 250), event.mapping("/later", 0x1000, 0x1000, 250), pd.ROUND,
            event.sample(0x1005, 400)]))
        self.assertEqual(leaves(archive), [
            ("child", "/child", 1), ("child", "[unknown]", 0x5002), ("parent", "/parent", 3),
            ("parent", "/parent", 4), ("parent", "/later", 5)])

    def test_every_field_of_a_sample_and_a_groups_counters(self):
        fields = 0xfff | pd.IDENTIFIER
        leader, member = (pd.Event((0, code), fields, number=code + 1, read_format=31,
                                   branch_format=1 << 17) for code in (0, 1))
        archive = imported(pd.file_form([leader, member], [
            leader.name("a"), leader.mapping("/a", 0x1000, 0x1000),
            *(leader.sample(0x1010, time, chain=[pd.IN_USER, 0x1014, 0x1021],
                            read=[2, 0, 0, cycles, 1, 0, instructions, 2, 0],
                            branches=[2, 0, *range(6)])
              for time, cycles, instructions in ((1, 10, 3), (2, 25, 3), (3, 26, 9)))]))
        self.assertEqual([(s.event, s.weight) for s in samples(archive)],
                         [(0, 10), (1, 3), (0, 15), (0, 1), (1, 6)])
        self.assertEqual({(s.cpu, *(frame.offset for frame in s.stack)) for s in samples(archive)},
                         {(3, 0x20, 0x10)})

    def test_core_types_are_joined_namesakes_parted_and_empty_events_may_go(self):
        def names(codes, sampled):
            events = [pd.Event(code, pd.IP | pd.TID | pd.ID, number=number)
                      for number, code in enumerate(codes, 1)]
            archive = imported(pd.file_form(events, [events[i].sample(1, 0) for i in sampled]))
            return [event_names(archive)[s.event] for s in samples(archive)]

        self.assertEqual(names([(0, 4 << 32), (0, 8 << 32), (4, 0x3c), (4, 0x3c)], range(4)),
                         ["cycles", "cycles", "r3c", "r3c#3"])
        self.assertEqual(names([(4, code) for code in range(300)], [299, 1]), ["r12b", "r1"])

    def test_losses_count_once(self):
        event = pd.Event(read_format=16)
        facts = info(imported(pd.file_form([event], [
            event.sample(1, 1), event.other(2, pd.words(1, 30), 2), event.other(13, pd.words(4), 3),
            event.other(5, pd.words(4, 1, 1), 4), event.other(13, pd.words(32), 0)])))
        self.assertEqual((facts["lost"], facts["throttled"]), ("36", "1"))

    def test_another_machines_kernel_is_named_only_from_its_own_kallsyms(self):
        event = pd.Event()
        own = re.search(r"(\w+) T _stext", pathlib.Path("/proc/kallsyms").read_text())
        base = int(own[1], 16) or KERNEL_AT
        data = pd.file_form([event], [
            event.kernel("[kernel.kallsyms]_text", base, 0x1000000, base),
            event.kernel("/lib/modules/e1000.ko.xz", MODULE_AT, 0x1000), event.name("a"),
            *(event.sample(ip, 1, mode=pd.KERNEL) for ip in (base + 0x1010, MODULE_AT + 0x20)),
            event.sample(base, 2), event.sample(base, 3, mode=pd.GUEST_KERNEL)],
            {**FOREIGN, pd.RELEASE: pd.string(platform.release())})
        archive = imported(data)
        self.assertEqual(leaves(archive), [
            ("a", "[kernel.kallsyms]", 0x1010), ("a", "[e1000]", 0x20), ("a", "[unknown]", 0),
            ("a", "[unknown]", 0)])
        self.assertEqual({s.stack[-1].name for s in samples(archive)}, {""})
        self.assertIn("--kallsyms", run("opreport", "-l", archive).stderr)

        def kallsyms(start):
            pathlib.Path("kallsyms").write_text(
                f"{start:x} T _text\n{start:x} T _stext\n{start + 0x1000:x} T far_away\n"
                f"{start + 0x2000:x} T _etext\n{MODULE_AT:x} t send\t[e1000]\n")
            return "--kallsyms=kallsyms"

        self.assertEqual([s.stack[-1].name for s in samples(imported(data, kallsyms(base)))],
                         ["far_away", "send", "", ""])
        self.assert_refused("not from the boot", "opimport", "-o", "no.opa", kallsyms(base + 4096),
                            archive.with_suffix(".data"))

    def test_a_local_file_names_another_machines_only_by_build_id(self):
        event, image = pd.Event(), image_of(shares())
        records = [event.name("a", pid=os.getpid()),
                   event.mapping(image.path, 0x400000, 0x10000, pid=os.getpid()),
                   event.sample(0x400000 + functions_of(shares())["sixty"][0], 1, pid=os.getpid())]
        for ids, is_named in (([], False), ([b"other"], False), ([image.build_id], True),
                              ([image.build_id, b"other"], False)):
            listed = b"".join(pd.build_id(image.path, value) for value in ids)
            archive = imported(pd.file_form([event], records, {**FOREIGN, pd.BUILD_IDS: listed}))
            self.assertEqual("sixty" in run("opreport", "-l", archive).stdout, is_named, ids)


class BadInput(Case):
    EVENT = pd.Event()
    RECORDS = [EVENT.name("a"), EVENT.mapping("/a", 0x1000, 0x1000)] + [
        pd.Event().sample(0x1000 + i, i + 1) for i in range(10)]
    WHOLE = pd.file_form([EVENT], RECORDS, FOREIGN)

    def test_what_is_sound_is_imported_and_reports_repeat_the_warning(self):
        seventh = self.WHOLE.index(self.RECORDS[8])
        unfinished = pd.file_form([self.EVENT], []) + b"".join(self.RECORDS)
        for data, count, words in (
                (self.WHOLE[:seventh + 20], 6, "cut short"), (self.WHOLE[:seventh], 6, "cut short"),
                (self.WHOLE[:-3], 10, "description"), (unfinished, 10, "did not finish"),
                (self.WHOLE[:seventh] + bytes(8) + self.WHOLE[seventh + 8:], 6, "garbled"),
                (pd.pipe_form([self.EVENT], self.RECORDS)[:-1], 9, "cut short")):
            archive = imported(data)
            self.assertEqual(leaves(archive), [("a", "/a", i) for i in range(count)])
            self.assertIn(words, run("opreport", archive).stderr)
            self.assertEqual(info(archive)["complete"], "yes" if words == "description" else "no")

    def test_refusals_leave_the_output_alone(self):
        pathlib.Path("out.opa").write_bytes(opa.file_header())
        for data, words in ((b"", "empty"), (b"a text of some length", "not a perf.data"),
                            (b"2ELIFREP" + bytes(99), "byte order"), (self.WHOLE[:150], "header"),
                            (pd.file_form([self.EVENT], self.RECORDS, {pd.DIRECTORY: pd.words(1)}),
                             "--threads")):
            pathlib.Path("in.data").write_bytes(data)
            self.assert_refused(words, "opimport", "-o", "out.opa", "in.data")
        self.assert_refused("from a pipe", "opimport", "-o", "out.opa", "-", input=self.WHOLE,
                            stdin=None)
        self.assert_refused("not a directory", "opimport", "-o", "out.opa", "-p", "none", "in.data")
        self.assert_refused("not an opkit archive", "opimport", "-o", "in.data", "in.data")
        self.assertEqual(sorted(os.listdir()), ["in.data", "out.opa"])
        pathlib.Path("in.data").write_bytes(self.WHOLE)
        run("opimport", "-o", "out.opa", "in.data")
        self.assertEqual(pathlib.Path("out.opa.old").read_bytes(), opa.file_header())

    def test_changed_bytes_give_a_sound_archive_or_an_error(self):
        chance = random.Random(1)
        imported_samples = []
        for _ in range(60):
            data = bytearray(self.WHOLE)
            for at in chance.sample(range(8, len(data)), 3):
                data[at] = chance.choice([0, 255, chance.randrange(256)])
            pathlib.Path("in.data").write_bytes(data)
            if run("opimport", "-o", "out.opa", "in.data", status=None).returncode == 0:
                run("oparchive", "--verify", "out.opa")
                imported_samples.append(int(info("out.opa")["samples"]))
        # Most of the file is samples, and no byte of those is worth a refusal.
        self.assertGreater(sum(map(bool, imported_samples)), 30)
        self.assertLess(len(imported_samples), 60)


if public := os.environ.get("OPKIT_PERF_DATA"):
    class PublicFiles(Case):
        """NAME.data, with expected/NAME.tsv: event, samples, command and image, from perf."""

        def test_counts_are_perfs(self):
            tables = sorted(pathlib.Path(public).glob("expected/*.tsv"))
            self.assertTrue(tables)
            for table in tables:
                expected = collections.Counter()
                for line in table.read_text().splitlines()[1:]:
                    event, count, command, image = line.split("\t")
                    event = re.sub(r"^cpu_\w+/|:.*", "", event)
                    expected[event.replace("branch-instructions", "branches"),
                             "perf-exec" if command == "perf-ex" else command, image] += int(count)
                self.assertEqual(counts(imported(table.parents[1] / f"{table.stem}.data")),
                                 expected, table)
