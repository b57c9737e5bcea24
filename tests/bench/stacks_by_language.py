"""The share of whole stacks for each language and runtime, with BPF and without."""

import os
import shutil
import subprocess

from bench import HERE, PYTHON, WORKLOADS, output, whole_share
from wall import WITHOUT_BPF

CORNERS = ("search", "checksum", "throwing")


def compiled(name, *command):
    output(*command, "-o", name)
    return [f"./{name}"]


def go():
    program = os.path.abspath("switches")
    subprocess.run(["go", "build", "-buildvcs=false", "-o", program, "."], check=True,
                   cwd=WORKLOADS / "switches")
    return ["sh", "-c", "for m in c callback system growth signals; do ./switches $m 0.6; done"]


def java(*words):
    import jdks
    jdk = jdks.all_jdks()[-1]
    output(jdk.javac, "-d", "corners", WORKLOADS / "java8" / "Corners.java")
    return [jdk.java, "-cp", "corners", "Corners", *words]


def tsc():
    with open("a.ts", "w") as file:
        file.write("export const answer: number = 42;\n")
    return ["tsc", "--noEmit", "a.ts"]


# A name, a program that it needs, and what gives its command.
WORK = (
    ("C++: g++", "g++", lambda: ["g++", "-O1", "-c", HERE / "big.cc"]),
    ("Rust", "rustc", lambda: compiled("rust", "rustc", "-O", WORKLOADS / "spin.rs")),
    ("C on musl", "musl-gcc",
     lambda: compiled("musl", "musl-gcc", "-O2", WORKLOADS / "no_rules.c") + ["thread"]),
    ("ucontext fibers", "gcc",
     lambda: compiled("fiber", "gcc", "-O2", WORKLOADS / "no_rules.c") + ["fiber"]),
    ("assembly: OpenSSL's AES-GCM", "openssl",
     lambda: "openssl speed -seconds 1 -bytes 16384 -evp aes-256-gcm".split()),
    ("assembly: OpenSSL's SHA-512", "openssl",
     lambda: "openssl speed -seconds 1 -bytes 16384 sha512".split()),
    ("assembly with no rules: GMP", "g++", lambda: [
        "sh", "-c", "seq 300 | sed 's/.*/double f&(void) { return __builtin_tgammal(&.5e-2L) + "
        "__builtin_jnl(&, 7e1L); }/' | gcc -O -xc -S -o /dev/null -"]),
    ("Go, changing stacks", "go", go),
    ("Java: intrinsics, exceptions", "javac", lambda: java(*CORNERS)),
    ("Java: virtual threads", "javac", lambda: java(*["virtual"] * 6)),
    ("Python", PYTHON[0], lambda: [*PYTHON[:2], "2"]),
    ("JavaScript: tsc", "tsc", tsc),
)


def main():
    print("Whole stacks in percent, with BPF and without")
    for name, needed, make in WORK:
        if not shutil.which(needed):
            print(f"  {name}: {needed} is not installed")
            continue
        command, shares = make(), []
        for wrapper in ([], WITHOUT_BPF):
            output(*wrapper, "operf", "-o", "run.opa", *command)
            shares.append(whole_share("ignore:[[]unsampled]"))
        print(f"  {name:42}{shares[0]:<10.1f}{shares[1]:.1f}", flush=True)
