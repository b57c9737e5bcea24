#include "record/opimport/perf/features.h"

#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/identity.h"
#include "format/base/map.h"
#include "format/base/text.h"
#include "record/stream/perf_record.h"

enum feature {
	FEATURE_BUILD_IDS = 2,
	FEATURE_HOST = 3,
	FEATURE_RELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_MACHINE = 6,
	FEATURE_CPU_COUNTS = 7,
	FEATURE_CPU_MODEL = 8,
	FEATURE_COMMAND = 11,
	FEATURE_EVENTS = 12,
	FEATURE_SAMPLE_TIMES = 21,
	FEATURE_DIRECTORY = 24,
	FEATURE_CLOCKS = 29,
};

enum {
	BUILD_ID_ROOM = 20,
	BUILD_ID_HAS_SIZE = 1 << 15,
	/* Each segment of the archive repeats them. */
	MAX_TEXT = 4096,
	MAX_COMMAND = 64 << 10,
};

const char *perf_take_text(struct perf_header *header, struct cursor *c, uint64_t size)
{
	const char *text = cursor_bytes(c, size);
	return text ? arena_copy(&header->arena, text, strnlen(text, (size_t)MIN(size, MAX_TEXT)))
		    : "";
}

static const char *take_string(struct perf_header *header, struct cursor *c)
{
	uint32_t size = perf_take_u32(c);
	return perf_take_text(header, c, size);
}

void perf_take_build_id(struct perf_header *header, struct cursor *c)
{
	cursor_u32(c);
	uint16_t misc = htole16(cursor_u16(c)), size = htole16(cursor_u16(c));
	struct cursor entry = cursor_slice(c, size - (uint64_t)sizeof(struct perf_event_header));
	cursor_u32(&entry); /* a virtual machine's process */
	const uint8_t *bytes = cursor_bytes(&entry, BUILD_ID_ROOM + 4);
	const char *path = cursor_string(&entry);
	unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	static const uint8_t zeros[BUILD_ID_ROOM];
	if (entry.overrun || memcmp(bytes, zeros, sizeof(zeros)) == 0 ||
	    (mode != PERF_RECORD_MISC_KERNEL && mode != PERF_RECORD_MISC_USER))
		return;
	struct identity id =
		identity_from(IDENTITY_BUILD_ID, bytes,
			      misc & BUILD_ID_HAS_SIZE ? MIN(bytes[BUILD_ID_ROOM], BUILD_ID_ROOM)
						       : BUILD_ID_ROOM);
	AUTO_FREE char *part = mode == PERF_RECORD_MISC_KERNEL ? perf_kernel_part_name(path) : NULL;
	const char *key = part ? part : path;
	uint32_t number = intern(&header->build_paths, key, strlen(key));
	if (number == header->build_ids.count)
		array_push(&header->build_ids, id);
	else if (!identity_matches(&header->build_ids.items[number], &id))
		header->build_ids.items[number] = (struct identity){0};
}

static void take_command(struct perf_header *header, struct cursor *c)
{
	AUTO(string_list_deinit) struct string_list words = {0};
	size_t size = 0;
	for (uint32_t count = perf_take_u32(c); count && !c->overrun && size < MAX_COMMAND;
	     count--) {
		const char *word = take_string(header, c);
		array_push(&words, word);
		size += strlen(word) + 1;
	}
	header->recording.command =
		arena_take(&header->arena, text_join_command(words.items, words.count));
}

static void take_event_names(struct perf_header *header, struct cursor *c)
{
	uint32_t count = perf_take_u32(c), attr_size = perf_take_u32(c);
	for (uint32_t i = 0; i < count && !c->overrun; i++) {
		cursor_bytes(c, attr_size);
		uint64_t id_count = perf_take_u32(c);
		const char *name = take_string(header, c);
		struct cursor ids = cursor_slice(c, id_count * sizeof(uint64_t));
		struct perf_event *event = perf_header_event_with_id(header, perf_take_u64(&ids));
		if (!event && count == header->events.count)
			event = &header->events.items[i];
		if (event && *name)
			event->name = name;
	}
}

bool perf_feature_is_used(uint64_t feature)
{
	return (feature >= FEATURE_BUILD_IDS && feature <= FEATURE_EVENTS) ||
	       feature == FEATURE_SAMPLE_TIMES || feature == FEATURE_DIRECTORY ||
	       feature == FEATURE_CLOCKS;
}

void perf_feature_apply(struct perf_header *header, uint64_t feature, struct cursor contents)
{
	struct cursor *c = &contents;
	struct opa_recording *recording = &header->recording;
	switch (feature) {
	case FEATURE_BUILD_IDS:
		while (c->left)
			perf_take_build_id(header, c);
		break;
	case FEATURE_HOST:
		recording->host = take_string(header, c);
		break;
	case FEATURE_RELEASE:
		recording->kernel_release = take_string(header, c);
		break;
	case FEATURE_VERSION: {
		const char *version = take_string(header, c);
		if (*version)
			recording->recorder =
				arena_take(&header->arena, mem_printf("perf %s", version));
		break;
	}
	case FEATURE_MACHINE:
		recording->machine = take_string(header, c);
		break;
	case FEATURE_CPU_COUNTS:
		perf_take_u32(c); /* those that could be online */
		recording->cpu_count = perf_take_u32(c);
		break;
	case FEATURE_CPU_MODEL:
		recording->cpu_model = take_string(header, c);
		break;
	case FEATURE_COMMAND:
		take_command(header, c);
		break;
	case FEATURE_EVENTS:
		take_event_names(header, c);
		break;
	case FEATURE_SAMPLE_TIMES:
		header->first_sample_ns = perf_take_u64(c);
		header->last_sample_ns = perf_take_u64(c);
		break;
	case FEATURE_DIRECTORY:
		header->is_one_of_several = true;
		break;
	case FEATURE_CLOCKS:
		perf_take_u64(c); /* a version, and which clock it is */
		header->clock_unix_ns = perf_take_u64(c);
		header->clock_ns = perf_take_u64(c);
		break;
	default:
		break;
	}
}
