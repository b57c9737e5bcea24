/* The events that ophelp and opcontrol list. */
#ifndef OPKIT_EVENTS_CATALOG_H
#define OPKIT_EVENTS_CATALOG_H

#include "record/events/model.h"

struct catalog_entry {
	const char *name, *description;
	uint64_t minimum_count;
	uint64_t default_mask;
	const struct model_mask *masks;
	size_t mask_count;
};

/* It starts zeroed. */
struct catalog {
	ARRAY(struct catalog_entry) entries;
	const char *cpu_type;
	/* It is for another machine, so the kernel cannot be asked what works. */
	bool is_foreign;
	struct arena arena;
};

/* For this machine if `cpu_type` is NULL. Call it before any event is parsed. */
struct error *catalog_choose_cpu(struct catalog *catalog, const char *cpu_type);
struct error *catalog_fill(struct catalog *catalog);
void catalog_deinit(struct catalog *catalog);

#endif
