#include "format/elf/demangle.h"

#include <setjmp.h>
#include <stdbool.h>
#include <sys/param.h>

/* libiberty.h would declare basename() in a way that clashes with glibc's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "format/base/buffer.h"
#include "format/base/memory.h"
#include "format/base/text.h"
#include "format/elf/demangle_d.h"

/*
 * libiberty's own limit turns away C++ names over 1 KB, which templates pass easily. It takes
 * about 300 bytes of stack for each byte of a name, and back references can expand exponentially.
 */
enum {
	MAX_MANGLED = 16 * 1024,
	MAX_DEMANGLED = 1024 * 1024,
	MAX_EXPANSION = 128,
};

struct output {
	struct buffer text;
	size_t most;
	jmp_buf too_long;
};

static void append(const char *text, size_t size, void *context)
{
	struct output *output = context;
	if (output->text.count + size > output->most)
		longjmp(output->too_long, 1);
	buffer_put_bytes(&output->text, text, size);
}

/* libiberty drops it. ThinLTO's marks no clone, and changes with every build. */
static void append_rust_suffix(const char *name, struct output *output)
{
	const char *suffix = name[1] == 'R' ? strchr(name, '.') : NULL;
	if (!suffix || text_starts_with(suffix, ".llvm."))
		return;
	AUTO_FREE char *text = mem_printf(" [clone %s]", suffix);
	buffer_put_text(&output->text, text);
}

static bool demangle_into(const char *name, struct output *output)
{
	const int style = DMGL_PARAMS | DMGL_ANSI;
	if (setjmp(output->too_long))
		return false;
	/* Rust's older names are valid C++ names too, so Rust goes first. */
	if (rust_demangle_callback(name, style, append, output)) {
		append_rust_suffix(name, output);
		return true;
	}
	output->text.count = 0;
	return cplus_demangle_v3_callback(name, style | DMGL_NO_RECURSE_LIMIT, append, output);
}

char *demangle_ada(const char *name)
{
	/* It puts what it cannot read in angle brackets. */
	char *text = strlen(name) > MAX_MANGLED ? NULL : ada_demangle(name, DMGL_PARAMS);
	if (text && text[0] != '<')
		return text;
	free(text);
	return demangle(name);
}

char *demangle(const char *name)
{
	size_t length = strcspn(name, "@");
	if (name[0] != '_' || length > MAX_MANGLED)
		return mem_strdup(name);
	AUTO_FREE char *bare = mem_check(strndup(name, length));
	AUTO_FREE char *in_d = demangle_d(bare);
	if (in_d)
		return mem_printf("%s%s", in_d, name + length);
	struct output output = {.most = MIN(length * MAX_EXPANSION, MAX_DEMANGLED)};
	bool demangled = demangle_into(bare, &output);
	if (!demangled)
		output.text.count = 0;
	buffer_put_string(&output.text, demangled ? name + length : name);
	return (char *)output.text.items;
}
