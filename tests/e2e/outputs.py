"""One row for each tool and output, from which the tests of docs/trust.md's rules are made."""

import base64
import collections
import functools
import os
import pathlib
import re
import zlib

import opa
import perf_data as pd
from harness import SCRATCH, functions_of, image_of, nameless_frame, need, need_sampling, run

REPORT, ARCHIVE, TREE, NOTHING = "report", "archive", "tree", "nothing"

# In the words, OUT is the output's name and IN a recording. `copies` says that it shows source,
# `is_shared` that it is made to be passed on, and `has_command` that it shows a command at all.
Tool = collections.namedtuple("Tool", "words writes name copies is_shared has_command",
                              defaults=("out", False, False, False))
TOOLS = [
    Tool("ocount -e task-clock -f OUT true", REPORT),
    Tool("opannotate -s IN", NOTHING, copies=True),
    Tool("opannotate -s -o OUT IN", TREE, copies=True),
    Tool("opannotate -s -a -o OUT IN", TREE, copies=True),
    Tool("oparchive --output-file OUT IN", ARCHIVE, copies=True, is_shared=True, has_command=True),
    Tool("oparchive -o OUT IN", TREE, copies=True, has_command=True),
    Tool("opcontrol --help", NOTHING),
    Tool("operf -o OUT true", ARCHIVE),
    Tool("opexport --format=folded -o OUT IN", REPORT, is_shared=True),
    Tool("opexport --format=jsonl -o OUT IN", REPORT, is_shared=True),
    Tool("opexport --format=pprof -o OUT IN", REPORT, is_shared=True),
    Tool("opgprof -o OUT IN", REPORT),
    Tool("ophelp", NOTHING),
    Tool("opimport -o OUT PERF", ARCHIVE),
    Tool("opreport -o OUT IN", REPORT),
    Tool("opreport -l --format=csv -o OUT { IN } { IN }", REPORT),
    Tool("optop --help", NOTHING),
    Tool("opview -o OUT IN", REPORT, copies=True, is_shared=True, has_command=True),
    Tool("opview -o OUT IN", REPORT, "out.svg", is_shared=True, has_command=True),
]

PROGRAM = """\
static volatile long sum;

__attribute__((noinline)) void work(void)
{
\tfor (long i = 0; i < 1000; i++) sum += i; /* the hot line */

}

int main(void)
{
\twork();
}
"""
HOT = b"the hot line"


@functools.cache
def perf_file():
    event = pd.Event()
    (SCRATCH / "outputs.data").write_bytes(pd.pipe_form([event], [event.sample(1, 1)]))
    return SCRATCH / "outputs.data"


def words_of(tool, out, recording, *options):
    if tool.words.startswith(("operf", "ocount")):
        need_sampling()
    names = {"OUT": out, "IN": recording, "PERF": perf_file()}
    program, *rest = (names.get(word, word) for word in tool.words.split())
    return [program, *options, *rest]


def build(source, text=PROGRAM, *flags, compiler="gcc", **facts):
    """Builds `app` beside the source, and returns a recording with a sample on each byte of it."""
    need(compiler)
    source = pathlib.Path(source).absolute()
    source.parent.mkdir(parents=True, exist_ok=True)
    source.write_bytes(text.encode())
    program = source.with_name("app")
    run(compiler, "-O1", "-g", *flags, "-o", program, "-xc++" if source.suffix == ".cc" else "-xc",
        source)
    image, (start, size) = image_of(program), functions_of(program)["work"]
    return opa.write(source.with_name("run.opa"), [
        opa.Sample((nameless_frame(image, start + i),), thread=facts.get("host", "demo"))
        for i in range(size)], **facts)


def files_at(path):
    path = pathlib.Path(path)
    return [file for file in (path, *path.rglob("*")) if file.is_file()]


def readable(data):
    """With whatever is compressed in it."""
    if data.startswith(opa.MAGIC):
        return b"".join(b"".join(columns.values()) for _, _, columns, _ in opa.decompressed(data))
    if data.startswith(b"\x1f\x8b"):
        return zlib.decompress(data, 31)
    if page := re.search(rb'id="data-facts">([^<]*)<', data):
        return zlib.decompress(base64.b64decode(page[1]))
    return data


def output_of(tool, directory, recording, *options, **how):
    """Runs it with a fresh output under the directory. Returns all that it wrote, and stderr."""
    out = pathlib.Path(directory) / f"out{len(os.listdir(directory))}" / tool.name
    out.parent.mkdir()
    done = run(*words_of(tool, out, recording, *options), **how)
    return done.raw + b"".join(readable(file.read_bytes()) for file in files_at(out)), done.stderr


def each(case, test, wanted):
    for tool in filter(wanted, TOOLS):
        with case.subTest(f"{tool.words} ({tool.name})"):
            test(tool)
