/* What pages, graphs and exports leave out, as they are made to be passed on. */
#ifndef OPKIT_QUERY_SHARING_H
#define OPKIT_QUERY_SHARING_H

#include "format/archive/types.h"
#include "tools/query/options.h"
#include "tools/query/profile.h"
#include "tools/query/redactor.h"
#include "tools/query/replay.h"

/* Before anything is redacted: the names of the profile's hosts and users. */
void sharing_learn(struct redactor *redactor, const struct profile *profile);

/*
 * With --redact, rewrites the names and paths that the profiles show. The second may be NULL. Call
 * it once they are filtered.
 */
void sharing_redact(struct profile *profile, struct profile *other);

/* The recording as it is passed on. Its texts live as long as the query. */
struct opa_recording sharing_recording(struct query *query, const struct opa_recording *recording);
/* As profile_replay(), with that done to recordings, and with tasks redacted too. */
struct error *sharing_replay(struct profile *profile, const struct replay *replay);

/* A warning as it is passed on. */
const char *sharing_note(const struct query *query, const char *note);

#endif
