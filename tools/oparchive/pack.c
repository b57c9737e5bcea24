#include "tools/oparchive/pack.h"

#include "format/archive/attachments.h"
#include "format/archive/chunk.h"
#include "format/archive/output.h"
#include "format/archive/session.h"
#include "format/archive/types.h"
#include "format/archive/writer.h"
#include "format/base/identity.h"
#include "format/base/map.h"
#include "format/base/progress.h"
#include "format/base/text.h"
#include "tools/oparchive/elf_minimizer.h"
#include "tools/oparchive/packer.h"
#include "tools/oparchive/rewriter.h"
#include "tools/oparchive/whole_files.h"
#include "tools/query/load/profile_load.h"
#include "tools/query/model/profile.h"
#include "tools/query/output/output_tree.h"
#include "tools/query/source/sources.h"
#include "tools/query/spec/options.h"
#include "tools/query/spec/selection.h"
#include "tools/query/symbolize/symbolizer.h"

static void pack_excerpts_and_sources(struct packer *packer)
{
	array_for_each(image, &packer->profile->images) {
		if (!packer->touched[(*image)->number].count)
			continue;
		image_binary(packer->symbolizer, *image);
		packer->original = image_original(packer->symbolizer, *image);
		elf_minimizer_pack(packer, *image);
	}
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

static struct error *write_contents(struct packer *packer, const struct whole_files *files,
				    const struct output *output)
{
	struct stat input;
	array_for_each(archive, &packer->profile->archives)
		if (stat(*archive, &input) == 0)
			TRY(output_spare(output, &input));
	uint64_t duration_ns;
	TRY(rewrite_samples(packer, output, &duration_ns));
	TRY(opa_writer_flush(packer->writer));
	pack_excerpts_and_sources(packer);
	array_for_each(file, files)
		TRY(whole_file_attach(file, packer->writer));
	return opa_writer_finish(packer->writer, duration_ns, false);
}

static struct error *write_bundle(struct packer *packer, const struct whole_files *files,
				  const char *path)
{
	AUTO(output_deinit) struct output output;
	TRY(output_init(&output,
			&(struct output_request){.path = path, .is_all_or_nothing = true}));
	TRY(write_contents(packer, files, &output));
	TRY(output_commit(&output));
	if (output.notice)
		notes_add(packer->symbolizer->notes, "%s", output.notice);
	return NULL;
}

/* A recorder attaches nothing. */
static bool is_bundle(const char *path)
{
	AUTO(chunk_scanner_deinit) struct chunk_scanner scanner;
	struct error *error = chunk_scanner_init(&scanner, path);
	bool is_found = false;
	for (struct chunk chunk; !error && !is_found && chunk_scanner_next(&scanner, &chunk);)
		is_found = chunk.type == CHUNK_ATTACHMENT;
	error_destroy(error);
	return is_found;
}

static struct error *write_session(struct packer *packer, const char *session)
{
	const struct output_tree tree = {packer->options->output, "session", is_bundle};
	AUTO_FREE char *path = session_archive_path(SESSION_SYSTEM_DIRECTORY, session);
	AUTO(tree_file_deinit) struct tree_file file = {0};
	TRY(tree_file_create(&file, &tree, path));
	file.output.mode &= S_IRWXU;
	const struct output output = {.fd = fileno(file.output.stream),
				      .path = file.output.shown,
				      .displaced_path = file.output.shown};
	return tree_file_finish(&file, write_contents(packer, &(struct whole_files){0}, &output));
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
	return write_session(packer, session);
}

static struct error *pack_selection(const struct archive_options *options,
				    const struct selection *selection, const char *session)
{
	AUTO(loaded_profile_deinit) struct loaded_profile loaded = {0};
	TRY(profile_load(&loaded, options->query, selection,
			 NEED_SYMBOLS | NEED_STACKS | NEED_SOURCES | NEED_REPLAY | NEED_ARCS |
				 (options->no_code ? 0U : NEED_CODE)));
	if (options->with_binaries || options->is_tree)
		TRY(attachments_check_unpacking(&loaded.symbolizer.attachments));
	AUTO(packer_deinit) struct packer packer;
	packer_init(&packer, options, &loaded);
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
	query->keeps_stored_frames = true;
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
