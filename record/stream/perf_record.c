#include "record/stream/perf_record.h"

#include <sys/param.h>
#include <sys/sysmacros.h>

#include "format/base/memory.h"

enum {
	MMAP_BUILD_ID_ROOM = 20,
	/* These are newer than some systems' headers. */
	BRANCHES_HAVE_INDEX = 1 << 17,
	BRANCHES_HAVE_COUNTERS = 1 << 19,
};

static uint64_t take_if(struct cursor *c, uint64_t present)
{
	return present ? perf_take_u64(c) : 0;
}

static void take_task_and_time(struct cursor *c, uint64_t fields, struct perf_record *ret)
{
	if (fields & PERF_SAMPLE_TID) {
		ret->pid = perf_take_u32(c);
		ret->tid = perf_take_u32(c);
	}
	ret->time_ns = take_if(c, fields & PERF_SAMPLE_TIME);
}

static const uint64_t *take_words(struct cursor *c, uint64_t count)
{
	return cursor_bytes(c, count > UINT16_MAX ? UINT64_MAX : count * sizeof(uint64_t));
}

struct perf_count perf_take_count(struct cursor *counts, uint64_t read_format, bool is_first)
{
	bool is_group = read_format & PERF_FORMAT_GROUP;
	uint64_t first_word = take_if(counts, is_first);
	take_if(counts, is_first && read_format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	take_if(counts, is_first && read_format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	struct perf_count count = {.value = is_group ? perf_take_u64(counts) : first_word};
	count.id = take_if(counts, read_format & PERF_FORMAT_ID);
	take_if(counts, read_format & PERF_READ_LOST);
	return count;
}

static struct cursor take_counts(struct cursor *c, uint64_t read_format)
{
	struct cursor ahead = *c, rest = *c;
	uint64_t count = read_format & PERF_FORMAT_GROUP ? perf_take_u64(&ahead) : 1;
	c->overrun |= !count;
	for (uint64_t i = 0; i < count && !rest.overrun; i++)
		perf_take_count(&rest, read_format, i == 0);
	return cursor_slice(c, rest.overrun ? UINT64_MAX : c->left - rest.left);
}

static struct cursor take_raw_data(struct cursor *c)
{
	uint64_t size = perf_take_u32(c);
	/* The kernel pads it, so that what follows is aligned. */
	return cursor_slice(c, (size + sizeof(uint32_t)) % sizeof(uint64_t) ? UINT64_MAX : size);
}

static void skip_branches(struct cursor *c, uint64_t branch_fields)
{
	uint64_t count = perf_take_u64(c);
	take_if(c, branch_fields & BRANCHES_HAVE_INDEX);
	for (int words = branch_fields & BRANCHES_HAVE_COUNTERS ? 4 : 3; words > 0; words--)
		take_words(c, count);
}

/* What follows the stack is of no use to us. */
static void decode_sample(const struct perf_event_attr *attr, struct cursor *c,
			  struct perf_record *ret)
{
	uint64_t fields = attr->sample_type;
	struct perf_sample *sample = &ret->sample;
	sample->source = take_if(c, fields & PERF_SAMPLE_IDENTIFIER);
	sample->ip = take_if(c, fields & PERF_SAMPLE_IP);
	take_task_and_time(c, fields, ret);
	take_if(c, fields & PERF_SAMPLE_ADDR);
	if (fields & PERF_SAMPLE_ID)
		sample->source = perf_take_u64(c);
	take_if(c, fields & PERF_SAMPLE_STREAM_ID);
	if (fields & PERF_SAMPLE_CPU) {
		ret->cpu = (int32_t)perf_take_u32(c);
		perf_take_u32(c);
	}
	sample->weight = fields & PERF_SAMPLE_PERIOD ? perf_take_u64(c) : attr->sample_period;
	if (fields & PERF_SAMPLE_READ)
		sample->counts = take_counts(c, attr->read_format);
	sample->chain_limit = attr->sample_max_stack;
	uint64_t chain_length = take_if(c, fields & PERF_SAMPLE_CALLCHAIN);
	sample->chain = take_words(c, chain_length);
	sample->chain_length = (size_t)chain_length;
	if (fields & PERF_SAMPLE_RAW)
		sample->raw = take_raw_data(c);
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(c, attr->branch_sample_type);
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

static void decode_file_facts(struct cursor *c, uint16_t misc, struct perf_mapping *mapping)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		size_t size = cursor_u32(c) & 0xff;
		const void *bytes = cursor_bytes(c, MMAP_BUILD_ID_ROOM);
		mapping->build_id = identity_from(IDENTITY_BUILD_ID, bytes,
						  bytes ? MIN(size, MMAP_BUILD_ID_ROOM) : 0);
	} else {
		uint32_t device_major = perf_take_u32(c);
		mapping->device = makedev(device_major, perf_take_u32(c));
		mapping->inode = perf_take_u64(c);
		mapping->generation = (uint32_t)perf_take_u64(c);
	}
	perf_take_u64(c); /* protection and flags */
}

static void decode_mapping(struct cursor *c, const struct perf_event_header *header,
			   struct perf_mapping *mapping)
{
	mapping->start = perf_take_u64(c);
	mapping->size = perf_take_u64(c);
	mapping->file_offset = perf_take_u64(c);
	if (header->type == PERF_RECORD_MMAP2)
		decode_file_facts(c, header->misc, mapping);
	mapping->path = cursor_string(c);
}

static void decode_kernel_code(struct cursor *c, struct perf_record *ret)
{
	ret->kernel_code.addr = perf_take_u64(c);
	ret->kernel_code.size = perf_take_u32(c);
	cursor_u16(c); /* type */
	ret->kernel_code.is_gone = htole16(cursor_u16(c)) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	ret->kernel_code.name = cursor_string(c);
}

/* Other records than samples carry their task, time and CPU at their end. */
static void decode_trailer(uint64_t fields, struct cursor body, struct perf_record *ret)
{
	size_t size =
		sizeof(uint64_t) *
		(size_t)__builtin_popcountll(fields & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
						       PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
						       PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER));
	cursor_bytes(&body, body.left - size);
	take_task_and_time(&body, fields, ret);
}

static enum switch_kind switch_kind_of(uint16_t misc)
{
	if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
		return SWITCHED_IN;
	return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SWITCHED_BY_FORCE : SWITCHED_TO_WAIT;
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
	if (header->type != PERF_RECORD_SAMPLE && attr->sample_id_all)
		decode_trailer(attr->sample_type, c, ret);
	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		ret->kind = RECORDED_SAMPLE;
		ret->sample.in_kernel =
			(header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
		decode_sample(attr, &c, ret);
		/* A guest's or hypervisor's address means nothing in our kernel or its process. */
		if ((header->misc & PERF_RECORD_MISC_CPUMODE_MASK) > PERF_RECORD_MISC_USER) {
			ret->sample.in_kernel = true;
			ret->sample.ip = 0;
		}
		/* A counter's interrupt can come after user code has entered the kernel. */
		if (attr->exclude_kernel && ret->sample.register_count)
			ret->sample.in_kernel = false;
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		ret->kind = RECORDED_MAPPING;
		ret->pid = perf_take_u32(&c);
		ret->tid = perf_take_u32(&c);
		decode_mapping(&c, header, &ret->mapping);
		break;
	case PERF_RECORD_COMM:
		ret->kind = RECORDED_NAME;
		ret->pid = perf_take_u32(&c);
		ret->tid = perf_take_u32(&c);
		ret->name.text = cursor_string(&c);
		ret->name.by_exec = header->misc & PERF_RECORD_MISC_COMM_EXEC;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		ret->kind = header->type == PERF_RECORD_FORK ? RECORDED_FORK : RECORDED_EXIT;
		ret->pid = perf_take_u32(&c);
		ret->parent.pid = perf_take_u32(&c);
		ret->tid = perf_take_u32(&c);
		ret->parent.tid = perf_take_u32(&c);
		break;
	case PERF_RECORD_KSYMBOL:
		ret->kind = RECORDED_KERNEL_CODE;
		decode_kernel_code(&c, ret);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		ret->kind = RECORDED_SWITCH;
		ret->context_switch.kind = switch_kind_of(header->misc);
		break;
	case PERF_RECORD_LOST:
		perf_take_u64(&c); /* the event's id */
		set_loss(ret, attr->sample_period ? OPA_LOST_SAMPLES : OPA_LOST_RECORDS,
			 perf_take_u64(&c));
		break;
	case PERF_RECORD_LOST_SAMPLES:
		set_loss(ret, OPA_LOST_SAMPLES, perf_take_u64(&c));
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
	case RECORDED_WAIT:
		return sizeof(*record) +
		       (sample->chain_length + sample->register_count) * sizeof(uint64_t) +
		       sample->stack_size + sample->runtime_size +
		       (sample->kernel_trace ? strlen(sample->kernel_trace) + 1 : 0);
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
	if (record->kind == RECORDED_SAMPLE || record->kind == RECORDED_WAIT) {
		sample->counts = sample->raw = (struct cursor){0};
		sample->chain =
			move_to(&next, sample->chain, sample->chain_length * sizeof(uint64_t));
		sample->registers = move_to(&next, sample->registers,
					    sample->register_count * sizeof(uint64_t));
		sample->runtime_data = move_to(&next, sample->runtime_data, sample->runtime_size);
		sample->stack = move_to(&next, sample->stack, sample->stack_size);
		sample->kernel_trace =
			move_to(&next, sample->kernel_trace, size - (size_t)(next - (char *)copy));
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
