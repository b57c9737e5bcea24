/* Turns a session that OProfile stored into a recording. */
#ifndef OPKIT_OPROFILE_IMPORT_H
#define OPKIT_OPROFILE_IMPORT_H

#include "record/opimport/shared/import.h"

struct error *oprofile_import(struct import *import);

#endif
