/* Prints the catalog on stdout, in OProfile's layouts. */
#ifndef OPKIT_OPHELP_LISTING_H
#define OPKIT_OPHELP_LISTING_H

#include "record/ophelp/catalog.h"

void listing_print_text(const struct catalog *catalog);
void listing_print_xml(const struct catalog *catalog);

#endif
