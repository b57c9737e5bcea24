"""Builds opkit and its workloads for other CPUs."""

import functools
import zlib

import debian
from harness import TOP, need

SUITE = "bookworm"
LIBRARIES = ("libc6-dev", "libgcc-s1", "libelf-dev", "libdw-dev", "libzstd-dev", "liblzma-dev",
             "zlib1g-dev", "libiberty-dev", "libbpf-dev", "libncurses-dev")


class Target:
    def __init__(self, architecture, triplet, family, endian):
        self.architecture = architecture
        self.triplet = triplet
        self.family = family
        self.endian = endian
        # Other libraries need another sysroot, and a build that is set up for it.
        self.version = f"{architecture}-{zlib.crc32(str(LIBRARIES).encode()):08x}"

    @functools.cached_property
    def sysroot(self):
        return debian.with_dependencies(f"sysroot-{self.version}", SUITE, self.architecture,
                                        *LIBRARIES)

    @functools.cached_property
    def compiler(self):
        """Only unpacked: installing it would remove gcc-multilib, which `gcc -m32` needs."""
        need(f"{self.triplet}-ld")
        version = debian.call("gcc", "-dumpversion").strip()
        root = debian.for_this_machine(
            f"gcc-{self.architecture}", f"gcc-{version}-{self.triplet}",
            f"cpp-{version}-{self.triplet}", f"libgcc-{version}-dev-{self.architecture}-cross")
        return [f"{root}/usr/bin/{self.triplet}-gcc-{version}", f"--sysroot={self.sysroot}",
                f"-B/usr/{self.triplet}/bin/"]

    @functools.cached_property
    def tools(self):
        """The directory of opkit's commands. A warning fails the build."""
        description = debian.WORK / f"{self.architecture}.ini"
        compiler = self.compiler
        description.write_text(f"""
[binaries]
c = {compiler}
ar = '{self.triplet}-ar'
strip = '{self.triplet}-strip'
pkgconfig = 'pkg-config'

[properties]
sys_root = '{self.sysroot}'
pkg_config_libdir = '{self.sysroot}/usr/lib/{self.triplet}/pkgconfig'

[host_machine]
system = 'linux'
cpu_family = '{self.family}'
cpu = '{self.family}'
endian = '{self.endian}'
""")
        build = debian.WORK / f"build-{self.version}"
        debian.call(TOP / "scripts" / "build", build, "--cross-file", description, "-Dwerror=true")
        return build / "prefix" / "bin"

    def emulated(self, tool):
        need(f"qemu-{self.family}")
        return [f"qemu-{self.family}", "-L", self.sysroot, self.tools / tool]


ARM64 = Target("arm64", "aarch64-linux-gnu", "aarch64", "little")
ARMHF = Target("armhf", "arm-linux-gnueabihf", "arm", "little")
S390X = Target("s390x", "s390x-linux-gnu", "s390x", "big")
