/* Downloads by build-id. The client library brings a network stack, so it is loaded on request. */
#ifndef OPKIT_SYMBOLIZE_DEBUGINFOD_H
#define OPKIT_SYMBOLIZE_DEBUGINFOD_H

#include "format/elf/search.h"

struct error *debuginfod_enable(struct elf_search *search);

#endif
