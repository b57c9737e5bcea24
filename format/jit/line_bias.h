/*
 * "perf inject" puts an ELF header before each piece of code, and some runtimes add its size to the
 * addresses of their lines. A jitdump does not say so, but its lines must fall within their code.
 */
#ifndef OPKIT_JIT_LINE_BIAS_H
#define OPKIT_JIT_LINE_BIAS_H

#include <stdbool.h>
#include <stdint.h>

/* What is known of one file. */
struct line_bias {
	bool is_usual; /* its writer is known to add 64, which holds unless the lines refute it */
	bool is_known;
	uint32_t bytes;
	uint32_t refuted; /* a bit for each possible bias */
	uint32_t spans;
};

/* Where the lines of one piece lie. Set the first member, and zero the rest. */
struct line_span {
	uint64_t code_size;
	bool has_lines;
	uint64_t lowest, highest;
};

/* The offset is from the start of the code. */
void line_span_add(struct line_span *span, uint64_t offset);

struct line_bias line_bias_begin(bool is_usual);
bool line_bias_wants_evidence(const struct line_bias *bias);
/* Returns whether the verdict has changed. */
bool line_bias_learn(struct line_bias *bias, const struct line_span *span);

#endif
