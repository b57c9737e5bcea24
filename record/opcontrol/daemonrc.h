/* The file of settings, $HOME/.oprofile/daemonrc. It looks like shell, but is never evaluated. */
#ifndef OPKIT_OPCONTROL_DAEMONRC_H
#define OPKIT_OPCONTROL_DAEMONRC_H

#include "format/base/notes.h"
#include "record/opcontrol/settings.h"

/* No file means the defaults. */
struct error *daemonrc_load(struct notes *notes, struct settings *ret);
/* Replaces the file at one stroke. */
struct error *daemonrc_save(const struct settings *settings);
/* What would be saved. The caller frees it. */
char *daemonrc_format(const struct settings *settings);

#endif
