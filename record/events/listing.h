/* Prints the catalog on stdout, in OProfile's layouts. */
#ifndef OPKIT_EVENTS_LISTING_H
#define OPKIT_EVENTS_LISTING_H

#include "record/events/catalog.h"

void listing_print_text(const struct catalog *catalog);
void listing_print_xml(const struct catalog *catalog);

#endif
