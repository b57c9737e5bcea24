/*
 * What a sample file's path says, within its session:
 * APPLICATION/{dep}/IMAGE[/{cg}/CALLEE]/EVENT.PERIOD.MASK.TGID.TID.CPU
 */
#ifndef OPKIT_OPROFILE_PATH_H
#define OPKIT_OPROFILE_PATH_H

#include "format/base/map.h"

/* It stands for "all": OProfile was not asked to keep these apart. */
#define OPROFILE_NOT_SEPARATED UINT64_MAX

enum oprofile_space {
	OPROFILE_ROOT, /* {root}/PATH */
	OPROFILE_KERN, /* {kern}/NAME: a module, or the kernel under a name that is no path */
	OPROFILE_ANON, /* {anon:NAME}/TGID.0xSTART.0xEND */
};

struct oprofile_place {
	const char *text; /* as in the path; NULL for no place */
	enum oprofile_space space;
	const char *name;
	uint64_t tgid, start, end; /* of anonymous memory */
};

struct oprofile_path {
	struct oprofile_place application, image, callee;
	const char *event;
	uint64_t period, unit_mask, tgid, tid, cpu;
};

/* False if it is no sample file's. Strings are the interner's, so equal ones are one pointer. */
bool oprofile_path_parse(const char *text, struct interner *strings, struct oprofile_path *ret);

#endif
