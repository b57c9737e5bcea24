#include "format/archive/losses.h"

#include <inttypes.h>

void losses_note(struct notes *notes, uint64_t samples, const uint64_t losses[OPA_LOSS_COUNT])
{
	uint64_t lost = losses[OPA_LOST_SAMPLES];
	/* Scripts written for OProfile look for the first sentence. */
	if (lost)
		notes_add(notes,
			  "WARNING: Lost samples detected! %" PRIu64 " samples (%.2f%%) were lost "
			  "because the recorder fell behind or could not write; they are in no "
			  "count",
			  lost, 100.0 * (double)lost / ((double)samples + (double)lost));
	if (losses[OPA_LOST_RECORDS])
		notes_add(notes,
			  "warning: %" PRIu64
			  " records of mappings and processes were lost; samples "
			  "near that time may be unknown, or charged to the image that was there "
			  "before",
			  losses[OPA_LOST_RECORDS]);
	if (losses[OPA_THROTTLES])
		notes_add(notes,
			  "warning: the kernel throttled sampling %" PRIu64 " times, and took no "
			  "samples meanwhile; a lower -F avoids that",
			  losses[OPA_THROTTLES]);
	if (losses[OPA_LOST_SWITCHES])
		notes_add(notes,
			  "warning: %" PRIu64 " records of context switches were lost; near that "
			  "time, waits have no stack and a thread's state may be wrong",
			  losses[OPA_LOST_SWITCHES]);
}

void unknown_stack_note(struct notes *notes, uint64_t total_ns, uint64_t unknown_ns)
{
	/* Every thread leaves some moments over. */
	if (unknown_ns > total_ns / 50)
		notes_add(notes,
			  "note: " OPA_UNKNOWN_STACK_NAME
			  " (%.2f%%) is time in which no stack could "
			  "be taken, such as brief threads, waits for a CPU, and work in the "
			  "kernel if that is not sampled",
			  100.0 * (double)unknown_ns / (double)total_ns);
}

void unsampled_note(struct notes *notes, uint64_t samples, uint64_t unsampled)
{
	if (unsampled)
		notes_add(notes,
			  "note: " OPA_UNSAMPLED_NAME " (%.2f%%) is what the kernel counted and no "
			  "sample saw, such as short tasks, exits and context switches",
			  100.0 * (double)unsampled / (double)samples);
}
