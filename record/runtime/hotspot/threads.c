#include "record/runtime/hotspot/threads.h"

#include <sys/param.h>

#include "record/bpf/kernel/java.h"
#include "record/os/host.h"
#include "record/os/remote.h"
#include "record/runtime/hotspot/layout.h"

enum {
	WORD = 8,
	MOST_THREADS = 1 << 16,
	/* Listing takes at most one part in so many of the time. */
	LISTING_DUTY = 50,
};

void java_threads_deinit(struct java_threads *threads)
{
	map_deinit(&threads->thread_by_id);
}

static uint64_t id_of(struct jvm *jvm, uint64_t thread)
{
	uint64_t native = thread ? jvm_fetch(jvm, thread, NATIVE_THREAD) : 0;
	return native ? jvm_fetch(jvm, native, NATIVE_THREAD_ID) : 0;
}

/* Up to JDK 11 they form a chain, and later an array. */
static void list_threads(struct java_threads *threads, struct jvm *jvm)
{
	uint64_t start_ns = host_time_ns(CLOCK_MONOTONIC);
	bool is_chain = jvm->layout.has[FIRST_THREAD];
	uint64_t list = jvm_fetch(jvm, 0, THREAD_LIST), items = jvm_fetch(jvm, list, THREAD_ITEMS);
	uint64_t count =
		is_chain ? MOST_THREADS : MIN(jvm_fetch(jvm, list, THREAD_COUNT), MOST_THREADS);
	map_deinit(&threads->thread_by_id);
	for (uint64_t i = 0, thread = 0; i < count; i++) {
		thread = is_chain ? jvm_fetch(jvm, thread, i ? NEXT_THREAD : FIRST_THREAD)
				  : remote_number(&jvm->memory, items + i * WORD, WORD);
		if (!thread)
			break;
		map_put_number(&threads->thread_by_id, id_of(jvm, thread), thread);
	}
	threads->listed_ns = start_ns;
	threads->next_listing_ns =
		start_ns + LISTING_DUTY * (host_time_ns(CLOCK_MONOTONIC) - start_ns);
}

char *java_threads_name(struct java_threads *threads, struct jvm *jvm,
			const struct object_layout *layout, uint32_t id)
{
	uint64_t thread = map_get(&threads->thread_by_id, id).number;
	if (id_of(jvm, thread) != id && threads->listed_ns < jvm->sample_ns &&
	    host_time_ns(CLOCK_MONOTONIC) >= threads->next_listing_ns) {
		list_threads(threads, jvm);
		thread = map_get(&threads->thread_by_id, id).number;
	}
	if (!thread || id_of(jvm, thread) != id)
		return NULL;
	uint64_t object = jvm_fetch(jvm, thread, THREAD_OBJECT);
	/* Later versions have a handle, which holds a whole reference. */
	if (!jvm->layout.has[FIRST_THREAD]) {
		struct java_process wide = layout->process;
		wide.is_narrow = false;
		object = java_reference(&wide, remote_number(&jvm->memory, object, WORD));
	}
	return object_thread_name(jvm, layout, object);
}
