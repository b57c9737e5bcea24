#include "format/base/command_line.h"
#include "format/base/notes.h"
#include "tools/oparchive/extract.h"
#include "tools/oparchive/inspect.h"
#include "tools/oparchive/options.h"
#include "tools/oparchive/pack.h"
#include "tools/query/spec/archives.h"
#include "tools/query/spec/options.h"

static int take_each_file(const struct archive_options *options)
{
	const struct command *command = options->query->command;
	int status = 0;
	AUTO(found_archives_deinit) struct found_archives found = {0};
	for (char **word = options->words; *word; word++) {
		size_t known = found.paths.count;
		struct error *error = archives_add(&found, *word);
		found.paths.count = error ? known : found.paths.count;
		status |= command_finish(command, error);
	}
	array_for_each(path, &found.paths) {
		AUTO(notes_deinit) struct notes notes = {0};
		struct error *error;
		if (options->action == ACTION_EXTRACT)
			error = extract(*path, options->output, &notes);
		else if (options->action == ACTION_INFO)
			error = inspect_describe(*path, stdout, &notes);
		else
			error = inspect_verify(*path, stdout, &notes);
		fflush(stdout);
		command_say_notes(command, &notes);
		status |= command_finish(command, error);
	}
	return status;
}

int main(int argc, char **argv)
{
	(void)argc;
	struct query query = {0};
	struct archive_options options = {0};
	struct error *error = archive_options_parse(&options, &query, argv);
	int status = 0;
	if (!error && !query.is_answered && options.action == ACTION_PACK)
		error = pack(&options);
	else if (!error && !query.is_answered)
		status = take_each_file(&options);
	return query_finish(&query, error) | status;
}
