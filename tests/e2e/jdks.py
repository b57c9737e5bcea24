"""The installed JDKs that opkit is tested on, and Java workloads compiled for them."""

import collections
import functools
import os
import pathlib
import re
import unittest
import zipfile

from harness import BIN, SCRATCH, WORKLOADS, compile_to, run

Jdk = collections.namedtuple("Jdk", "version home java javac jcmd")
VERSIONS = range(17, 26)
JAVA_WORKLOADS = WORKLOADS / "java"


@functools.cache
def installed(versions=VERSIONS):
    homes = os.environ.get("OPKIT_JDKS", "").split(":") + sorted(
        str(path) for path in pathlib.Path("/usr/lib/jvm").glob("*"))
    if "OPKIT_RUNTIMES" in os.environ:
        homes += [str(javac.resolve().parents[1]) for javac in
                  pathlib.Path(os.environ["OPKIT_RUNTIMES"]).glob("*/bin/javac")]
    found = {}
    for home in (pathlib.Path(home).resolve() for home in homes if home):
        if (home / "bin" / "javac").exists() and (home / "release").exists():
            release = (home / "release").read_text()
            version = int(re.search(r'JAVA_VERSION="(?:1\.)?(\d+)', release)[1])
            tools = (home / "bin" / tool for tool in ("java", "javac", "jcmd"))
            found.setdefault(version, Jdk(version, home, *tools))
    return [found[version] for version in versions if version in found]


def all_jdks():
    if not installed():
        raise unittest.SkipTest("no JDK from 17 to 25 is installed")
    return installed()


def on_old_jdks_too(test):
    """For workloads that JDK 8 can run."""
    return on_each_jdk(test, (8, 11))


def on_each_jdk(test, older=()):
    """Runs `test(self, jdk)` once for each."""
    @functools.wraps(test)
    def wrapper(self):
        choices = {"oldest": all_jdks()[:1], "newest": all_jdks()[-1:]}
        for jdk in installed(older) + choices.get(os.environ.get("OPKIT_ONE_JDK"), all_jdks()):
            with self.subTest(jdk=jdk.version):
                test(self, jdk)
    return wrapper


@functools.cache
def classes():
    """The class path of all of workloads/java, compiled by the oldest JDK."""
    directory = SCRATCH / "classes"
    run(all_jdks()[0].javac, "-J-XX:TieredStopAtLevel=1", "-g", "-Xlint:all", "-Werror", "-d",
        directory, *sorted(JAVA_WORKLOADS.glob("*.java")))
    return directory


def subject(*steps):
    return ("-cp", classes(), "Subject", *steps)


def lingering(*steps):
    """Methods are read from the live JVM, and a busy machine can hold the recorder up."""
    return subject(*steps, "sleep")


def real_sources(own, directory, *packages):
    """Unpacks packages of java.xml, the JDK's own if it has them. Returns javac's arguments."""
    archives = [jdk.home / "lib" / "src.zip" for jdk in (own, *all_jdks())]
    if not any(archive.exists() for archive in archives):
        raise unittest.SkipTest("no JDK has its src.zip")
    prefixes = tuple(f"java.xml/com/sun/org/apache/{package}/" for package in packages)
    with zipfile.ZipFile(next(archive for archive in archives if archive.exists())) as sources:
        names = [name for name in sources.namelist()
                 if name.startswith(prefixes) and name.endswith(".java")]
        sources.extractall(directory, names)
    return ["-nowarn", "-Xlint:none", "--patch-module", f"java.xml={directory}/java.xml", "-d",
            f"{directory}/out", *(f"{directory}/{name}" for name in names)]


def agent_file(name):
    """A file in LIBDIR/oprofile."""
    found = sorted(BIN.parent.glob(f"lib*/**/oprofile/{name}"))
    if not found:
        raise unittest.SkipTest(f"{name} was not built")
    return found[0]


def sanitizer_runtime():
    """If there is one, it must be loaded before any other library."""
    return re.findall(r"libasan\S* => (\S+)", run("ldd", BIN / "operf").stdout)


@functools.cache
def java_for_agents(jdk):
    """A command that starts a JVM into which our agents, sanitized or not, can be loaded."""
    needed = sanitizer_runtime()
    if not needed:
        return (jdk.java,)
    options = "detect_leaks=0:handle_segv=0:allow_user_segv_handler=1:exitcode=99"
    return ("env", f"LD_PRELOAD={needed[0]}", f"ASAN_OPTIONS={options}", jdk.java)


def undumpable_java(jdk):
    """The same, for a JVM whose memory only root may read. It needs a file in this directory."""
    *environment, java = java_for_agents(jdk)
    preloaded = [word.split("=")[1] for word in environment if word.startswith("LD_PRELOAD")]
    preloaded.append(compile_to("hide.so", "odd_jvm.c", "-shared", "-fPIC", "-DUNDUMPABLE"))
    return (*environment, "env", "LD_PRELOAD=" + " ".join(map(str, preloaded)), java)


def dynamic_names(library, tag):
    return re.findall(rf"\({tag}\).*\[(.*)\]", run("readelf", "-d", library).stdout)


@functools.cache
def sanitizer_flags():
    needed = dynamic_names(agent_file("libopagent.so"), "NEEDED")
    return ("-fsanitize=address,undefined",) if any("asan" in name for name in needed) else ()


def package_flags(prefix):
    (package,) = prefix.glob("lib*/**/pkgconfig/opagent.pc")
    return run("pkg-config", "--cflags", "--libs", package).stdout.split()
