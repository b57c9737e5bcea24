/* Writes a bundle or a tree of the selected samples, or lists what it would hold. */
#ifndef OPKIT_OPARCHIVE_PACK_H
#define OPKIT_OPARCHIVE_PACK_H

#include "tools/oparchive/options.h"

struct error *pack(const struct archive_options *options);

#endif
