#include "record/runtime/foreign/foreign_runtime.h"

#include <ctype.h>

#include "format/archive/types.h"
#include "format/base/notes.h"
#include "format/base/text.h"
#include "record/images/image.h"
#include "record/stream/perf_record.h"
#include "record/unwind/unwind.h"

enum {
	/* A helper script that only starts up is not worth a note. */
	LEAST_SAMPLES = 20
};

static const struct language {
	const char *files[3]; /* each with "lib" before it, or a version after */
	const char *name, *advice;
} languages[] = {
	{{"ruby"}, "Ruby", "from 3.3, ruby --yjit-perf writes a perf map for its compiled code"},
	{{"php", "php-fpm", "php-cgi"},
	 "PHP",
	 "with its JIT on, opcache.jit_debug=16 writes a perf map for the compiled code"},
	{{"luajit"},
	 "LuaJIT",
	 "a build with -DLUAJIT_USE_PERFTOOLS writes a perf map for its traces"},
	{{"coreclr"}, ".NET", "DOTNET_PerfMapEnabled=1 makes it write a perf map and a jitdump"},
	{{"beam"}, "Erlang", "erl +JPperf true makes it write a perf map and a jitdump"},
	{{"pypy"}, "PyPy", "it has no option for a perf map"},
	{{"lua"}, "Lua", "it has no option for a perf map"},
};

struct foreign_runtime {
	struct runtime base;
	const struct language *language;
	uint64_t samples;
};

static const struct language *language_of(const struct image *image)
{
	const char *name = path_base_name(image->stored.path);
	name += text_starts_with(name, "lib") ? strlen("lib") : 0;
	for (const struct language *known = languages;
	     image->binary && known < languages + COUNT_OF(languages); known++)
		for (size_t i = 0; i < COUNT_OF(known->files) && known->files[i]; i++) {
			const char *rest = text_starts_with(name, known->files[i])
						   ? name + strlen(known->files[i])
						   : "x";
			rest += *rest == '-' || *rest == '.';
			if (!*rest || isdigit((unsigned char)*rest) ||
			    text_starts_with(rest, "so") || strcmp(rest, "smp") == 0)
				return known;
		}
	return NULL;
}

static bool detect(const struct perf_mapping *mapping, const struct image *image)
{
	(void)mapping;
	return language_of(image);
}

static void note_mapping(struct runtime *runtime, const struct perf_record *record,
			 const struct image *image, bool is_new)
{
	(void)record, (void)is_new;
	struct foreign_runtime *state = (struct foreign_runtime *)runtime;
	state->language = state->language ? state->language : language_of(image);
}

static enum opa_unwind_status count_sample(struct runtime *runtime,
					   const struct perf_record *record,
					   const struct addr_list *sps, struct frame_list *frames,
					   enum opa_unwind_status unwind_status)
{
	(void)record, (void)sps, (void)frames;
	((struct foreign_runtime *)runtime)->samples++;
	return unwind_status;
}

static void flush(struct runtime *runtime)
{
	const struct foreign_runtime *state = (struct foreign_runtime *)runtime;
	if (state->samples >= LEAST_SAMPLES && !runtime->process->has_code_list)
		notes_add(&runtime->process->sink->warnings,
			  "%s has only native frames, as opkit cannot read its own; %s",
			  state->language->name, state->language->advice);
}

const struct runtime_type foreign_runtime_type = {
	.detect = detect,
	.size = sizeof(struct foreign_runtime),
	.note_mapping = note_mapping,
	.flush = flush,
	.merge = count_sample,
};
