/* Cuts from an image all that a report on the selected samples can ask of it. */
#ifndef OPKIT_OPARCHIVE_ELF_MINIMIZER_H
#define OPKIT_OPARCHIVE_ELF_MINIMIZER_H

#include "tools/oparchive/packer.h"
#include "tools/query/model/profile.h"

/* Attaches the excerpt, if there is a binary to cut it from, and tells the packer of its sources.
 */
void elf_minimizer_pack(struct packer *packer, struct image *image);

#endif
