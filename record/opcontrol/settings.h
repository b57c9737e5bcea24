/* What opcontrol remembers between calls, under OProfile's keys. */
#ifndef OPKIT_OPCONTROL_SETTINGS_H
#define OPKIT_OPCONTROL_SETTINGS_H

#include <stdbool.h>

#include "format/base/array.h"
#include "format/base/error.h"

enum setting {
	SETTING_SESSION_DIR,
	SETTING_SEPARATE_LIB,
	SETTING_SEPARATE_KERNEL,
	SETTING_SEPARATE_THREAD,
	SETTING_SEPARATE_CPU,
	SETTING_VMLINUX,
	SETTING_IMAGE_FILTER,
	SETTING_CALLGRAPH,
	/* From here on they are for OProfile's kernel driver, and have no effect. */
	SETTING_BUF_SIZE,
	SETTING_BUF_WATERSHED,
	SETTING_CPU_BUF_SIZE,
	SETTING_NOTE_SIZE,
	SETTING_KERNEL_RANGE,
	SETTING_XENIMAGE,
	SETTING_COUNT
};

#define SETTING_NO_FILE "none"

/* It starts zeroed. */
struct settings {
	const char *values[SETTING_COUNT]; /* NULL or empty for the default */
	struct string_list events;         /* empty for the default */
	struct arena arena;
};

void settings_deinit(struct settings *settings);

const char *setting_key(enum setting setting);

/* Copies the value. If it will not do, returns what is wanted instead, such as "0 or 1". */
const char *settings_set(struct settings *settings, enum setting setting, const char *value);

/* NULL for the default. */
const char *settings_text(const struct settings *settings, enum setting setting);
/* 0 for the default. */
uint64_t settings_number(const struct settings *settings, enum setting setting);

const char *settings_session_directory(const struct settings *settings);
bool settings_walk_stacks(const struct settings *settings);
/* NULL if there is none. */
const char *settings_vmlinux(const struct settings *settings);

#endif
