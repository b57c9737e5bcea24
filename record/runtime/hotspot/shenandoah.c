#include "record/runtime/hotspot/shenandoah.h"

#include <sys/param.h>

#include "record/os/remote.h"

#define MANAGER_NAME "Shenandoah Pauses"

enum {
	/* The manager is a member of the heap object, which is complete moments after the counters.
	 */
	MAX_HEAP_OBJECT_WORDS = 1024,
	MAX_SEARCHES = 30,
	/* Words after the name. A flag came to stand before the count between JDK 21 and 25. */
	FIRST_COUNT_AT = 2,
	LAST_COUNT_AT = 3,
	/* Words after the count. */
	TIME_AT = 1,
	LAST_STAT_AT = 4,
};

static uint64_t find_name(struct jvm *jvm)
{
	uint64_t heap = jvm_fetch(jvm, 0, JAVA_HEAP), words[MAX_HEAP_OBJECT_WORDS];
	size_t count = remote_read_some(&jvm->memory, heap, words, sizeof(words)) / sizeof(*words);
	for (size_t i = 0; i < count; i++) {
		char name[sizeof(MANAGER_NAME) + 1];
		if (remote_string(&jvm->memory, words[i], name, sizeof(name)) &&
		    strcmp(name, MANAGER_NAME) == 0)
			return heap + i * sizeof(*words);
	}
	return 0;
}

/* No table describes the manager. The record of the last pause starts with the count again. */
static bool read_pauses(struct shenandoah *shenandoah, struct jvm *jvm)
{
	uint64_t words[LAST_COUNT_AT + LAST_STAT_AT + 1], index;
	if (!remote_read(&jvm->memory, shenandoah->name_addr, words, sizeof(words)))
		return false;
	for (const uint64_t *count = words + FIRST_COUNT_AT; count <= words + LAST_COUNT_AT;
	     count++) {
		if (remote_read(&jvm->memory, count[LAST_STAT_AT], &index, sizeof(index)) &&
		    index == *count) {
			shenandoah->pauses = *count;
			shenandoah->pause_ns = count[TIME_AT];
			return true;
		}
	}
	return false;
}

static uint64_t less(uint64_t a, uint64_t b)
{
	return a - MIN(a, b);
}

/*
 * The counter file outlasts the memory. If the collector has run since the last look, its pauses
 * were the safepoints since then, but for the one in which the JVM ended.
 */
static void add_last_pauses(struct shenandoah *shenandoah, const struct jvm_counters *last)
{
	uint64_t grown[JVM_COUNTER_COUNT];
	for (size_t i = 0; i < JVM_COUNTER_COUNT; i++)
		grown[i] = less(last->values[i], shenandoah->published.values[i]);
	uint64_t pauses = MIN(grown[JVM_GC_COUNT], less(grown[JVM_SAFEPOINTS], 1));
	shenandoah->pauses += pauses;
	if (pauses)
		shenandoah->pause_ns +=
			less(grown[JVM_SAFEPOINT_TIME], grown[JVM_SAFEPOINT_SYNC_TIME]);
}

void shenandoah_count_pauses(struct shenandoah *shenandoah, struct jvm *jvm,
			     struct jvm_counters *counters)
{
	if (!shenandoah->name_addr && shenandoah->searches++ < MAX_SEARCHES)
		shenandoah->name_addr = find_name(jvm);
	bool is_read = read_pauses(shenandoah, jvm);
	shenandoah->has_pauses |= is_read;
	if (!shenandoah->has_pauses)
		return;
	if (!is_read && jvm->memory.is_gone)
		add_last_pauses(shenandoah, counters);
	if (is_read || jvm->memory.is_gone)
		shenandoah->published = *counters;
	counters->values[JVM_GC_COUNT] = shenandoah->pauses;
	counters->values[JVM_GC_TIME] = shenandoah->pause_ns;
	counters->present |= JVM_GC_COUNTERS;
}
