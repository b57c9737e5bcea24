#include "record/events/listing.h"

#include <inttypes.h>
#include <stdio.h>

#include "format/base/text.h"
#include "record/events/event.h"
#include "record/events/model.h"

static const char *introduction(const struct catalog *catalog)
{
	if (catalog->is_foreign)
		return "These are libpfm4's events for that CPU. None was tried on this machine.";
	return model_has_library ? "The kernel accepted each of these from you just now."
				 : "The kernel accepted each of these from you just now. A build "
				   "with libpfm4 may know more.";
}

void listing_print_text(const struct catalog *catalog)
{
	printf("oprofile: available events for CPU type \"%s\"\n\n%s\n"
	       "operf takes NAME[:COUNT[:MASK[:KERNEL[:USER]]]], and ocount the same without "
	       "COUNT.\n\n",
	       catalog->cpu_type, introduction(catalog));
	array_for_each(entry, &catalog->entries) {
		printf("%s: (counter: all)\n\t%s (min count: %" PRIu64 ")\n", entry->name,
		       entry->description, entry->minimum_count);
		if (entry->mask_count)
			printf("\tUnit masks (default 0x%" PRIx64 ")\n\t----------\n",
			       entry->default_mask);
		for (size_t i = 0; i < entry->mask_count; i++)
			printf("\t0x%02" PRIx64 ": (name=%s) %s\n", entry->masks[i].number,
			       entry->masks[i].name, entry->masks[i].description);
	}
}

static void print_attribute(const char *name, const char *value)
{
	AUTO_FREE char *printable = text_printable(value);
	printf(" %s=\"", name);
	for (const char *next = printable; *next; next++)
		if (strchr("<>&\"", *next))
			printf("&#%d;", *next);
		else
			putchar(*next);
	putchar('"');
}

static void print_xml_masks(const struct catalog_entry *entry)
{
	printf("<unit_masks default=\"%" PRIu64 "\" category=\"exclusive\">\n",
	       entry->default_mask);
	for (size_t i = 0; i < entry->mask_count; i++) {
		printf("<unit_mask mask=\"%" PRIu64 "\"", entry->masks[i].number);
		print_attribute("name", entry->masks[i].name);
		print_attribute("desc", entry->masks[i].description);
		puts("/>");
	}
	puts("</unit_masks>");
}

void listing_print_xml(const struct catalog *catalog)
{
	printf("<?xml version=\"1.0\"?>\n<help_events schemaversion=\"2.0\">\n<header");
	print_attribute("title", catalog->cpu_type);
	print_attribute("doc", introduction(catalog));
	puts("/>");
	array_for_each(entry, &catalog->entries) {
		printf("<event");
		print_attribute("event_name", entry->name);
		print_attribute("desc", entry->description);
		/* The kernel assigns the counters, so any position in a list of events will do. */
		printf(" counter_mask=\"%u\" min_count=\"%" PRIu64 "\">\n", (1U << EVENTS_MAX) - 1,
		       entry->minimum_count);
		if (entry->mask_count)
			print_xml_masks(entry);
		puts("</event>");
	}
	puts("</help_events>");
}
