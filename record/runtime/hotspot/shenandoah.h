/*
 * Shenandoah's published counters mix its pauses with its concurrent phases. The pauses alone are
 * in the object behind its "Shenandoah Pauses" MXBean, which only the JVM's memory has.
 */
#ifndef OPKIT_HOTSPOT_SHENANDOAH_H
#define OPKIT_HOTSPOT_SHENANDOAH_H

#include "format/jit/hsperfdata.h"
#include "record/runtime/hotspot/jvm.h"

/* It starts zeroed. */
struct shenandoah {
	uint64_t name_addr; /* of GCMemoryManager::_name */
	unsigned searches;
	bool has_pauses;
	uint64_t pauses, pause_ns;
	struct jvm_counters published; /* when the pauses were last read */
};

/* Takes counters that have just been parsed, and puts in the pauses if they can be had. */
void shenandoah_count_pauses(struct shenandoah *shenandoah, struct jvm *jvm,
			     struct jvm_counters *counters);

#endif
