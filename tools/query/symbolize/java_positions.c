#include "tools/query/symbolize/java_positions.h"

#include <inttypes.h>

#include "format/base/text.h"
#include "format/jit/java_name.h"

enum {
	FIRST_MINOR_WITH_PROOF = 3,
	/* Even a JVM that operf starts compiles a few methods before its flag is set. */
	NOTED_FROM_ONE_IN = 50,
};

static bool is_java_method(const char *raw_name)
{
	AUTO_FREE char *name = java_name(raw_name, JAVA_PLAIN);
	return name;
}

/*
 * Before format 1.3, all code of a JVM with the agent was stored as exact. That is so only if the
 * agent was there from the start, which the recorder checked only for a JVM that it saw starting.
 */
static bool has_checked_exactness(const struct opa_recording *recording)
{
	const char *command = recording->command;
	if (recording->recorder_minor >= FIRST_MINOR_WITH_PROOF)
		return true;
	return *command && !text_starts_with(command, "operf ") &&
	       !text_starts_with(command, "opcontrol ") &&
	       !strstr(command, "-XX:-DebugNonSafepoints");
}

uint64_t java_code_kind(const struct opa_recording *recording, const struct opa_function *function)
{
	uint64_t kind = function->code_kind;
	if (kind == OPA_CODE_MACHINE && !has_checked_exactness(recording))
		kind = OPA_CODE_COARSE;
	return kind == OPA_CODE_COARSE && !is_java_method(function->name) ? OPA_CODE_MACHINE : kind;
}

static bool is_coarse(const struct location *location)
{
	return location && location->compilation && location->compilation->kind == OPA_CODE_COARSE;
}

/* Calls of Java methods are all described. Calls of barriers, intrinsics and the like are not. */
static bool is_java_callee(const struct location *callee)
{
	static const char *const ways_to_methods[] = {"Interpreter", "vtable chunks",
						      "I2C/C2I adapters"};
	if (!callee->compilation)
		return false;
	for (size_t i = 0; i < COUNT_OF(ways_to_methods); i++)
		if (text_starts_with(callee->symbol->raw_name, ways_to_methods[i]))
			return true;
	return is_java_method(callee->symbol->raw_name);
}

void java_positions_drop_unproven(struct profile *profile)
{
	AUTO_FREE bool *calls_java = mem_zeroed(profile->locations.count, sizeof(*calls_java));
	array_for_each(node, &profile->nodes) {
		const struct location *caller = profile->nodes.items[node->parent].location;
		if (node->location && is_coarse(caller) && !calls_java[caller->number])
			calls_java[caller->number] = is_java_callee(node->location);
	}
	array_for_each(item, &profile->locations) {
		struct location *location = *item;
		if (is_coarse(location) && location->frames && !calls_java[location->number]) {
			location->frames[0] = (struct frame){.symbol = location->symbol};
			location->frame_count = 1;
		}
	}
	array_for_each(location, &profile->locations)
		if (is_coarse(*location))
			(*location)->compilation->kind = OPA_CODE_SPARSE;
}

void java_positions_note(const struct profile *profile, struct notes *notes)
{
	uint64_t generated = 0, sparse = 0;
	array_for_each(cell, &profile->cells) {
		const struct compilation *compilation = cell_leaf(profile, cell)->compilation;
		if (compilation)
			generated += cell->cost.samples;
		if (compilation && compilation->kind == OPA_CODE_SPARSE)
			sparse += cell->cost.samples;
	}
	if (sparse && sparse * NOTED_FROM_ONE_IN >= generated)
		notes_add(notes,
			  "note: %" PRIu64
			  " sample%s in Java compiled without exact positions, and "
			  "charged to the compiled method, not to a line or an inlined method; to "
			  "get those, let operf start the JVM, or start it with "
			  "libjvmti_oprofile.so or -XX:+UnlockDiagnosticVMOptions "
			  "-XX:+DebugNonSafepoints",
			  sparse, sparse == 1 ? " is" : "s are");
}
