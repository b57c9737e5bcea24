#include "format/base/command_line.h"
#include "tools/oparchive/inspect.h"

enum {
	OPTION_INFO = OPTION_LONG_ONLY,
	OPTION_VERIFY
};

static const struct command command = {
	.name = "oparchive",
	.usage = "--info FILE... | --verify FILE...",
	.summary = "Describes archives, or checks every byte of them.",
	.examples = "  oparchive --info run.opa\n"
		    "  oparchive --verify oprofile_data/samples/current.opa\n",
};

static const struct option_spec specs[] = {
	{"info", OPTION_INFO, NULL, "print what each FILE holds, as \"key: value\" lines"},
	{"verify", OPTION_VERIFY, NULL, "exit with 1 if a FILE is damaged or incomplete"},
	{0},
};

static struct error *apply(void *settings, int key, const char *value)
{
	(void)value;
	int *action = settings;
	if (*action && *action != key)
		return error_create("give either --info or --verify");
	*action = key;
	return NULL;
}

int main(int argc, char **argv)
{
	(void)argc;
	int action = 0;
	const struct option_group group = {specs, apply, &action};
	char **paths;
	struct error *error = command_parse(&command, &group, 1, argv, &paths);
	if (paths && (!action || !*paths))
		error = error_create("give --info FILE or --verify FILE (see oparchive --help)");
	if (error || !paths)
		return command_finish(&command, error);
	int status = 0;
	for (; *paths; paths++) {
		AUTO(notes_deinit) struct notes notes = {0};
		error = (action == OPTION_INFO ? inspect_describe : inspect_verify)(*paths, stdout,
										    &notes);
		fflush(stdout);
		command_say_notes(&command, &notes);
		status |= command_finish(&command, error);
	}
	return status;
}
