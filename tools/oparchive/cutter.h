/* Cuts from an image all that a report on the selected samples can ask of it. */
#ifndef OPKIT_OPARCHIVE_CUTTER_H
#define OPKIT_OPARCHIVE_CUTTER_H

#include "tools/oparchive/packer.h"
#include "tools/query/profile.h"

/* Attaches the excerpt, if there is a binary to cut it from, and tells the packer of its sources.
 */
void cutter_pack_image(struct packer *packer, struct image *image);

#endif
