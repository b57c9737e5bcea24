#include <stdio.h>

#include "format/base/command_line.h"
#include "record/events/catalog.h"
#include "record/events/listing.h"
#include "record/opcontrol/actions.h"
#include "record/opcontrol/daemonrc.h"
#include "record/opcontrol/options.h"
#include "record/opcontrol/settings.h"
#include "record/os/launcher.h"

static struct error *list_events(void)
{
	AUTO(catalog_deinit) struct catalog catalog = {0};
	TRY(catalog_choose_cpu(&catalog, NULL));
	TRY(catalog_fill(&catalog));
	listing_print_text(&catalog);
	return NULL;
}

static struct error *change_settings(struct opcontrol_options *options, struct settings *settings)
{
	const char *old_directory = settings_session_directory(settings);
	AUTO_FREE char *before = daemonrc_format(settings);
	opcontrol_options_apply(options, settings);
	if (!options->keeps_settings)
		return NULL;
	TRY(daemonrc_save(settings));
	AUTO_FREE char *after = daemonrc_format(settings);
	if (strcmp(before, after) == 0 || !action_finds_daemon(old_directory))
		return NULL;
	if (strcmp(old_directory, settings_session_directory(settings)) == 0)
		notes_add(&options->notes,
			  "the running daemon keeps its settings; these apply after --shutdown");
	else
		notes_add(&options->notes,
			  "a daemon still runs in %s; to end it, give that as --session-dir with "
			  "--shutdown",
			  old_directory);
	return NULL;
}

static struct error *run(struct opcontrol_options *options)
{
	if (options->action == ACTION_LIST_EVENTS)
		return list_events();
	AUTO(settings_deinit) struct settings settings = {0};
	TRY(daemonrc_load(&options->notes, &settings));
	TRY(change_settings(options, &settings));
	return action_perform(options, &settings);
}

int main(int argc, char **argv)
{
	(void)argc;
	occupy_standard_descriptors();
	AUTO(opcontrol_options_deinit) struct opcontrol_options options = {0};
	struct error *error = opcontrol_options_parse(argv, &options);
	if (!error && !options.is_answered) {
		error = run(&options);
		command_say_notes(&opcontrol_command, &options.notes);
	}
	return command_finish(&opcontrol_command, error);
}
