#include "record/opcontrol/options.h"

#include "format/base/file.h"
#include "record/opcontrol/plan.h"

enum {
	OPTION_SETUP = ACTION_END,
	OPTION_NO_VMLINUX,
	OPTION_ACTIVE_DOMAINS,
	/* Plus the setting, for an option that gives just that one. */
	OPTION_SETTING,
};

#define NO_EFFECT "for OProfile's kernel driver; it has no effect"

const struct command opcontrol_command = {
	.name = "opcontrol",
	.usage = "[SETTINGS] [ACTION]",
	.summary =
		"Records the whole machine with a daemon. Settings are remembered between calls.",
	.examples = "  opcontrol --start; ./workload; opcontrol --dump; opreport -l\n"
		    "  opcontrol --save=before          then: opreport session:before\n"
		    "  opcontrol --shutdown\n",
	.helps_on_stderr = true,
};

static const struct option_spec action_specs[] = {
	{"start-daemon", ACTION_START_DAEMON, NULL, "start the daemon, without collecting"},
	{"start", ACTION_START, NULL, "collect into the current session"},
	{"dump", ACTION_DUMP, NULL, "make every sample so far readable"},
	{"stop", ACTION_STOP, NULL, "stop collecting"},
	{"shutdown", ACTION_SHUTDOWN, NULL, "stop collecting, and end the daemon"},
	{"reset", ACTION_RESET, NULL, "empty the current session"},
	{"save", ACTION_SAVE, "NAME", "rename the current session to NAME"},
	{"status", ACTION_STATUS, NULL, "show the daemon's state and the settings"},
	{"list-events", ACTION_LIST_EVENTS, NULL, "list the events, as ophelp does"},
	{"init", ACTION_INIT, NULL, NO_EFFECT},
	{"deinit", ACTION_DEINIT, NULL, "the same as --shutdown"},
	{0},
};

static const struct option_spec setting_specs[] = {
	{"event", 'e', "SPEC", "sample NAME[:COUNT[:MASK[:KERNEL[:USER]]]], or default"},
	{"separate", 'p', "LIST", "split reports by none, lib, kernel, thread, cpu or all"},
	{"callgraph", 'c', "DEPTH", "0 records no stacks; otherwise they are whole"},
	{"image", 'i', "LIST", "record only these binaries, or all"},
	{"vmlinux", OPTION_SETTING + SETTING_VMLINUX, "FILE",
	 "tell reports where the kernel's lines and code are"},
	{"no-vmlinux", OPTION_NO_VMLINUX, NULL, "name the kernel's functions from kallsyms"},
	{"session-dir", OPTION_SETTING + SETTING_SESSION_DIR, "DIR",
	 "where the daemon and its sessions are (/var/lib/oprofile)"},
	{"buffer-size", OPTION_SETTING + SETTING_BUF_SIZE, "N", NO_EFFECT},
	{"buffer-watershed", OPTION_SETTING + SETTING_BUF_WATERSHED, "N", NO_EFFECT},
	{"cpu-buffer-size", OPTION_SETTING + SETTING_CPU_BUF_SIZE, "N", NO_EFFECT},
	{"note-table-size", OPTION_SETTING + SETTING_NOTE_SIZE, "N", NO_EFFECT},
	{"kernel-range", OPTION_SETTING + SETTING_KERNEL_RANGE, "LOW,HIGH", NO_EFFECT},
	{"xen", OPTION_SETTING + SETTING_XENIMAGE, "FILE", NO_EFFECT},
	{"active-domains", OPTION_ACTIVE_DOMAINS, "LIST", NO_EFFECT},
	{0},
};

static const struct option_spec other_specs[] = {
	{"setup", OPTION_SETUP, NULL, "may stand before settings"},
	{"verbose", 'V', "[=LIST]", "with a start: log every request to the daemon"},
	{0},
};

static const char *name_of(const struct option_spec *spec, int key)
{
	while (spec->key != key)
		spec++;
	return spec->name;
}

static struct error *apply_action(void *settings, int key, const char *value)
{
	struct opcontrol_options *options = settings;
	if (options->action)
		return error_create("--%s and --%s are both actions; give one in each call",
				    name_of(action_specs, (int)options->action),
				    name_of(action_specs, key));
	options->action = (enum action)key;
	options->saved_name = value;
	return NULL;
}

static struct error *set(struct opcontrol_options *options, int key, enum setting setting,
			 const char *value)
{
	const char *wanted = settings_set(&options->given, setting, value);
	return wanted ? error_create("--%s=%s: give %s", name_of(setting_specs, key), value, wanted)
		      : NULL;
}

/* Links are left for the daemon's start to follow, since they may change before then. */
static const char *absolute(struct opcontrol_options *options, const char *path)
{
	AUTO_FREE char *here = *path == '/' ? NULL : getcwd(NULL, 0);
	return here ? arena_take(&options->given.arena, mem_printf("%s/%s", here, path)) : path;
}

static struct error *set_separation(struct opcontrol_options *options, const char *list)
{
	enum {
		LIB = 1 << SETTING_SEPARATE_LIB,
		KERNEL = 1 << SETTING_SEPARATE_KERNEL,
		THREAD = 1 << SETTING_SEPARATE_THREAD,
		CPU = 1 << SETTING_SEPARATE_CPU,
	};
	static const struct {
		const char *name;
		int settings;
	} words[] = {{"none", 0},
		     {"lib", LIB},
		     {"library", LIB},
		     {"kernel", LIB | KERNEL},
		     {"thread", THREAD},
		     {"cpu", CPU},
		     {"all", LIB | KERNEL | THREAD | CPU}};
	int chosen = 0;
	char *rest = arena_strdup(&options->given.arena, list);
	for (const char *word; (word = strsep(&rest, ","));) {
		size_t i = 0;
		while (i < COUNT_OF(words) && strcmp(word, words[i].name) != 0)
			i++;
		if (i == COUNT_OF(words))
			return error_create(
				"--separate=%s: choose from none, lib, kernel, thread, cpu and all",
				list);
		chosen = words[i].settings ? chosen | words[i].settings : 0;
	}
	for (enum setting each = SETTING_SEPARATE_LIB; each <= SETTING_SEPARATE_CPU; each++)
		TRY(set(options, 'p', each, chosen & 1 << each ? "1" : "0"));
	return NULL;
}

static struct error *set_images(struct opcontrol_options *options, const char *list)
{
	struct arena *arena = &options->given.arena;
	const char *joined = "";
	char *rest = strcmp(list, "all") == 0 ? NULL : arena_strdup(arena, list);
	for (const char *path; (path = strsep(&rest, ","));) {
		if (!*path)
			return error_create("--image=%s: one of the paths is empty", list);
		joined = arena_take(arena, mem_printf("%s%s%s", joined, *joined ? "," : "",
						      absolute(options, path)));
	}
	return set(options, 'i', SETTING_IMAGE_FILTER, joined);
}

static struct error *set_directly(struct opcontrol_options *options, int key, const char *value)
{
	enum setting setting = (enum setting)(key - OPTION_SETTING);
	bool is_file = setting == SETTING_VMLINUX || setting == SETTING_XENIMAGE;
	if (setting == SETTING_SESSION_DIR || (is_file && strcmp(value, SETTING_NO_FILE) != 0))
		value = absolute(options, value);
	if (setting == SETTING_VMLINUX && *value == '/') {
		struct stat status;
		AUTO_CLOSE int fd = -1;
		TRY(file_open_regular(value, &status, &fd));
	}
	return set(options, key, setting, value);
}

static struct error *apply_setting(void *settings, int key, const char *value)
{
	struct opcontrol_options *options = settings;
	const char *name = name_of(setting_specs, key);
	if (key != OPTION_SETTING + SETTING_SESSION_DIR)
		options->last_setting = name;
	if (key == OPTION_NO_VMLINUX)
		return set(options, key, SETTING_VMLINUX, SETTING_NO_FILE);
	/* OProfile took -c=5 as well. */
	value += key < OPTION_LONG_ONLY && *value == '=';
	if (!*value)
		return error_create("--%s needs a value, and this one is empty", name);
	if (key == OPTION_ACTIVE_DOMAINS || key >= OPTION_SETTING + SETTING_BUF_SIZE)
		notes_add(&options->notes, "--%s is " NO_EFFECT, name);
	switch (key) {
	case 'e':
		options->gives_events = true;
		if (strcmp(value, "default") != 0)
			array_push(&options->given.events, value);
		return NULL;
	case 'p':
		return set_separation(options, value);
	case 'i':
		return set_images(options, value);
	case 'c':
		TRY(set(options, key, SETTING_CALLGRAPH, value));
		if (settings_walk_stacks(&options->given))
			notes_add(&options->notes, "stacks are recorded whole, whatever the depth");
		return NULL;
	case OPTION_ACTIVE_DOMAINS:
		return NULL;
	default:
		return set_directly(options, key, value);
	}
}

static struct error *apply_other(void *settings, int key, const char *value)
{
	struct opcontrol_options *options = settings;
	options->says_setup |= key == OPTION_SETUP;
	options->is_verbose |= key == 'V';
	options->awaits_verbose_list |= key == 'V' && !value;
	return NULL;
}

static struct error *check_combination(struct opcontrol_options *options)
{
	bool starts = options->action == ACTION_START || options->action == ACTION_START_DAEMON;
	bool has_settings = options->last_setting || options->given.values[SETTING_SESSION_DIR];
	if (options->is_verbose && !starts)
		return error_create("--verbose goes only with --start or --start-daemon");
	if (!has_settings && (options->says_setup || !options->action))
		return error_create("give a setting, such as --no-vmlinux (see opcontrol --help)");
	if (options->last_setting && options->action && !starts)
		return error_create("--%s is a setting: give it alone, or with --start or "
				    "--start-daemon",
				    options->last_setting);
	options->keeps_settings = has_settings && (starts || !options->action);
	return NULL;
}

struct error *opcontrol_options_parse(char **argv, struct opcontrol_options *ret)
{
	const struct option_group groups[] = {{action_specs, apply_action, ret},
					      {setting_specs, apply_setting, ret},
					      {other_specs, apply_other, ret}};
	char help[] = "--help";
	char *asks_for_help[] = {argv[0], help, NULL};
	char **words;
	TRY(command_parse(&opcontrol_command, groups, COUNT_OF(groups),
			  argv[1] ? argv : asks_for_help, &words));
	ret->is_answered = !words;
	if (!words)
		return NULL;
	words += ret->awaits_verbose_list && words[0];
	if (words[0])
		return error_create("%s: unknown option (see opcontrol --help)", words[0]);
	TRY(check_combination(ret));
	return plan_complete_events(&ret->given);
}

void opcontrol_options_deinit(struct opcontrol_options *options)
{
	settings_deinit(&options->given);
	notes_deinit(&options->notes);
}

void opcontrol_options_apply(const struct opcontrol_options *options, struct settings *settings)
{
	for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
		if (options->given.values[setting])
			settings->values[setting] = options->given.values[setting];
	if (options->gives_events)
		settings->events.count = 0;
	array_for_each(event, &options->given.events)
		array_push(&settings->events, *event);
}
