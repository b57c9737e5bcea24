/* What pages, graphs and exports leave out, as they are made to be passed on. */
#ifndef OPKIT_OUTPUT_SHARING_H
#define OPKIT_OUTPUT_SHARING_H

#include "format/archive/types.h"
#include "tools/query/analysis/view.h"
#include "tools/query/load/profile_load.h"
#include "tools/query/load/replay.h"
#include "tools/query/model/profile.h"
#include "tools/query/spec/options.h"
#include "tools/query/spec/redactor.h"

/* Before anything is redacted: the names of the profile's hosts and users. */
void sharing_learn(struct redactor *redactor, const struct profile *profile);

/*
 * With --redact, rewrites the names and paths that the profiles show. The second may be NULL. Call
 * it once their views are made.
 */
void sharing_redact(struct loaded_profile *loaded, struct loaded_profile *other);

/* The recording as it is passed on. Its texts live as long as the query. */
struct opa_recording sharing_recording(struct query *query, const struct opa_recording *recording);
/* As loader_replay(), with that done to recordings, and with tasks redacted too. */
struct error *sharing_replay(struct loader *loader, const struct view *view,
			     const struct replay *replay);

/* A warning as it is passed on. */
const char *sharing_note(const struct query *query, const char *note);

#endif
