/* Recognises x86-64 code that has no caller of the usual kind, and no unwind rule that says so. */
#ifndef OPKIT_ELF_X86_ENTRIES_H
#define OPKIT_ELF_X86_ENTRIES_H

#include "format/elf/cpu.h"
#include "format/elf/rule.h"

/* Where a signal's handler or a fiber's function returns to, or a new thread starts. Else none. */
struct unwind_rule x86_entry_rule(const struct bare_code *code);

#endif
