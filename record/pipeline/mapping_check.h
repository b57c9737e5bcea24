/*
 * The kernel reports neither munmap nor mremap, so other code can come to lie where a file was
 * mapped. A sample gets a file's names once /proc has shown the file in place after the sample.
 */
#ifndef OPKIT_PIPELINE_MAPPING_CHECK_H
#define OPKIT_PIPELINE_MAPPING_CHECK_H

#include "record/images/address_space.h"
#include "record/images/image_store.h"
#include "record/pipeline/tasks.h"

/*
 * False if a sample of that time needs mapping_check_repair() first. It costs one system call for
 * all the samples taken so far. Several threads may call it at once.
 */
bool mapping_check(const struct process *process, struct mapping *mapping, uint64_t time_ns);

/* Whether a sample in no mapping is worth mapping_check_repair(). */
bool mapping_check_may_fill_gap(const struct process *process);

/* Brings the address space into line with /proc at one address. */
void mapping_check_repair(struct process *process, struct image_store *images, uint64_t addr,
			  uint64_t time_ns);

/* The check came too late to see the file in place, and the process has code that it could move. */
bool mapping_is_unconfirmed(const struct process *process, const struct mapping *mapping,
			    uint64_t time_ns);

/* Whether dlclose() could unmap it. Only for the thread that owns the images. */
bool mapping_can_be_closed(const struct process *process, const struct mapping *mapping);

#endif
