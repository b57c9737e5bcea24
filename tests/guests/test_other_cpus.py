"""32-bit Arm stands for the CPUs whose stacks opkit cannot walk itself."""

from cross import ARMHF
from guest import boot, workload
from harness import Case, folded, has_run, info, share_of, shares
from stacks import is_cut

# The only frames that the kernel can follow.
FRAME_POINTERS = ("-marm", "-mapcs-frame", "-fno-omit-frame-pointer")


class OtherCpus(Case):
    def test_the_kernels_call_chains_are_recorded(self):
        boot("linux32 operf -o run.opa shares 500",
             {"shares": workload("shares.c", *FRAME_POINTERS, target=ARMHF)}, target=ARMHF)
        self.assertEqual(info("run.opa")["machine"], "armv8l")
        self.assert_shares(shares("run.opa"), {"sixty": 60, "thirty": 30, "ten": 10})
        self.assertGreater(share_of(folded("--no-inlines", "run.opa"),
                                    lambda s: has_run(s, "main", "outer", "middle", "sixty")), 50)

    def test_a_32_bit_program_on_aarch64_is_named_and_cut(self):
        boot("operf -o run.opa shares 500",
             {"shares": workload("shares.c", "-static", "-mthumb", target=ARMHF)})
        self.assert_shares(shares("run.opa"), {"sixty": 60, "thirty": 30, "ten": 10})
        in_sixty = [stack for stack in folded("--no-inlines", "run.opa") if "sixty" in stack]
        self.assertTrue(all(is_cut(s) and s.index("sixty") <= 3 for s in in_sixty), in_sixty)
