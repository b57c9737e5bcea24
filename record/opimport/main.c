#include <inttypes.h>
#include <string.h>

#include "format/archive/output.h"
#include "format/base/command_line.h"
#include "format/base/file.h"
#include "format/base/notes.h"
#include "record/opimport/oprofile/import.h"
#include "record/opimport/perf/import.h"
#include "record/opimport/shared/import.h"

enum {
	OPTION_KALLSYMS = OPTION_LONG_ONLY,
	OPTION_TRUST_BINARIES,
};

static const struct command opimport_command = {
	.name = "opimport",
	.usage = "-o OUT.opa [OPTIONS] PERF_DATA | OPROFILE_DIRECTORY",
	.summary = "Turns a recording made by perf or by OProfile into an archive.",
	.examples = "  opimport -o run.opa perf.data\n"
		    "  perf record -g -o - ./program | opimport -o run.opa -\n"
		    "  opimport -o old.opa oprofile_data\n",
};

static const struct option_spec specs[] = {
	{"output", 'o', "FILE", "the archive to write; an existing archive becomes FILE.old"},
	{"image-path", 'p', "DIRS", "also look for binaries in these directories"},
	{"root", 'R', "DIR", "look for binaries under DIR, as if it were /"},
	{"trust-binaries", OPTION_TRUST_BINARIES, NULL,
	 "take binaries that have no recorded build-id to be the ones that ran"},
	{"kallsyms", OPTION_KALLSYMS, "FILE",
	 "a copy of /proc/kallsyms from the boot that was recorded"},
	{0},
};

struct job {
	const char *output_path;
	struct import import;
	struct arena arena;
};

static void job_deinit(struct job *job)
{
	output_deinit(&job->import.output);
	array_deinit(&job->import.search.directories);
	notes_deinit(&job->import.notes);
	arena_deinit(&job->arena);
}

static struct error *apply(void *settings, int key, const char *value)
{
	struct job *job = settings;
	if (key == 'o')
		job->output_path = value;
	else if (key == 'R')
		job->import.search.root = value;
	else if (key == OPTION_TRUST_BINARIES)
		job->import.trusts_binaries = true;
	else if (key == OPTION_KALLSYMS)
		job->import.kallsyms_path = value;
	else
		for (char *rest = arena_strdup(&job->arena, value); rest;)
			array_push(&job->import.search.directories, strsep(&rest, ","));
	return NULL;
}

static struct error *convert(struct import *import, const struct stat *input)
{
	if (S_ISDIR(input->st_mode) && !perf_is_directory(import->input_path))
		return oprofile_import(import);
	return perf_import(import);
}

static struct error *check_directory(const char *option, const char *path)
{
	return !path || file_is_directory(path)
		       ? NULL
		       : error_create("%s: %s is not a directory", option, path);
}

static struct error *run(struct job *job, char **words)
{
	struct import *import = &job->import;
	if (!words[0] || words[1])
		return error_create("give one recording to import (see opimport --help)");
	if (!job->output_path)
		return error_create("name the archive to write with -o FILE");
	TRY(check_directory("--root", import->search.root));
	array_for_each(directory, &import->search.directories)
		TRY(check_directory("--image-path", *directory));
	import->input_path = words[0];
	struct stat input;
	if (strcmp(words[0], "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(words[0], &input))
		return error_from_errno("cannot read %s", words[0]);
	const struct output_request request = {.path = job->output_path, .is_all_or_nothing = true};
	TRY(output_init(&import->output, &request));
	TRY(output_spare(&import->output, &input));
	TRY(convert(import, &input));
	TRY(output_commit(&import->output));
	if (import->output.notice)
		notes_add(&import->notes, "%s", import->output.notice);
	notes_add(&import->notes, "%" PRIu64 " sample%s in %s", import->samples,
		  import->samples == 1 ? "" : "s", import->output.path);
	return NULL;
}

int main(int argc, char **argv)
{
	(void)argc;
	AUTO(job_deinit) struct job job = {.import.output = {.fd = -1, .size_before = -1}};
	const struct option_group group = {specs, apply, &job};
	char **words;
	struct error *error = command_parse(&opimport_command, &group, 1, argv, &words);
	if (!error && words)
		error = run(&job, words);
	command_say_notes(&opimport_command, &job.import.notes);
	return command_finish(&opimport_command, error);
}
