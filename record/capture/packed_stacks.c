#include "record/capture/packed_stacks.h"

#include "format/base/memory.h"

enum {
	LEAST_PACKED = 64 << 10,
	FAST_LEVEL = -4,
};

void stack_packer_deinit(struct stack_packer *packer)
{
	ZSTD_freeCCtx(packer->context);
	buffer_deinit(&packer->bytes);
}

static struct perf_record *with_stack(struct perf_record *record, const uint8_t *bytes, size_t size)
{
	record->sample.stack = bytes;
	record->sample.stack_size = size;
	record->sample.is_packed = !record->sample.is_packed;
	struct perf_record *copy = perf_record_copy(record);
	free(record);
	return copy;
}

struct perf_record *stack_pack(struct stack_packer *packer, struct perf_record *record)
{
	const struct perf_sample *sample = &record->sample;
	if (record->kind != RECORDED_SAMPLE || sample->stack_size < LEAST_PACKED)
		return record;
	if (!packer->context)
		packer->context = mem_check(ZSTD_createCCtx());
	array_reserve(&packer->bytes, sample->stack_size);
	size_t size =
		ZSTD_compressCCtx(packer->context, packer->bytes.items, sample->stack_size / 2,
				  sample->stack, sample->stack_size, FAST_LEVEL);
	return ZSTD_isError(size) ? record : with_stack(record, packer->bytes.items, size);
}

struct perf_record *stack_unpack(struct perf_record *record)
{
	const struct perf_sample *sample = &record->sample;
	if (record->kind != RECORDED_SAMPLE || !sample->is_packed)
		return record;
	size_t size = (size_t)ZSTD_getFrameContentSize(sample->stack, sample->stack_size);
	AUTO_FREE uint8_t *bytes = mem_check(malloc(size));
	/* The frame is our own, so only allocation can fail. */
	mem_check(ZSTD_decompress(bytes, size, sample->stack, sample->stack_size) == size ? bytes
											  : NULL);
	return with_stack(record, bytes, size);
}
