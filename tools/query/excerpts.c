#include "tools/query/excerpts.h"

#include <sys/mman.h>

static struct attachment_list attached(const struct profile *profile, const struct image *image)
{
	return attachments_find(&profile->attachments, OPA_ROLE_EXCERPT, &image->stored.identity,
				NULL);
}

bool image_is_bundled(const struct profile *profile, const struct image *image)
{
	return profile->attachments.all.count && attached(profile, image).count;
}

struct error *excerpt_load(struct attachments *attachments, const struct attachment *attachment,
			   struct buffer *bytes, struct excerpt *ret)
{
	TRY(attachments_load(attachments, attachment, bytes));
	return excerpt_decode(ret, bytes->items, bytes->count)
		       ? NULL
		       : error_create("%s is damaged: its excerpt of %s is malformed",
				      attachment->archive, attachment->stored.path);
}

static struct error *open_excerpt(struct profile *profile, const struct attachment *attachment,
				  struct bundled *bundled)
{
	TRY(excerpt_load(&profile->attachments, attachment, &bundled->bytes, &bundled->excerpt));
	AUTO_FREE char *name =
		mem_printf("the excerpt of %s in %s", attachment->stored.path, attachment->archive);
	AUTO_CLOSE int fd = memfd_create("excerpt", MFD_CLOEXEC);
	if (fd < 0 || !excerpt_write_elf(&bundled->excerpt, fd))
		return error_from_errno("cannot unpack %s", name);
	struct elf_file *file;
	TRY(elf_file_from_unnamed(name, fd, &file));
	bundled->binary = binary_create(file, name, &profile->silent_search);
	bundled->binary->has_searched = true;
	return NULL;
}

struct bundled *image_excerpts(struct profile *profile, struct image *image)
{
	if (image->has_looked_for_excerpts)
		return image->excerpts;
	image->has_looked_for_excerpts = true;
	struct attachment_list found = attached(profile, image);
	struct bundled **end = &image->excerpts;
	array_for_each(attachment, &found) {
		struct bundled *bundled = mem_zeroed(1, sizeof(*bundled));
		struct error *error = open_excerpt(profile, *attachment, bundled);
		if (error) {
			notes_add_warning(profile->search.notes, error,
					  "its lines and code are not used");
			excerpts_destroy(bundled);
			continue;
		}
		*end = bundled;
		end = &bundled->next;
	}
	return image->excerpts;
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
