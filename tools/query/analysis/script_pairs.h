/*
 * Finds which JavaScript functions of two profiles are the same, though their scripts may have
 * moved to another directory and their lines may have shifted.
 */
#ifndef OPKIT_ANALYSIS_SCRIPT_PAIRS_H
#define OPKIT_ANALYSIS_SCRIPT_PAIRS_H

#include "format/base/map.h"
#include "tools/query/analysis/matching.h"

/* Gives each such symbol's address a number from 1, which is equal for the same function. */
void script_pairs_find(const struct match_list sides[SIDES], struct map *ret);

#endif
