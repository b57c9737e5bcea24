#include "tools/opview/page.h"

#include <sys/param.h>

#include "format/base/buffer.h"
#include "format/base/notes.h"
#include "tools/opview/assets.h"
#include "tools/opview/columns.h"
#include "tools/opview/facts.h"
#include "tools/opview/fitting.h"
#include "tools/opview/listings.h"
#include "tools/opview/stacks.h"
#include "tools/query/output/json.h"

enum {
	MANY_SAMPLES = 100000,
	/* The tags that are written here. */
	FRAMEWORK_SIZE = 2000,
};

static void put_base64(FILE *out, const uint8_t *bytes, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	for (size_t i = 0; i < size; i += 3) {
		size_t count = MIN(size - i, 3);
		uint32_t bits = 0;
		for (size_t j = 0; j < count; j++)
			bits |= (uint32_t)bytes[i + j] << (16 - 8 * j);
		for (size_t j = 0; j < 4; j++)
			putc(j <= count ? digits[bits >> (18 - 6 * j) & 63] : '=', out);
	}
}

static void put_element(FILE *out, const char *tag, const struct asset *asset)
{
	fprintf(out, "<%s>", tag);
	fwrite(asset->bytes, 1, asset->size, out);
	fprintf(out, "</%s>\n", tag);
}

static void put_head(FILE *out)
{
	fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	      "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; "
	      "style-src 'sha256-",
	      out);
	put_base64(out, page_style.sha256, sizeof(page_style.sha256));
	fputs("'; script-src 'sha256-", out);
	put_base64(out, page_script.sha256, sizeof(page_script.sha256));
	fputs("'\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	      "<meta name=\"generator\" content=\"opview " OPKIT_VERSION "\">\n"
	      "<title>Profile</title>\n",
	      out);
	put_element(out, "style", &page_style);
}

/* Nothing from the profile stands in the page as markup or script: all of it is in these. */
static void put_part(FILE *out, const char *name, const struct buffer *deflated)
{
	fprintf(out, "<script type=\"application/octet-stream\" id=\"data-%s\">", name);
	put_base64(out, deflated->items, deflated->count);
	fputs("</script>\n", out);
}

static void note_detail(const struct model *model, struct detail detail, bool fits)
{
	struct notes *notes = &model->query->notes;
	if (!fits)
		notes_add(notes,
			  "warning: the page is larger than --max-size, with the least detail "
			  "that is of use; select fewer samples");
	else if (detail.tick_ns > model->least_tick_ns || detail.folded_depth ||
		 detail.lacks_call_places || detail.least_samples)
		notes_add(notes, "note: some detail was given up to keep the page small and quick, "
				 "and the page says which; see --max-size");
}

/* In bytes of text, which deflates to about a quarter. A small profile gets a small page. */
static size_t listing_budget(const struct model *model, size_t max_size)
{
	return max_size / (model->samples.count < MANY_SAMPLES ? 6 : 3);
}

void page_write(struct model *model, const struct page_options *options, struct output_file *file)
{
	AUTO(listings_deinit) struct listings listings = {0};
	if (options->has_listings)
		listings_fill(&listings, model, listing_budget(model, options->max_size));
	AUTO(json_deinit) struct json json = {0};
	AUTO(buffer_deinit) struct buffer facts = {0};
	facts_write(&json, model, options->has_listings ? &listings : NULL, options->command_line);
	bytes_deflate(&json.text, &facts);

	size_t taken =
		facts.count +
		(FRAMEWORK_SIZE + page_body.size + page_style.size + page_script.size) / 4 * 3;
	size_t budget = MAX(options->max_size / 4 * 3, taken) - taken;
	AUTO(fitting_deinit) struct fitting fitting = {0};
	fitting_fill(&fitting, model, &listings, budget);
	note_detail(model, fitting.detail, fitting.tree.count + fitting.samples.count <= budget);

	array_for_each(original, &listings.originals)
		output_file_copy_of(file, *original);
	FILE *out = file->stream;
	put_head(out);
	fwrite(page_body.bytes, 1, page_body.size, out);
	put_part(out, "facts", &facts);
	put_part(out, "tree", &fitting.tree);
	put_part(out, "samples", &fitting.samples);
	put_element(out, "script", &page_script);
}
