/* Finds the unwind rule of x86-64 code that has none, by following it to its return. */
#ifndef OPKIT_ELF_X86_RETURN_H
#define OPKIT_ELF_X86_RETURN_H

#include <stddef.h>

#include "format/elf/rule.h"

/* For the instruction at `at`. RULE_NONE unless some way from there is seen to return. */
struct unwind_rule x86_returning_rule(const uint8_t *code, size_t size, size_t at,
				      bool follows_call);

#endif
