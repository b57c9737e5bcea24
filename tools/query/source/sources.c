#include "tools/query/source/sources.h"

#include <limits.h>

#include "format/archive/types.h"
#include "format/base/file.h"
#include "format/base/file_kind.h"
#include "format/base/identity.h"
#include "format/base/notes.h"
#include "format/base/text.h"
#include "format/elf/binary.h"
#include "format/elf/search.h"
#include "tools/query/source/source_match.h"
#include "tools/query/source/source_rule.h"
#include "tools/query/spec/options.h"
#include "tools/query/spec/redactor.h"
#include "tools/query/symbolize/excerpts.h"

enum {
	MAX_SOURCE_SIZE = 256 << 20,
	MAX_SOURCE_LINES = 1 << 21,
};

static void source_deinit(struct source *source)
{
	array_deinit(&source->contents);
	array_deinit(&source->lines);
}

void sources_deinit(struct sources *sources)
{
	array_for_each(source, &sources->all)
		source_deinit(*source);
	array_deinit(&sources->all);
	interner_deinit(&sources->paths);
	map_deinit(&sources->by_recorded_path);
	array_for_each(facts, &sources->all_jit_facts) {
		array_deinit(&(*facts)->declarations);
		array_deinit(&(*facts)->code_lines);
	}
	array_deinit(&sources->all_jit_facts);
	map_deinit(&sources->jit_facts);
	interner_deinit(&sources->directories);
	array_deinit(&sources->is_borne_out);
	java_sources_deinit(&sources->java);
}

static void add_if_file(struct arena *arena, const char *directory, const char *path,
			struct string_list *ret)
{
	AUTO_FREE char *joined = mem_printf("%s%s%s", directory, *directory ? "/" : "", path);
	struct stat status;
	char *real = stat(joined, &status) == 0 && S_ISREG(status.st_mode) ? realpath(joined, NULL)
									   : NULL;
	if (real)
		array_push(ret, arena_take(arena, real));
}

static const char *without_base(const struct string_list *bases, const char *path)
{
	array_for_each(base, bases) {
		size_t length = strlen(*base);
		while (length && (*base)[length - 1] == '/')
			length--;
		if (strncmp(path, *base, length) == 0 && path[length] == '/')
			return path + length;
	}
	return path;
}

/* Appends real paths, the best place first. */
static void find_locally(struct symbolizer *symbolizer, const char *recorded_path,
			 struct string_list *ret)
{
	const struct query *query = symbolizer->query;
	array_for_each(directory, &query->source_directories)
		add_if_file(&symbolizer->arena, *directory,
			    without_base(&query->source_bases, recorded_path), ret);
	if (symbolizer->search.root)
		add_if_file(&symbolizer->arena, symbolizer->search.root, recorded_path, ret);
	add_if_file(&symbolizer->arena, "", recorded_path, ret);
}

/* Takes "DIRECTORY/../" out: a copy of the sources seldom has the build directory. */
static char *without_detours(const char *path)
{
	char *result = mem_strdup(path);
	if (strlen(path) > PATH_MAX)
		return result;
	for (char *from = result, *dots; (dots = strstr(from, "/../"));) {
		char *start = dots;
		while (start > result && start[-1] != '/')
			start--;
		if (strspn(start, ".") == (size_t)(dots - start)) {
			from = dots + 1;
		} else {
			memmove(start, dots + 4, strlen(dots + 4) + 1);
			from = start > result ? start - 1 : result;
		}
	}
	return result;
}

/* A copy of the binary may be younger than the build. The archive has the time, but only in
 * seconds. */
static struct timespec build_time(struct symbolizer *symbolizer, const struct image *image)
{
	const struct image_files *files = image_files_of(symbolizer, image);
	struct timespec here =
		files->binary ? files->binary->file->status.st_mtim : (struct timespec){0};
	if (!image->stored.mtime_unix_s || (uint64_t)here.tv_sec == image->stored.mtime_unix_s)
		return here;
	return (struct timespec){(time_t)image->stored.mtime_unix_s, 999999999};
}

static bool is_later(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

/* As gcc and clang count lines: LF, CR LF and a lone CR each end one. */
static struct error *split_lines(struct source *source)
{
	const char *next = (const char *)source->contents.items;
	const char *end = next + source->contents.count;
	if (text_starts_with(next, "\xef\xbb\xbf"))
		next += 3;
	while (next < end) {
		if (source->lines.count == MAX_SOURCE_LINES) {
			array_deinit(&source->lines);
			return error_create("%s passes a limit: it has over %d lines", source->path,
					    MAX_SOURCE_LINES);
		}
		const char *start = next;
		while (next < end && *next != '\n' && *next != '\r')
			next++;
		array_push(&source->lines, (struct text_line){start, (size_t)(next - start)});
		next += next < end && next[0] == '\r' && next[1] == '\n' ? 2 : 1;
	}
	return NULL;
}

static void set_problem(struct symbolizer *symbolizer, struct source *source,
			enum source_state state, char *problem)
{
	source_deinit(source);
	source->state = state;
	source->problem = arena_take(&symbolizer->arena, problem);
}

static bool load(struct symbolizer *symbolizer, struct source *source)
{
	struct error *error =
		source->attachment ? attachments_load(&symbolizer->attachments, source->attachment,
						      &source->contents)
		: source->member
			? java_source_unpack(source->member, MAX_SOURCE_SIZE, &source->contents)
			: file_read_whole(source->path, MAX_SOURCE_SIZE, &source->contents);
	if (!error)
		error = split_lines(source);
	source->state = SOURCE_USABLE;
	if (error)
		set_problem(symbolizer, source, SOURCE_UNREADABLE,
			    mem_printf("note: %s", error->message));
	error_destroy(error);
	return source->state == SOURCE_USABLE;
}

static void set_differing(struct symbolizer *symbolizer, struct source *source,
			  const struct image *image)
{
	set_problem(symbolizer, source, SOURCE_DIFFERS,
		    mem_printf("warning: %s differs from the file that %s was built from, so its "
			       "text is left out; --search-dirs can say where that version is",
			       source->path, image->stored.path));
}

static const char *recorded_spelling(struct symbolizer *symbolizer, const char *path)
{
	return redactor_original(symbolizer->query->redactor, path);
}

/* The first lines of JIT functions are those of their bodies, so declarations have no lines. */
static void gather_jit_facts(struct sources *sources)
{
	struct symbolizer *symbolizer = sources->symbolizer;
	array_for_each(location, &symbolizer->profile->locations) {
		for (size_t i = 0; (*location)->compilation && i < (*location)->frame_count; i++) {
			const struct frame *frame = &(*location)->frames[i];
			const char *path = recorded_spelling(
				symbolizer,
				frame->at.file ? frame->at.file : frame->symbol->declared.file);
			struct source_facts *facts =
				map_get(&sources->jit_facts, (uintptr_t)path).pointer;
			if (!facts) {
				facts = arena_zeroed(&symbolizer->arena, sizeof(*facts));
				map_put_pointer(&sources->jit_facts, (uintptr_t)path, facts);
				array_push(&sources->all_jit_facts, facts);
			}
			array_push(&facts->declarations,
				   (struct declaration){.name = frame->symbol->raw_name});
			if (frame->at.line > 1)
				array_push(&facts->code_lines,
					   (struct code_line){frame->at.line, 0});
		}
	}
}

static const struct source_facts *facts_of(struct sources *sources, const struct image *image,
					   const char *recorded_path)
{
	struct symbolizer *symbolizer = sources->symbolizer;
	if (image->stored.kind == OPA_IMAGE_JIT) {
		if (!sources->all_jit_facts.count)
			gather_jit_facts(sources);
		return map_get(&sources->jit_facts, (uintptr_t)recorded_path).pointer;
	}
	struct source_map *map = image_source_map(symbolizer, image);
	/* A bundle's lines were used, so none of the local binary's units have been read. */
	if (map && image_is_bundled(symbolizer, image) && !source_map_facts_at(map, 0)) {
		struct source_frame_list frames = {0};
		uint64_t elf_addr;
		array_for_each(location, &symbolizer->profile->locations)
			if ((*location)->image == image &&
			    image_binary_address(symbolizer, image, (*location)->offset, &elf_addr))
				source_map_find(map, elf_addr, &frames);
		array_deinit(&frames);
	}
	return map ? source_map_facts(map, recorded_path) : NULL;
}

static bool is_in_same_directory(const char *path, const char *other)
{
	size_t length = (size_t)(path_base_name(path) - path);
	return length == (size_t)(path_base_name(other) - other) &&
	       strncmp(path, other, length) == 0;
}

/* A file of macros or tables declares no function, but lies beside one that does. */
static bool has_proven_neighbour(struct sources *sources, const struct image *image,
				 const char *path)
{
	AUTO_FREE char *key =
		mem_printf("%u%.*s", image->number, (int)(path_base_name(path) - path), path);
	uint32_t number = intern(&sources->directories, key, strlen(key));
	if (number < sources->is_borne_out.count)
		return sources->is_borne_out.items[number];
	bool is_proven = false;
	struct source_map *map = image_files_of(sources->symbolizer, image)->sources;
	const struct source_facts *facts;
	for (size_t i = 0; !is_proven && map && (facts = source_map_facts_at(map, i)); i++) {
		AUTO_FREE char *real =
			facts->declarations.count ? realpath(facts->path, NULL) : NULL;
		AUTO(source_deinit) struct source other = {.path = real};
		is_proven = real && is_in_same_directory(real, path) && path_is_source_like(real) &&
			    load(sources->symbolizer, &other) &&
			    source_match_text(&other, facts).found;
	}
	array_push(&sources->is_borne_out, is_proven);
	return is_proven;
}

static void withhold(struct symbolizer *symbolizer, struct source *source,
		     const struct image *image, const char *reason)
{
	set_problem(symbolizer, source, SOURCE_WITHHELD,
		    mem_printf("warning: %s is withheld: %s names it, but %s; --allow-source=%s "
			       "admits it",
			       source->path, image->stored.path, reason, source->path));
}

static bool is_admitted(struct sources *sources, const struct image *image,
			const struct source *source, enum source_ruling ruling,
			const struct source_match *match)
{
	if (ruling == SOURCE_NEEDS_TEXT && !match->is_identical)
		return match->found || match->moved ||
		       (!match->is_unrelated && has_proven_neighbour(sources, image, source->path));
	if (ruling == SOURCE_IN_PROJECT && !match->is_identical)
		return !match->is_unrelated || !path_is_script(source->path);
	return ruling != SOURCE_NEEDS_CHECKSUM || match->is_identical;
}

static struct source examine(struct sources *sources, const struct image *image,
			     const char *recorded_path, const char *real_path)
{
	static const char unproven[] = "nothing shows that it is your source";
	struct symbolizer *symbolizer = sources->symbolizer;
	struct source source = {.path = real_path};
	const struct source_facts *facts = facts_of(sources, image, recorded_path);
	enum source_ruling ruling = source_rule_apply(symbolizer, image, recorded_path, real_path);
	if (ruling == SOURCE_NOT_OWNERS)
		withhold(symbolizer, &source, image,
			 "the user that this belongs to cannot read it");
	else if (ruling == SOURCE_NEEDS_CHECKSUM && !(facts && facts->md5))
		withhold(symbolizer, &source, image, unproven);
	struct stat status;
	if (source.problem || stat(real_path, &status) != 0 || !load(symbolizer, &source))
		return source;

	struct source_match match = source_match_text(&source, facts);
	bool is_untouched = !is_later(status.st_ctim, build_time(symbolizer, image)) &&
			    file_is_at(&status, recorded_path);
	if (!is_admitted(sources, image, &source, ruling, &match))
		withhold(symbolizer, &source, image, unproven);
	else if ((ruling != SOURCE_NAMED_BY_USER || match.has_checksum) &&
		 source_match_differs(&match, is_untouched))
		set_differing(symbolizer, &source, image);
	else if (!match.is_identical && is_later(status.st_mtim, build_time(symbolizer, image)))
		source.older_image = image;
	else if (!match.is_identical && ruling != SOURCE_ADMITTED &&
		 image_files_of(symbolizer, image)->binary)
		source.was_rewritten = !is_untouched && file_is_at(&status, recorded_path);
	return source;
}

static struct source from_bundle(struct symbolizer *symbolizer, const struct image *image,
				 const struct attachment *attachment)
{
	struct source source = {.path = attachment->stored.path,
				.state = SOURCE_USABLE,
				.attachment = attachment,
				.was_rewritten =
					attachment->stored.is_stale == OPA_SOURCE_REWRITTEN};
	if (attachment->stored.is_stale && !source.was_rewritten)
		source.older_image = image;
	if (attachment->stored.is_stale == OPA_SOURCE_DIFFERS)
		set_differing(symbolizer, &source, image);
	return source;
}

/* Only a JDK whose very build ran is asked for its sources. Those that are added last come first.
 */
static void list_java_sources(struct sources *sources)
{
	static const char *const places[] = {"../src.zip", "../../../../src.zip"};
	struct symbolizer *symbolizer = sources->symbolizer;
	array_for_each(image, &symbolizer->profile->images) {
		const struct binary *libjvm =
			strcmp(path_base_name((*image)->stored.path), "libjvm.so") == 0
				? image_local_binary(symbolizer, *image)
				: NULL;
		for (size_t i = 0; libjvm && i < COUNT_OF(places); i++) {
			const char *path = libjvm->file->path;
			AUTO_FREE char *zip = mem_printf(
				"%.*s%s", (int)(path_base_name(path) - path), path, places[i]);
			java_sources_add(&sources->java, zip, symbolizer->notes);
		}
	}
	const struct string_list *directories = &symbolizer->query->source_directories;
	for (size_t i = directories->count; i-- > 0;)
		java_sources_add(&sources->java, directories->items[i], symbolizer->notes);
	sources->java.is_listed = true;
}

static struct source examine_member(struct sources *sources, const struct image *image,
				    const char *recorded_path, const struct java_source *member)
{
	struct source source = {.path = member->path, .member = member};
	if (!load(sources->symbolizer, &source))
		return source;
	const struct source_match match =
		source_match_text(&source, facts_of(sources, image, recorded_path));
	if (source_match_differs(&match, false))
		set_differing(sources->symbolizer, &source, image);
	return source;
}

static void locate_for_jvm(struct sources *sources, const struct image *image,
			   const char *recorded_path, struct source *best)
{
	if (!sources->java.is_listed)
		list_java_sources(sources);
	for (const struct java_source *found = NULL;
	     best->state != SOURCE_USABLE &&
	     (found = java_sources_find(&sources->java, recorded_path, found));) {
		struct source source =
			found->archive ? examine_member(sources, image, recorded_path, found)
				       : examine(sources, image, recorded_path, found->path);
		if (source.state > best->state)
			*best = source;
	}
}

static struct source locate(struct sources *sources, const struct image *image,
			    const char *recorded_path)
{
	struct symbolizer *symbolizer = sources->symbolizer;
	const struct identity *identity = &image->stored.identity;
	struct attachment_list attached = attachments_find(
		&symbolizer->attachments, OPA_ROLE_SOURCE, identity, recorded_path);
	if (attached.count && attached.items[0]->stored.is_stale != OPA_SOURCE_DIFFERS)
		return from_bundle(symbolizer, image, attached.items[0]);
	const char *direct_path = arena_take(&symbolizer->arena, without_detours(recorded_path));
	AUTO(string_list_deinit) struct string_list found = {0};
	find_locally(symbolizer, recorded_path, &found);
	if (strcmp(direct_path, recorded_path) != 0)
		find_locally(symbolizer, direct_path, &found);
	struct source best = {.path = direct_path};
	if (attached.count)
		best = from_bundle(symbolizer, image, attached.items[0]);
	for (size_t i = 0; i < found.count && best.state != SOURCE_USABLE; i++) {
		/* The file that the bundle was made from may still be at its path. */
		if (attached.count && strcmp(found.items[i], best.path) == 0 &&
		    !facts_of(sources, image, recorded_path))
			continue;
		struct source source = examine(sources, image, recorded_path, found.items[i]);
		if (source.state > best.state)
			best = source;
	}
	if (best.state != SOURCE_USABLE && image->stored.kind == OPA_IMAGE_JIT &&
	    *recorded_path != '/' && java_sources_may_have(recorded_path))
		locate_for_jvm(sources, image, recorded_path, &best);
	const struct elf_search *search = &symbolizer->search;
	char *download =
		best.state != SOURCE_USABLE && search->download &&
				identity->kind == IDENTITY_BUILD_ID
			? search->download(search, identity, DOWNLOAD_SOURCE, recorded_path)
			: NULL;
	if (download) {
		best = (struct source){.path = arena_take(&symbolizer->arena, download)};
		load(symbolizer, &best);
	}
	return best;
}

struct source *sources_get(struct sources *sources, const struct image *image,
			   const char *recorded_path)
{
	recorded_path = recorded_spelling(sources->symbolizer, recorded_path);
	/* JIT images share their paths, but not their owners. */
	uint64_t spelling = (uintptr_t)recorded_path ^ map_hash(image->number);
	struct source *source = map_get(&sources->by_recorded_path, spelling).pointer;
	if (source)
		return source;
	struct source located = locate(sources, image, recorded_path);
	/* Two bundles may have two versions of a file, and it may be right for only one build. */
	AUTO(buffer_deinit) struct buffer key = {0};
	buffer_put_string(&key, located.path);
	buffer_put_varint(&key, located.attachment ? located.attachment->stored.checksum : 0);
	buffer_put_u8(&key, (uint8_t)located.state);
	located.number = intern(&sources->paths, key.items, key.count);
	if (located.number == sources->all.count)
		array_push(&sources->all,
			   arena_copy(&sources->symbolizer->arena, &located, sizeof(located)));
	else
		source_deinit(&located);
	source = sources->all.items[located.number];
	if (!source->older_image)
		source->older_image = located.older_image;
	map_put_pointer(&sources->by_recorded_path, spelling, source);
	return source;
}

bool source_read(struct sources *sources, struct source *source)
{
	struct notes *notes = sources->symbolizer->notes;
	if (source->has_been_read)
		return source->state == SOURCE_USABLE;
	source->has_been_read = true;
	if (source->attachment && source->state == SOURCE_USABLE)
		load(sources->symbolizer, source);
	if (source->state == SOURCE_MISSING)
		notes_add(notes,
			  "note: --search-dirs and --base-dirs say where sources have moved to");
	else if (source->problem)
		notes_add(notes, "%s", source->problem);
	else if (source->older_image)
		notes_add(
			notes,
			"warning: %s is newer than %s, so the counts may stand at the wrong lines",
			source->path, source->older_image->stored.path);
	else if (source->was_rewritten)
		notes_add(notes,
			  "note: %s was put in place after the build, which has no checksum to "
			  "confirm it",
			  source->path);
	return source->state == SOURCE_USABLE;
}

const char *source_original(const struct source *source)
{
	return source->attachment ? attachment_original(source->attachment)
	       : source->member   ? source->member->archive
				  : source->path;
}

const char *image_original(struct symbolizer *symbolizer, const struct image *image)
{
	const struct image_files *files = image_files_of(symbolizer, image);
	struct attachment_list excerpts = attachments_find(
		&symbolizer->attachments, OPA_ROLE_EXCERPT, &image->stored.identity, NULL);
	if (excerpts.count)
		return attachment_original(excerpts.items[0]);
	return files->binary && files->binary->file->fd >= 0 ? files->binary->file->path : "/";
}
