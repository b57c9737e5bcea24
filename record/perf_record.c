#include "record/perf_record.h"

#include <sys/param.h>
#include <sys/sysmacros.h>

#include "format/base/cursor.h"
#include "format/base/memory.h"

enum {
	MMAP_BUILD_ID_ROOM = 20
};

/* Records are in the byte order of the kernel that wrote them. */
static uint64_t take_u64(struct cursor *c)
{
	return htole64(cursor_u64(c));
}

static uint32_t take_u32(struct cursor *c)
{
	return htole32(cursor_u32(c));
}

static uint64_t take_if(struct cursor *c, uint64_t present)
{
	return present ? take_u64(c) : 0;
}

static void take_task_and_time(struct cursor *c, uint64_t fields, struct perf_record *ret)
{
	if (fields & PERF_SAMPLE_TID) {
		ret->pid = take_u32(c);
		ret->tid = take_u32(c);
	}
	ret->time_ns = take_if(c, fields & PERF_SAMPLE_TIME);
}

static const uint64_t *take_words(struct cursor *c, uint64_t count)
{
	return cursor_bytes(c, count > UINT16_MAX ? UINT64_MAX : count * sizeof(uint64_t));
}

static void decode_sample(const struct perf_event_attr *attr, struct cursor *c,
			  struct perf_record *ret)
{
	uint64_t fields = attr->sample_type;
	struct perf_sample *sample = &ret->sample;
	sample->ip = take_if(c, fields & PERF_SAMPLE_IP);
	take_task_and_time(c, fields, ret);
	sample->source = take_if(c, fields & PERF_SAMPLE_ID);
	if (fields & PERF_SAMPLE_CPU) {
		ret->cpu = (int32_t)take_u32(c);
		take_u32(c);
	}
	sample->weight = fields & PERF_SAMPLE_PERIOD ? take_u64(c) : attr->sample_period;
	sample->chain_length = (size_t)take_if(c, fields & PERF_SAMPLE_CALLCHAIN);
	sample->chain = take_words(c, sample->chain_length);
	sample->register_abi = take_if(c, fields & PERF_SAMPLE_REGS_USER);
	if (sample->register_abi != PERF_SAMPLE_REGS_ABI_NONE)
		sample->register_count = (size_t)__builtin_popcountll(attr->sample_regs_user);
	sample->registers = take_words(c, sample->register_count);
	/* The room for the stack is fixed; a second number says how much of it was filled. */
	uint64_t room = take_if(c, fields & PERF_SAMPLE_STACK_USER);
	sample->stack = cursor_bytes(c, room);
	uint64_t filled = take_if(c, room);
	sample->stack_size = (size_t)MIN(filled, room);
}

static void decode_mapping(struct cursor *c, uint16_t misc, struct perf_record *ret)
{
	struct perf_mapping *mapping = &ret->mapping;
	mapping->start = take_u64(c);
	mapping->size = take_u64(c);
	mapping->file_offset = take_u64(c);
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		size_t size = cursor_u32(c) & 0xff;
		const void *bytes = cursor_bytes(c, MMAP_BUILD_ID_ROOM);
		mapping->build_id = identity_from(IDENTITY_BUILD_ID, bytes,
						  bytes ? MIN(size, MMAP_BUILD_ID_ROOM) : 0);
	} else {
		uint32_t device_major = take_u32(c);
		mapping->device = makedev(device_major, take_u32(c));
		mapping->inode = take_u64(c);
		take_u64(c); /* generation */
	}
	take_u64(c); /* protection and flags */
	mapping->path = cursor_string(c);
}

static void decode_kernel_code(struct cursor *c, struct perf_record *ret)
{
	ret->kernel_code.addr = take_u64(c);
	ret->kernel_code.size = take_u32(c);
	cursor_u16(c); /* type */
	ret->kernel_code.is_gone = htole16(cursor_u16(c)) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	ret->kernel_code.name = cursor_string(c);
}

/* Other records than samples carry their task, time and CPU at their end. */
static void decode_trailer(uint64_t fields, struct cursor body, struct perf_record *ret)
{
	size_t size = sizeof(uint64_t) *
		      (size_t)__builtin_popcountll(fields & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
							     PERF_SAMPLE_ID | PERF_SAMPLE_CPU));
	cursor_bytes(&body, body.left - size);
	take_task_and_time(&body, fields, ret);
}

static void set_loss(struct perf_record *ret, enum opa_loss kind, uint64_t count)
{
	ret->kind = RECORDED_LOSS;
	ret->loss.kind = kind;
	ret->loss.count = count;
}

bool perf_record_decode(const struct perf_event_attr *attr, const struct perf_event_header *header,
			struct perf_record *ret)
{
	struct cursor c = cursor_over(header + 1, header->size - sizeof(*header));
	memset(ret, 0, sizeof(*ret));
	ret->cpu = OPA_UNKNOWN_CPU;
	if (header->type != PERF_RECORD_SAMPLE)
		decode_trailer(attr->sample_type, c, ret);
	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		ret->kind = RECORDED_SAMPLE;
		ret->sample.in_kernel =
			(header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
		decode_sample(attr, &c, ret);
		/* A counter's interrupt can come after user code has entered the kernel. */
		if (attr->exclude_kernel && ret->sample.register_count)
			ret->sample.in_kernel = false;
		break;
	case PERF_RECORD_MMAP2:
		ret->kind = RECORDED_MAPPING;
		ret->pid = take_u32(&c);
		ret->tid = take_u32(&c);
		decode_mapping(&c, header->misc, ret);
		break;
	case PERF_RECORD_COMM:
		ret->kind = RECORDED_NAME;
		ret->pid = take_u32(&c);
		ret->tid = take_u32(&c);
		ret->name.text = cursor_string(&c);
		ret->name.by_exec = header->misc & PERF_RECORD_MISC_COMM_EXEC;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		ret->kind = header->type == PERF_RECORD_FORK ? RECORDED_FORK : RECORDED_EXIT;
		ret->pid = take_u32(&c);
		ret->parent.pid = take_u32(&c);
		ret->tid = take_u32(&c);
		ret->parent.tid = take_u32(&c);
		break;
	case PERF_RECORD_KSYMBOL:
		ret->kind = RECORDED_KERNEL_CODE;
		decode_kernel_code(&c, ret);
		break;
	case PERF_RECORD_LOST:
		take_u64(&c); /* the event's id */
		set_loss(ret, attr->sample_period ? OPA_LOST_SAMPLES : OPA_LOST_RECORDS,
			 take_u64(&c));
		break;
	case PERF_RECORD_LOST_SAMPLES:
		set_loss(ret, OPA_LOST_SAMPLES, take_u64(&c));
		break;
	case PERF_RECORD_THROTTLE:
		set_loss(ret, OPA_THROTTLES, 1);
		break;
	default:
		return false;
	}
	return !c.overrun;
}

size_t perf_record_size(const struct perf_record *record)
{
	const struct perf_sample *sample = &record->sample;
	switch (record->kind) {
	case RECORDED_SAMPLE:
		return sizeof(*record) +
		       (sample->chain_length + sample->register_count) * sizeof(uint64_t) +
		       sample->stack_size;
	case RECORDED_MAPPING:
		return sizeof(*record) + strlen(record->mapping.path) + 1;
	case RECORDED_NAME:
		return sizeof(*record) + strlen(record->name.text) + 1;
	case RECORDED_KERNEL_CODE:
		return sizeof(*record) + strlen(record->kernel_code.name) + 1;
	default:
		return sizeof(*record);
	}
}

static void *move_to(char **next, const void *bytes, size_t size)
{
	void *copy = size ? memcpy(*next, bytes, size) : NULL;
	*next += size;
	return copy;
}

struct perf_record *perf_record_copy(const struct perf_record *record)
{
	size_t size = perf_record_size(record);
	struct perf_record *copy = mem_check(malloc(size));
	*copy = *record;
	char *next = (char *)(copy + 1);
	struct perf_sample *sample = &copy->sample;
	if (record->kind == RECORDED_SAMPLE) {
		sample->chain =
			move_to(&next, sample->chain, sample->chain_length * sizeof(uint64_t));
		sample->registers = move_to(&next, sample->registers,
					    sample->register_count * sizeof(uint64_t));
		sample->stack = move_to(&next, sample->stack, sample->stack_size);
	} else if (record->kind == RECORDED_MAPPING) {
		copy->mapping.path = move_to(&next, record->mapping.path, size - sizeof(*copy));
	} else if (record->kind == RECORDED_NAME) {
		copy->name.text = move_to(&next, record->name.text, size - sizeof(*copy));
	} else if (record->kind == RECORDED_KERNEL_CODE) {
		copy->kernel_code.name =
			move_to(&next, record->kernel_code.name, size - sizeof(*copy));
	}
	return copy;
}
