#include "format/jit/line_bias.h"

#include <sys/param.h>

enum {
	/* The biases are 0, 1 and 2 of these: perf's header has grown. */
	STEP = 64,
	BIAS_COUNT = 3,
	ALL_BIASES = (1 << BIAS_COUNT) - 1,
	USUAL_BIAS = 1 << 1,
	/* After so many pieces, a verdict is not checked any more. */
	ENOUGH_SPANS = 4096,
};

void line_span_add(struct line_span *span, uint64_t offset)
{
	/* It is outside the code whatever the bias. */
	if (offset > span->code_size + (uint64_t)(BIAS_COUNT - 1) * STEP)
		return;
	span->lowest = span->has_lines ? MIN(span->lowest, offset) : offset;
	span->highest = MAX(span->highest, offset);
	span->has_lines = true;
}

struct line_bias line_bias_begin(bool is_usual)
{
	return (struct line_bias){
		.is_usual = is_usual, .is_known = is_usual, .bytes = is_usual ? STEP : 0};
}

bool line_bias_wants_evidence(const struct line_bias *bias)
{
	return bias->refuted != ALL_BIASES && (!bias->is_known || bias->spans < ENOUGH_SPANS);
}

static uint32_t refuted_by(const struct line_span *span)
{
	uint32_t too_large = 0, too_small = 0;
	for (uint64_t i = 0; i < BIAS_COUNT && span->has_lines; i++) {
		too_large |= (uint32_t)(span->lowest < i * STEP) << i;
		/* An entry right at the end only closes the last line. */
		too_small |= (uint32_t)(span->highest > span->code_size + i * STEP) << i;
	}
	/* Lines that span more than their code run on into what follows it. */
	return (too_large | too_small) == ALL_BIASES ? too_large : too_large | too_small;
}

bool line_bias_learn(struct line_bias *bias, const struct line_span *span)
{
	const struct line_bias before = *bias;
	bias->spans++;
	bias->refuted |= refuted_by(span);
	uint32_t left = ALL_BIASES & ~bias->refuted;
	if (bias->is_usual && left & USUAL_BIAS)
		left = USUAL_BIAS;
	bias->is_known = __builtin_popcount(left) == 1;
	bias->bytes = bias->is_known ? STEP * (uint32_t)__builtin_ctz(left) : 0;
	return bias->is_known != before.is_known || bias->bytes != before.bytes;
}
