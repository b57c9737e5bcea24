#include "format/jit/hsperfdata.h"

#include <fnmatch.h>
#include <stdio.h>

#include "format/base/text.h"

static const struct {
	const char *name, *unit;
	const char *sources; /* a glob; what it matches is added up */
} counters[JVM_COUNTER_COUNT] = {
	{"rt.sync.fatMonitors", "monitors", "sun.rt._sync_MonExtant"},
	[JVM_INFLATIONS] = {"rt.sync.monitorInflations", "monitors", "sun.rt._sync_Inflations"},
	{"rt.sync.monitorDeflations", "monitors", "sun.rt._sync_Deflations"},
	[JVM_CONTENDED_LOCKS] = {"rt.sync.contendedLockAttempts", "locks",
				 "sun.rt._sync_ContendedLockAttempts"},
	{"rt.sync.parks", "counts", "sun.rt._sync_Parks"},
	{"rt.sync.notifications", "counts", "sun.rt._sync_Notifications"},
	{"rt.sync.futileWakeups", "counts", "sun.rt._sync_FutileWakeups"},
	[JVM_SAFEPOINTS] = {"rt.safepoints", "counts", "sun.rt.safepoints"},
	[JVM_SAFEPOINT_SYNC_TIME] = {"rt.safepointSyncTime", OPA_TIME_UNIT,
				     "sun.rt.safepointSyncTime"},
	[JVM_SAFEPOINT_TIME] = {"rt.safepointTime", OPA_TIME_UNIT, "sun.rt.safepointTime"},
	[JVM_GC_COUNT] = {"gc.count", "counts", "sun.gc.collector.?.invocations"},
	[JVM_GC_TIME] = {"gc.time", OPA_TIME_UNIT, "sun.gc.collector.?.time"},
	{"compiler.time", OPA_TIME_UNIT, "java.ci.totalTime"},
};

enum {
	FAT_MONITORS = 0,
	ENTRY_START_SIZE = 20,
};

struct opa_counter jvm_counter(size_t number)
{
	return (struct opa_counter){counters[number].name, counters[number].unit, 0,
				    number == FAT_MONITORS};
}

/* The arguments follow it, and may hold secrets. A jar's path may hold spaces. */
static void take_program(const char *command, char ret[JVM_PROGRAM_SIZE])
{
	const char *jar = command[0] == '/' || command[0] == '.' ? strstr(command, ".jar") : NULL;
	const char *end = jar ? jar + strcspn(jar, " ") : command + strcspn(command, " ");
	const char *slash = memrchr(command, '/', (size_t)(end - command));
	const char *start = slash ? slash + 1 : command;
	snprintf(ret, JVM_PROGRAM_SIZE, "%.*s", (int)(end - start), start);
}

static bool parse_entry(struct cursor entry, const uint8_t *file_start, struct jvm_counters *ret,
			uint64_t *tick_hz_ret)
{
	struct cursor c = cursor_from(entry, 4);
	struct cursor name_field = cursor_from(entry, cursor_u32(&c));
	bool is_vector = cursor_u32(&c);
	bool is_number = (cursor_u32(&c) & 0xff) == 'J';
	struct cursor value_field = cursor_from(entry, cursor_u32(&c));
	const char *name = cursor_string(&name_field);
	if (is_vector && strcmp(name, "sun.gc.collector.0.name") == 0)
		ret->is_shenandoah = text_starts_with(cursor_string(&value_field), "Shenandoah");
	if (is_vector && strcmp(name, "sun.rt.javaCommand") == 0)
		take_program(cursor_string(&value_field), ret->program);
	if (is_vector && strcmp(name, "java.property.java.class.path") == 0)
		snprintf(ret->class_path, sizeof(ret->class_path), "%s",
			 cursor_string(&value_field));
	if (is_vector || !is_number)
		return true;
	uint64_t value_at = (uint64_t)(value_field.next - file_start);
	uint64_t value = cursor_u64(&value_field);
	if (name_field.overrun || value_field.overrun)
		return false;
	if (strcmp(name, "sun.os.hrt.frequency") == 0)
		*tick_hz_ret = value;
	if (strcmp(name, "sun.rt.createVmBeginTime") == 0)
		ret->started_unix_ms = value;
	if (strcmp(name, "java.cls.unloadedClasses") == 0)
		ret->unloaded_classes_at = value_at;
	for (size_t i = 0; i < JVM_COUNTER_COUNT; i++) {
		/* The prefix spares nearly all of the calls. */
		if (strncmp(name, counters[i].sources, 14) != 0 ||
		    fnmatch(counters[i].sources, name, 0) != 0)
			continue;
		if (value > INT64_MAX)
			return false;
		ret->values[i] += value;
		ret->present |= 1U << i;
	}
	return true;
}

bool hsperfdata_parse(struct cursor bytes, struct jvm_counters *ret)
{
	*ret = (struct jvm_counters){0};
	/* The magic number, little-endian, major version 2. */
	static const uint8_t start[] = {0xca, 0xfe, 0xc0, 0xc0, 1, 2};
	struct cursor header = cursor_from(bytes, 24);
	struct cursor entries = cursor_from(bytes, cursor_u32(&header));
	uint32_t count = cursor_u32(&header);
	if (header.overrun || memcmp(bytes.next, start, sizeof(start)) != 0)
		return false;
	uint64_t tick_hz = 0;
	bool is_sound = true;
	for (; is_sound && count > 0; count--) {
		struct cursor peek = entries;
		struct cursor entry = cursor_slice(&entries, cursor_u32(&peek));
		is_sound = entry.left >= ENTRY_START_SIZE &&
			   parse_entry(entry, bytes.next, ret, &tick_hz);
	}
	for (size_t i = 0; i < JVM_COUNTER_COUNT; i++) {
		bool is_time = strcmp(counters[i].unit, OPA_TIME_UNIT) == 0;
		double nanoseconds = tick_hz ? (double)ret->values[i] * (1e9 / (double)tick_hz) : 0;
		if ((is_time && (!tick_hz || nanoseconds > 1e19)) ||
		    (!is_sound && strchr(counters[i].sources, '?')))
			ret->present &= ~(1U << i);
		else if (is_time)
			ret->values[i] = (uint64_t)nanoseconds;
	}
	if (ret->is_shenandoah)
		ret->present &= ~(uint64_t)JVM_GC_COUNTERS;
	return is_sound;
}
