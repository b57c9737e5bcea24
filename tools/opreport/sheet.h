/* Rows with fixed fields, as JSON or CSV. The fields are listed in docs/reports.md. */
#ifndef OPKIT_OPREPORT_SHEET_H
#define OPKIT_OPREPORT_SHEET_H

#include "format/elf/source_map.h"
#include "tools/opreport/report.h"
#include "tools/query/model/profile.h"
#include "tools/query/output/json.h"

/* Each of the sheet_put_* calls below fills the fields of the macro above it. */
struct sheet {
	const struct report *report;
	char *fields; /* separated by commas */
	const char *next_field;
	struct json json;
};

/* `old` is the other side of a comparison, or NULL. */
struct sheet sheet_begin(const struct report *report, const struct report *old, const char *kind,
			 const char *usual_fields);
void sheet_end(struct sheet *sheet);

/* A row ends by itself with its last field. NULL and a value that is not finite give no value. */
void sheet_text(struct sheet *sheet, const char *printable);
void sheet_raw_text(struct sheet *sheet, const char *text);
void sheet_truth(struct sheet *sheet, bool value);
void sheet_count(struct sheet *sheet, uint64_t count);
void sheet_real(struct sheet *sheet, double value);

/* If states are separated, a field for them follows these. */
#define FIELDS_CLASS "event,tgid,tid,cpu"
void sheet_put_class(struct sheet *sheet, const struct sample_class *sample_class);

#define FIELDS_COST "samples,weight,percent"
void sheet_put_cost(struct sheet *sheet, struct cost cost, struct cost whole);

#define FIELDS_SYMBOL "application,image,symbol,raw_symbol,inlined,address,file,line"
void sheet_put_symbol(struct sheet *sheet, const struct row *row);
void sheet_put_symbol_at(struct sheet *sheet, const struct row *row, uint64_t address,
			 struct source_position position);

#endif
