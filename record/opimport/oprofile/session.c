#include "record/opimport/oprofile/session.h"

#include <dirent.h>
#include <errno.h>
#include <fts.h>

#include "format/archive/session.h"
#include "format/base/progress.h"
#include "format/base/text.h"

enum {
	/* Each is written by itself, and a few bytes of input can claim any number. */
	MAX_SAMPLES = 1000000000,
	MAX_FLAWS_TOLD = 10,
};

void oprofile_session_deinit(struct oprofile_session *session)
{
	array_for_each(part, &session->parts)
		array_deinit(&part->file.entries);
	array_deinit(&session->parts);
	notes_deinit(&session->flaws);
	interner_deinit(&session->strings);
	arena_deinit(&session->arena);
}

static void list_sessions(const char *directory, struct arena *arena, struct string_list *ret)
{
	struct dirent **entries = NULL;
	int count = scandir(directory, &entries, NULL, alphasort);
	for (int i = 0; i < count; i++) {
		AUTO_FREE char *path = mem_printf("%s/%s", directory, entries[i]->d_name);
		if (entries[i]->d_name[0] != '.' && session_is_of_oprofile(path))
			array_push(ret, arena_strdup(arena, path));
		free(entries[i]);
	}
	free(entries);
}

static struct error *choose_session(const char *path, struct arena *arena, struct notes *notes,
				    const char **ret)
{
	static const char *const places[] = {"/" SESSION_SAMPLES,
					     SESSION_SYSTEM_DIRECTORY "/" SESSION_SAMPLES, ""};
	*ret = path;
	if (session_is_of_oprofile(path))
		return NULL;
	AUTO(string_list_deinit) struct string_list found = {0};
	for (size_t i = 0; i < COUNT_OF(places) && !found.count; i++)
		list_sessions(arena_take(arena, mem_printf("%s%s", path, places[i])), arena,
			      &found);
	if (!found.count)
		return error_create("%s is a directory that holds no samples from OProfile", path);
	*ret = found.count == 1 ? found.items[0] : NULL;
	array_for_each(session, &found)
		if (strcmp(path_base_name(*session), SESSION_CURRENT) == 0)
			*ret = *session;
	if (!*ret)
		return error_create("%s holds %zu sessions, and none is " SESSION_CURRENT
				    "; name one, such as %s",
				    path, found.count, found.items[0]);
	array_for_each(session, &found)
		if (*session != *ret)
			notes_add(notes, "note: %s is another session; name it to import it",
				  *session);
	return NULL;
}

static struct error *locate(struct oprofile_session *session, const char *path)
{
	char *real = realpath(path, NULL);
	if (!real)
		return error_from_errno("cannot read %s", path);
	session->directory = arena_take(&session->arena, real);
	static const char inside[] = SESSION_SYSTEM_DIRECTORY "/" SESSION_SAMPLES "/";
	size_t length = (size_t)(path_base_name(session->directory) - session->directory);
	char *parent = arena_copy(&session->arena, session->directory, length);
	if (length > strlen(inside) && text_ends_with(parent, inside)) {
		parent[length - strlen(inside)] = 0;
		session->tree = parent;
	}
	return NULL;
}

static void add_flaw(struct oprofile_session *session, struct error *error, const char *outcome)
{
	if (session->flaws.added < MAX_FLAWS_TOLD)
		notes_add(&session->flaws, "%s; %s", error->message, outcome);
	else
		notes_add(&session->flaws, "still more files were damaged or left out");
	error_destroy(error);
}

static struct error *add_file(struct oprofile_session *session, const struct oprofile_abi *abi,
			      const char *path)
{
	struct oprofile_part part;
	if (!oprofile_path_parse(path + strlen(session->directory) + 1, &session->strings,
				 &part.path))
		return error_create("%s is not named as a sample file is", path);
	TRY(oprofile_file_read(path, abi, &part.file));
	if (part.file.is_cut)
		add_flaw(session, error_create("%s is cut short", path),
			 "what is left of it counts");
	array_for_each(entry, &part.file.entries)
		session->samples += part.path.callee.text ? 0 : entry->count;
	array_push(&session->parts, part);
	return NULL;
}

static int compare_names(const FTSENT **left, const FTSENT **right)
{
	return strcmp((*left)->fts_name, (*right)->fts_name);
}

static struct error *add_files(struct oprofile_session *session, const struct oprofile_abi *abi)
{
	char *const roots[] = {(char *)session->directory, NULL};
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, compare_names);
	if (!walk)
		return error_from_errno("cannot read %s", session->directory);
	for (FTSENT *entry; session->samples <= MAX_SAMPLES && (entry = fts_read(walk));) {
		struct error *error = NULL;
		errno = entry->fts_errno;
		if (entry->fts_level == 1 && entry->fts_name[0] != '{')
			fts_set(walk, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
			 entry->fts_info == FTS_NS)
			error = error_from_errno("cannot read %s", entry->fts_path);
		else if (!S_ISDIR(entry->fts_statp->st_mode) &&
			 !text_ends_with(entry->fts_name, ".jo"))
			error = add_file(session, abi, entry->fts_path);
		if (error)
			add_flaw(session, error, "it is left out");
		progress_show("reading", session->parts.count, 0);
	}
	fts_close(walk);
	progress_clear();
	return NULL;
}

struct error *oprofile_session_read(struct oprofile_session *session, const char *path,
				    struct notes *notes)
{
	const char *chosen;
	TRY(choose_session(path, &session->arena, notes, &chosen));
	TRY(locate(session, chosen));
	struct oprofile_abi abi = {0};
	AUTO_FREE char *above = mem_printf("%s/../..", session->directory);
	AUTO_FREE char *real_above = realpath(above, NULL);
	AUTO_FREE char *abi_path = mem_printf("%s/abi", real_above ? real_above : above);
	struct error *error = oprofile_abi_read(abi_path, &abi);
	if (error && error->system_errno != ENOENT)
		notes_add_warning(notes, error, "the layout of a 64-bit machine is tried");
	else
		error_destroy(error);
	TRY(add_files(session, &abi));
	if (session->samples > MAX_SAMPLES)
		return error_create("%s is damaged, or holds more than the limit of %d samples",
				    chosen, MAX_SAMPLES);
	for (const char *flaw; (flaw = notes_take(&session->flaws));)
		notes_add(notes, "warning: %s", flaw);
	return session->samples ? NULL
				: error_create("%s holds no samples that can be read", chosen);
}
