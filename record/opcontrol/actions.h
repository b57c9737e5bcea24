/* The actions, as the command carries them out. What they print on stdout is in OProfile's words.
 */
#ifndef OPKIT_OPCONTROL_ACTIONS_H
#define OPKIT_OPCONTROL_ACTIONS_H

#include "record/opcontrol/options.h"
#include "record/opcontrol/settings.h"

/* Adds to the options' notes. */
struct error *action_perform(struct opcontrol_options *options, const struct settings *settings);

/* False too if we may not know. */
bool action_finds_daemon(const char *directory);

#endif
