/* Writes the selected samples again, each recording as one of its own, with the best names known.
 */
#ifndef OPKIT_OPARCHIVE_REWRITER_H
#define OPKIT_OPARCHIVE_REWRITER_H

#include "format/archive/output.h"
#include "tools/oparchive/packer.h"

/* The last recording is left open in packer->writer, for attachments and its end. */
struct error *rewrite_samples(struct packer *packer, const struct output *output,
			      uint64_t *last_duration_ns_ret);

#endif
