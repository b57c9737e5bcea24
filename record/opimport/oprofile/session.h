/* Finds one of OProfile's sessions, and reads all its sample files. */
#ifndef OPKIT_OPROFILE_SESSION_H
#define OPKIT_OPROFILE_SESSION_H

#include "format/base/map.h"
#include "format/base/notes.h"
#include "record/opimport/oprofile/file.h"
#include "record/opimport/oprofile/path.h"

struct oprofile_part {
	struct oprofile_path path;
	struct oprofile_file file;
};

/* It starts zeroed. */
struct oprofile_session {
	const char *directory; /* absolute, with no links in it */
	const char *tree;      /* where oparchive put it together with its binaries; else NULL */
	ARRAY(struct oprofile_part) parts;
	uint64_t samples;
	struct notes flaws; /* for every report to repeat */
	struct interner strings;
	struct arena arena;
};

/* Takes a tree, a session directory, its samples directory or a session. */
struct error *oprofile_session_read(struct oprofile_session *session, const char *path,
				    struct notes *notes);
void oprofile_session_deinit(struct oprofile_session *session);

#endif
