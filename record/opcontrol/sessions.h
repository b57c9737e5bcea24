/* The files of a session directory. Change them only under its lock, and while not collecting. */
#ifndef OPKIT_OPCONTROL_SESSIONS_H
#define OPKIT_OPCONTROL_SESSIONS_H

#include "format/base/error.h"

/* With its parents and its samples directory. */
struct error *sessions_make_directory(const char *directory);

struct error *sessions_reset(const char *directory);

/* Whether the current session could be saved under that name. This changes nothing. */
struct error *sessions_check_save(const char *directory, const char *name);
struct error *sessions_save(const char *directory, const char *name);

#endif
