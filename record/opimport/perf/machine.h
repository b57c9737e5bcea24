/* Decides which of this machine's files are provably those that perf recorded. */
#ifndef OPKIT_PERF_MACHINE_H
#define OPKIT_PERF_MACHINE_H

#include "format/base/map.h"
#include "format/elf/search.h"
#include "record/opimport/perf/header.h"
#include "record/pipeline/machine.h"
#include "record/stream/perf_record.h"

struct perf_machine {
	struct machine machine; /* first, so that the two convert */
	const struct perf_header *header;
	struct elf_search search;
	bool trusts_binaries;
	bool is_this_host, may_be_this_host;
	bool is_this_kernel; /* by its build-id, or else by being this boot's */
	bool is_this_boot;
	uint64_t start_ns, now_ns; /* on perf's clock: the first record, and the latest applied */
	uint64_t clock_zero_unix_ns, clock_error_ns;
	struct interner sought;    /* build-ids with their paths */
	ARRAY(char *) found_paths; /* for each of those; NULL where the search failed */
};

/* The header and the search are borrowed. */
void perf_machine_init(struct perf_machine *machine, const struct perf_header *header,
		       const struct elf_search *search);
void perf_machine_deinit(struct perf_machine *machine);

/* Call this once the header is complete. */
void perf_machine_begin(struct perf_machine *machine, uint64_t start_ns);

/*
 * perf lists the build-id of what is at a path when it finishes. This takes it from the mapping if
 * the file there was written between the two.
 */
void perf_machine_check_build_id(const struct perf_machine *machine, struct perf_record *record);

/* As well as can be told. */
uint64_t perf_machine_start_unix_ns(const struct perf_machine *machine);

#endif
