"""Each way to install the last commit gives tools that record and report, far from the checkout."""

import os
import re
import shutil

from debian import call
from harness import BIN, TOP, Case, built, need, need_sampling, run
from root import WORK, Root

RECORDER = {"ocount", "opcontrol", "operf", "ophelp"}
HOTTEST = r"symbol name\n\d+ .*sixty\n"
APT = "apt-get -y -qq --no-install-recommends"


def clone(directory):
    need("git")
    call("git", "clone", "--quiet", TOP.as_uri(), directory)
    return directory


def names_in(directory):
    return {path.stem for path in directory.iterdir()}


class Installs(Case):
    def setUp(self):
        super().setUp()
        need_sampling()

    def fresh_root(self, name):
        root = Root(self.here / name)
        shutil.copy(built("shares.c", "-g"), root.path / "root")
        return root

    def assert_has(self, prefix, commands):
        for directory in ("bin", "share/man/man1", "share/bash-completion/completions"):
            self.assertEqual(names_in(prefix / directory), commands)

    def test_a_tarball_installs_whole_or_only_the_recorder(self):
        source, prefix = clone(self.here / "clone"), self.here / "my prefix"
        call("meson", "setup", source / "build", source)
        call("meson", "dist", "--no-tests", "-C", source / "build")
        call("tar", "-xf", *source.glob("build/meson-dist/*.tar.xz"))
        shutil.rmtree(source)
        source, = self.here.glob("opkit-*")
        build = source / "build"
        call("meson", "setup", "--prefix", prefix, "--libdir=lib", build, source)
        call("meson", "install", "-C", build, "--destdir", self.here / "whole")
        call("meson", "configure", "-Drecorder_only=true", build)
        call("meson", "install", "-C", build, "--destdir", self.here / "recorder")
        shutil.rmtree(source)
        self.assertFalse(prefix.exists())
        whole, recorder = (self.here / name / prefix.relative_to("/")
                           for name in ("whole", "recorder"))
        self.assert_has(whole, names_in(BIN))
        self.assert_has(recorder, RECORDER)

        recorder.rename(prefix)
        for command in RECORDER:
            loaded = re.findall(r"lib(\w+)\.so\S* =>", run("ldd", prefix / "bin" / command).stdout)
            self.assertLessEqual(set(loaded), {"c", "bpf", "elf", "dw", "zstd", "lzma", "z", "bz2"})
        unit = (prefix / "lib/systemd/system/opkit.service").read_text()
        self.assertIn(f'ExecStart="{prefix}/bin/operf" ', unit)
        run(prefix / "bin/operf", built("shares.c", "-g"), 300)
        self.assertRegex(run(whole / "bin/opreport", "-l").stdout, HOTTEST)

        (self.here / "jit.c").write_text(
            "#include <opagent.h>\nint main(void) { return op_close_agent(op_open_agent()); }\n")
        run("sh", "-c", 'eval "cc jit.c $(pkg-config --cflags --libs opagent)" && ./a.out',
            env=dict(os.environ, PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig")))

    def test_the_debian_packages_name_what_they_need(self):
        with self.fresh_root("builder") as builder:
            clone(builder.path / "root/opkit")
            builder.shell(f"cd opkit; {APT} build-dep .; dpkg-buildpackage --build=binary -uc")
            packages = {path.name.split("_")[0]: shutil.copy(path, WORK)
                        for path in builder.path.glob("root/*.deb")}
        with self.fresh_root("server") as server:
            for name in ("opkit", "opkit-recorder"):
                shutil.copy(packages[name], server.path / f"root/{name}.deb")
                self.assertEqual(call("dpkg-deb", "-f", packages[name], "Conflicts"), "oprofile\n")
            server.shell(f"{APT} install ./opkit-recorder.deb; operf ./shares 300")
            self.assertEqual(set(server.shell("cd /usr/bin; ls op* ocount").split()), RECORDER)
            self.assertLessEqual({"libjvmti_oprofile.so", "libmtrace.so", "libopagent.so"},
                                 set(server.shell("ls /usr/lib/oprofile").split()))
            self.assertEqual([path.parent.name for path in server.path.rglob("opkit.service")],
                             ["system"], "the service is there, and not enabled")
            self.assertIn("stop 'opkit.service'",
                          call("dpkg-deb", "--info", packages["opkit-recorder"], "prerm"))
            server.shell(f"{APT} install ./opkit.deb")
            self.assertRegex(server.shell("opreport -l"), HOTTEST)
            for command in names_in(BIN):
                server.shell(f"{command} --version; ls /usr/share/man/man1/{command}.1.gz")
            server.shell(f"{APT} purge opkit opkit-recorder")
            self.assertEqual(server.shell("find /usr /etc -name '*opkit*' -o -name '*oprof*'"), "")

    def test_the_readme_holds_for_a_clone_on_a_bare_system(self):
        with self.fresh_root("newcomer") as root:
            clone(root.path / "root/opkit")
            self.assertRegex(root.shell("cd opkit; ./quickstart"), r"symbol name\n\d+ .*cc1")
            # All tests would take too long. These need CMocka, groff, a JDK and the compilers.
            tested = root.shell("cd opkit; OPKIT_NO_SKIPS=1 tests/run test_base test_commands "
                                "test_example test_known_counts test_cxx_rust test_clang")
            self.assertRegex(tested, r"\n[1-9]\d+ passed, 0 failed, 0 skipped\n")
            root.shell("cd opkit; meson configure --prefix=/usr/local build; "
                       "meson install -C build; cd ..; rm -r opkit; operf ./shares 300")
            self.assertRegex(root.shell("opreport -l"), HOTTEST)
