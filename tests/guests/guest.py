"""Boots Debian's arm64 kernel, with no network and no disk, to run one shell script."""

import base64
import functools
import io
import pathlib
import re
import stat
import tarfile

import debian
from cross import ARM64, SUITE
from harness import SCRATCH, WORKLOADS, need, serial

SUITES = {"5.10": "bullseye", "6.1": "bookworm", "6.12": "trixie"}
PLAIN_CPU = "cortex-a57"
# The emulator's own signing algorithm is many times faster than the architecture's.
SIGNING_CPU = "max,pauth-impdef=on,sve=off"
LIBRARIES = ("libc.so.6", "libm.so.6", "libgcc_s.so.1", "libelf.so.1",
             "libdw.so.1", "libzstd.so.1", "liblzma.so.5", "libz.so.1", "libbz2.so.1.0")
BOOT_TIMEOUT = 600


@functools.cache
def workload(source, *flags, target=ARM64):
    output = SCRATCH / f"arm{next(serial)}" / pathlib.Path(source).stem
    output.parent.mkdir()
    # The second prefix holds lld and mold.
    debian.call(*target.compiler, "-B/usr/bin/", "-O2", "-D_GNU_SOURCE", "-o", output,
                WORKLOADS / source, *flags)
    return output


def setting(name, value):
    return f"echo {value} >/proc/sys/kernel/{name}\n"


def as_user(command):
    return f"su user -c '{command}'"


def libraries(target):
    """The dynamic loader is among them."""
    found = [next(target.sysroot.glob(f"**/lib/{target.triplet}/{name}"))
             for name in ("ld-linux-*", "libbpf.so.1", *LIBRARIES)]
    return {f"lib/{path.name}": path for path in found}


def module(name):
    return next(debian.arm64_kernel(SUITES["6.1"]).rglob(f"{name}.ko"))


def cpio_entry(number, name, mode, contents=b""):
    def padded(data):
        return data + bytes(-len(data) % 4)

    fields = (number, mode, 0, 0, 1, 0, len(contents), 0, 0, 0, 0, len(name) + 1, 0)
    header = "070701" + "".join(f"{field:08x}" for field in fields)
    return padded(f"{header}{name}\0".encode()) + padded(contents)


def initramfs(script, programs, target):
    busybox = debian.with_dependencies("busybox", SUITE, "arm64", "busybox-static")
    files = {"init": pathlib.Path(__file__).with_name("init"),
             "bin/busybox": busybox / "bin" / "busybox",
             "bin/operf": target.tools / "operf",
             **libraries(target),
             **{f"bin/{name}": path for name, path in programs.items()}}
    contents = {name: path.read_bytes() for name, path in files.items()}
    contents["script"] = script.encode()
    contents["etc/passwd"] = b"root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/out:/bin/sh\n"
    contents["etc/group"] = b"root:x:0:\nuser:x:1000:\n"
    entries = [(name, stat.S_IFDIR | 0o755) for name in "bin dev etc lib out proc sys".split()]
    entries += [(name, stat.S_IFREG | 0o755, data) for name, data in contents.items()]
    entries.append(("TRAILER!!!", 0))
    return b"".join(cpio_entry(number, *entry) for number, entry in enumerate(entries, 1))


def boot(script, programs, linux="6.1", cpu=PLAIN_CPU, cpus=1, target=ARM64):
    """
    `programs` are files by the names that they get in /bin, beside the `target`'s operf. What the
    script leaves in its working directory arrives in ours, and its output is returned. It must
    succeed.
    """
    need("qemu-system-aarch64")
    kernel = next(debian.arm64_kernel(SUITES[linux]).glob("boot/vmlinuz-*"))
    image = pathlib.Path("initramfs")
    image.write_bytes(initramfs(script, programs, target))
    # The guest's clock counts instructions, so the load on this machine cannot change a profile.
    console = debian.call(
        "qemu-system-aarch64", "-M", "virt", "-cpu", cpu, "-smp", cpus, "-m", 1024, "-nic", "none",
        "-icount", "shift=2,sleep=off", "-display", "none", "-serial", "stdio", "-no-reboot",
        "-kernel", kernel, "-initrd", image, "-append", "quiet panic=-1 cryptomgr.notests",
        timeout=BOOT_TIMEOUT)
    image.unlink()
    sent = re.search(r"^== out$(.*)^== end$", console, re.M | re.S)
    if not sent:
        raise AssertionError(f"the guest did not finish:\n{console[-4000:]}")
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(sent[1]))) as archive:
        for member in archive:
            if member.isfile():
                pathlib.Path(pathlib.Path(member.name).name).write_bytes(
                    archive.extractfile(member).read())
    log = pathlib.Path("log").read_text()
    if int(pathlib.Path("status").read_text()):
        raise AssertionError(f"the guest's script failed:\n{log}")
    return log
