/* Follows a function's code from its entry, to learn where the stack pointer is. */
#ifndef OPKIT_ELF_X86_DEPTH_H
#define OPKIT_ELF_X86_DEPTH_H

#include <stddef.h>
#include <stdint.h>

/* Bytes from rsp up to the CFA, in the instruction that holds `at`. 0 unless all ways agree. */
uint32_t x86_frame_depth(const uint8_t *code, size_t size, size_t at);

/* The last index up to `at` that the code calls or takes the address of, or else 0. */
size_t x86_last_target(const uint8_t *code, size_t size, size_t at);

#endif
