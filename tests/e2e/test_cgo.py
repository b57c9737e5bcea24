"""A stack that goes from Go through C to Go is whole, or marked as cut."""

import os

from harness import Case, folded, need, only, record, run

FILES = {
    "go.mod": "module sandwich\n\ngo 1.18\n",
    "filling.c": 'void inner(void);\nvoid filling(void) { inner(); __asm__(""); }\n',
    "main.go": """package main

// void filling(void);
import "C"

var state uint64

//export inner
func inner() { stir() }

//go:noinline
func stir() {
    for round := uint64(0); round < 50000000; round++ {
        state = (state ^ round) * 6364136223846793005
    }
}

func main() { C.filling() }
""",
}


class Callbacks(Case):
    def test_no_frames_are_silently_missing(self):
        need("go")
        for name, text in FILES.items():
            (self.here / name).write_text(text)
        run("go", "build", env=dict(os.environ, GOCACHE=str(self.here / "cache"), GOFLAGS="",
                                    GOPROXY="off"))
        # As in a position-independent program, where only .debug_frame is left to go by.
        run("objcopy", "--rename-section", ".gopclntab=.hidden", "sandwich", "tableless")
        for program in ("./sandwich", "./tableless"):
            stacks = only(folded("--no-inlines", record(program)), "main.stir")
            self.assertTrue(stacks)
            for stack in stacks:
                self.assertEqual(stack[1:3], ("[truncated]", "runtime.cgocallback.abi0"))
