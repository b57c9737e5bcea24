#include "tools/query/symbolize/excerpts.h"

#include <sys/mman.h>

#include "format/archive/types.h"
#include "format/base/expansion.h"
#include "format/base/notes.h"
#include "format/base/text.h"
#include "format/elf/elf_file.h"

static struct attachment_list attached(struct symbolizer *symbolizer, const struct image *image)
{
	return attachments_find(&symbolizer->attachments, OPA_ROLE_EXCERPT, &image->stored.identity,
				NULL);
}

bool image_is_bundled(struct symbolizer *symbolizer, const struct image *image)
{
	return symbolizer->attachments.all.count && attached(symbolizer, image).count;
}

struct error *excerpt_load(struct attachments *attachments, const struct attachment *attachment,
			   struct buffer *bytes, struct excerpt *ret)
{
	TRY(attachments_load(attachments, attachment, bytes));
	if (excerpt_decode(ret, bytes->items, bytes->count, &attachments->expansion))
		return NULL;
	TRY(expansion_check(&attachments->expansion, attachment->archive));
	return error_create("%s is damaged: its excerpt of %s is malformed", attachment->archive,
			    attachment->stored.path);
}

/* What is read whole must not be gigabytes of holes. */
static bool holds_its_tables(const struct excerpt *excerpt, const struct elf_file *file)
{
	GElf_Shdr header;
	const char *name;
	for (Elf_Scn *section = NULL;
	     (section = elf_next_section(file->elf, section, &header, &name));) {
		bool is_code = header.sh_type == SHT_PROGBITS && !text_ends_with(name, "pclntab") &&
			       !text_starts_with(name, ".gnu_debug") &&
			       !text_starts_with(name, ".eh_frame");
		if (!is_code && !excerpt_holds(excerpt, header.sh_offset, header.sh_size))
			return false;
	}
	return true;
}

static struct error *open_excerpt(struct symbolizer *symbolizer,
				  const struct attachment *attachment, struct bundled *bundled)
{
	TRY(excerpt_load(&symbolizer->attachments, attachment, &bundled->bytes, &bundled->excerpt));
	AUTO_FREE char *name =
		mem_printf("the excerpt of %s in %s", attachment->stored.path, attachment->archive);
	AUTO_CLOSE int fd = memfd_create("excerpt", MFD_CLOEXEC);
	if (fd < 0 || !excerpt_write_elf(&bundled->excerpt, fd))
		return error_from_errno("cannot unpack %s", name);
	struct elf_file *file;
	TRY(elf_file_from_unnamed(name, fd, &file));
	bundled->binary = binary_create(file, name, &symbolizer->silent_search);
	bundled->binary->has_searched = true;
	/* It lacks the segments that tell a program, and less is inferred of a library. */
	bundled->binary->role = ELF_LIBRARY;
	return holds_its_tables(&bundled->excerpt, file)
		       ? NULL
		       : error_create("%s is damaged: it lacks part of its tables", name);
}

struct bundled *image_excerpts(struct symbolizer *symbolizer, const struct image *image)
{
	struct image_files *files = image_files_of(symbolizer, image);
	if (files->has_looked_for_excerpts)
		return files->excerpts;
	files->has_looked_for_excerpts = true;
	if (image_shares_build_id(symbolizer, image))
		return NULL;
	struct attachment_list found = attached(symbolizer, image);
	struct bundled **end = &files->excerpts;
	array_for_each(attachment, &found) {
		struct bundled *bundled = mem_zeroed(1, sizeof(*bundled));
		struct error *error = open_excerpt(symbolizer, *attachment, bundled);
		if (error) {
			notes_add_warning(symbolizer->notes, error,
					  "its lines and code are not used");
			excerpts_destroy(bundled);
			continue;
		}
		*end = bundled;
		end = &bundled->next;
	}
	return files->excerpts;
}

void excerpts_destroy(struct bundled *first)
{
	while (first) {
		AUTO_FREE struct bundled *bundled = first;
		first = bundled->next;
		binary_destroy(bundled->binary);
		excerpt_deinit(&bundled->excerpt);
		array_deinit(&bundled->bytes);
	}
}
