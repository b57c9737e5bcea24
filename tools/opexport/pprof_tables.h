/*
 * A pprof file's stream, and the tables that its samples refer to. Fields may come in any order, so
 * each entry is written when it is first asked for.
 */
#ifndef OPKIT_OPEXPORT_PPROF_TABLES_H
#define OPKIT_OPEXPORT_PPROF_TABLES_H

#include <zlib.h>

#include "format/base/buffer.h"
#include "format/base/map.h"
#include "tools/opexport/export.h"
#include "tools/query/model/profile.h"

/* The fields of perftools.profiles.Profile. */
enum pprof_field {
	PPROF_SAMPLE_TYPE = 1,
	PPROF_SAMPLE,
	PPROF_MAPPING,
	PPROF_LOCATION,
	PPROF_FUNCTION,
	PPROF_STRING,
	PPROF_TIME = 9,
	PPROF_DURATION,
	PPROF_PERIOD_TYPE,
	PPROF_PERIOD,
	PPROF_COMMENT,
	PPROF_DEFAULT_SAMPLE_TYPE,
};

struct pprof_mapping;

struct pprof_tables {
	const struct export_job *job;
	gzFile stream;
	int write_errno;
	struct buffer pending; /* whole fields of the profile */
	struct interner strings;
	struct map function_ids, location_ids, mapping_ids;
	ARRAY(struct pprof_mapping) mappings;
	uint64_t truncation_id;
};

/* Deinitialise it whatever the result. */
struct error *pprof_tables_init(struct pprof_tables *tables, const struct export_job *job);
void pprof_tables_deinit(struct pprof_tables *tables);

/* Writes a field of the profile, and leaves `body` empty. */
void pprof_put(struct pprof_tables *tables, enum pprof_field field, struct buffer *body);

uint64_t pprof_string(struct pprof_tables *tables, const char *printable);
uint64_t pprof_stored_string(struct pprof_tables *tables, const char *text);
uint64_t pprof_location(struct pprof_tables *tables, const struct location *location);
/* The location that stands for the missing callers of a cut stack. */
uint64_t pprof_truncation(struct pprof_tables *tables);

/* Readers take the first mapping for the program's. `program` may be NULL. */
struct error *pprof_tables_finish(struct pprof_tables *tables, const struct image *program);

#endif
