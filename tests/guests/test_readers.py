"""The tools build without warnings for other CPUs, and read every archive there as they do here."""

from cross import ARM64, ARMHF, S390X
from harness import TOP, Case, run

COMMANDS = (["opreport", "-l"], ["opreport", "-c"], ["opreport", "--format=json", "-d"],
            ["opexport", "--format=folded"])


class Readers(Case):
    def assert_reads_alike(self, target):
        archives = sorted((TOP / "tests" / "archives").glob("*.opa"))
        self.assertTrue(archives)
        commands = [[*command, f"--root={self.here}"] for command in COMMANDS]
        for tool, *options in [*commands, ["oparchive", "--info"]]:
            for archive in archives:
                self.assertEqual(run(*target.emulated(tool), *options, archive).stdout,
                                 run(tool, *options, archive).stdout)

    def test_arm64(self):
        self.assert_reads_alike(ARM64)

    def test_32_bit(self):
        self.assert_reads_alike(ARMHF)

    def test_big_endian(self):
        self.assert_reads_alike(S390X)
