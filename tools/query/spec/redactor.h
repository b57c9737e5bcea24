/* Takes hosts, users and directories out of texts. Things that differed still differ. */
#ifndef OPKIT_SPEC_REDACTOR_H
#define OPKIT_SPEC_REDACTOR_H

#include "format/base/map.h"

/* It starts zeroed. Results live as long as it does. With a NULL one, texts stay as they are. */
struct redactor {
	struct interner secret_words, hosts, paths, base_names, results;
	struct id_list namesakes; /* by base name */
	struct string_list new_paths;
	struct map source_by_original, original_by_source;
};

void redactor_deinit(struct redactor *redactor);

/* Before any redact_words(): the words are this user's name, hosts, and owners of home directories.
 */
void redactor_learn_user(struct redactor *redactor);
void redactor_learn_path(struct redactor *redactor, const char *path);
void redactor_learn_host(struct redactor *redactor, const char *host);

const char *redact_host(struct redactor *redactor, const char *host);
const char *redact_path(struct redactor *redactor, const char *path);
/* Likewise, for a source position. The second gives back the very pointer that the first took. */
const char *redact_source(struct redactor *redactor, const char *path);
const char *redactor_original(const struct redactor *redactor, const char *path);
/* For a function's name, which may quote a path. */
const char *redact_name(struct redactor *redactor, const char *name);
/* For what people and programs name freely, such as threads. */
const char *redact_words(struct redactor *redactor, const char *text);

#endif
