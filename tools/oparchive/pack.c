#include "tools/oparchive/pack.h"

#include "format/archive/session.h"
#include "format/base/progress.h"
#include "format/base/text.h"
#include "tools/oparchive/cutter.h"
#include "tools/oparchive/rewriter.h"
#include "tools/oparchive/whole_files.h"
#include "tools/query/output_tree.h"
#include "tools/query/profile_load.h"

static void pack_excerpts_and_sources(struct packer *packer)
{
	array_for_each(image, &packer->profile->images)
		if (packer->touched[(*image)->number].count)
			cutter_pack_image(packer, *image);
	if (!packer->options->no_source)
		packer_attach_sources(packer);
}

static void list_files(struct packer *packer, const struct whole_files *files)
{
	array_for_each(path, &packer->profile->archives)
		packer_list(*path);
	/* Of these an excerpt is taken, if not the whole. */
	array_for_each(file, files)
		packer_list(file->file ? file->file->path : file->use.path);
	pack_excerpts_and_sources(packer);
}

static struct error *write_bundle(struct packer *packer, const struct whole_files *files,
				  const char *path)
{
	AUTO(output_deinit) struct output output;
	TRY(output_init(&output,
			&(struct output_request){.path = path, .is_all_or_nothing = true}));
	struct stat input;
	array_for_each(archive, &packer->profile->archives)
		if (stat(*archive, &input) == 0)
			TRY(output_spare(&output, &input));
	uint64_t duration_ns;
	TRY(rewrite_samples(packer, &output, &duration_ns));
	TRY(opa_writer_flush(packer->writer));
	pack_excerpts_and_sources(packer);
	array_for_each(file, files)
		TRY(whole_file_attach(file, packer->writer));
	TRY(opa_writer_finish(packer->writer, duration_ns, false));
	return output_commit(&output);
}

/* The session comes last, so that a tree which has one is whole. */
static struct error *write_tree(struct packer *packer, const struct whole_files *files,
				const char *session)
{
	const char *tree = packer->options->output;
	TRY(output_tree_prepare(tree));
	AUTO(interner_deinit) struct interner paths = {0};
	array_for_each(file, files) {
		size_t known = paths.keys.count;
		bool is_taken = intern(&paths, file->use.path, strlen(file->use.path)) < known;
		AUTO_FREE char *by_build = build_id_path(
			&file->use.identity, file->role == OPA_ROLE_IMAGE ? "" : ".debug");
		AUTO_FREE char *other = mem_printf(
			"/usr/lib/%s%s", file->role == OPA_ROLE_IMAGE ? "" : "debug/", by_build);
		TRY(whole_file_write(file, tree, is_taken ? other : file->use.path));
	}
	AUTO_FREE char *directory = mem_printf("%s" SESSION_SYSTEM_DIRECTORY, tree);
	AUTO_FREE char *samples = mem_printf("%s/" SESSION_SAMPLES, directory);
	AUTO_FREE char *path = session_archive_path(directory, session);
	TRY(output_tree_prepare(samples));
	return write_bundle(packer, &(struct whole_files){0}, path);
}

static struct error *pack_selection(const struct archive_options *options,
				    const struct selection *selection, const char *session)
{
	AUTO(profile_deinit) struct profile profile = {0};
	TRY(profile_load(&profile, options->query, selection,
			 NEED_SYMBOLS | NEED_STACKS | NEED_SOURCES | NEED_REPLAY | NEED_ARCS |
				 (options->no_code ? 0U : NEED_CODE)));
	if (options->with_binaries || options->is_tree)
		TRY(attachments_check_unpacking(&profile.attachments));
	AUTO(redactor_deinit) struct redactor redactor = {0};
	AUTO(packer_deinit) struct packer packer;
	packer_init(&packer, options, &profile, options->redacts ? &redactor : NULL);
	AUTO(whole_files_deinit) struct whole_files files = {0};
	if (options->with_binaries || options->is_tree || options->lists_files)
		whole_files_find(&files, &packer);
	struct error *error = NULL;
	if (options->lists_files)
		list_files(&packer, &files);
	else if (options->is_tree)
		error = write_tree(&packer, &files, session);
	else
		error = write_bundle(&packer, &files, options->output);
	progress_clear();
	return error;
}

struct error *pack(const struct archive_options *options)
{
	struct query *query = options->query;
	/* Nothing is added up here, so classes would only take memory. */
	query->merged = BY_CPU | BY_TID | BY_APPLICATION;
	const struct selection *selection = &query->specification.current;
	const struct string_list *sessions = &selection->texts[TAG_SESSION];
	if (!options->is_tree || !sessions->count)
		return pack_selection(options, selection, SESSION_CURRENT);
	size_t packed = 0;
	array_for_each(session, sessions) {
		if (patterns_match(&selection->texts[TAG_SESSION_EXCLUDE], *session))
			continue;
		struct selection one = *selection;
		one.texts[TAG_SESSION] = (struct string_list){session, 1, 1};
		TRY(pack_selection(options, &one, path_base_name(*session)));
		packed++;
	}
	return packed ? NULL : pack_selection(options, selection, SESSION_CURRENT);
}
