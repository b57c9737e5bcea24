#include "format/elf/go_rules.h"

#include "format/base/memory.h"
#include "format/base/text.h"

static const struct special {
	const char *name;
	enum rule_kind kind;
} specials[] = {
	{"asmcgocall", RULE_GO_SYSTEM},
	{"systemstack", RULE_GO_SYSTEM},
	{"morestack", RULE_GO_GROW},
	{"nanotime1", RULE_GO_BORROW},
	{"walltime", RULE_GO_BORROW},
	{"cgocallback", RULE_GO_CALLBACK},
	{"systemstack_switch", RULE_GO_RESUME},
	/* The scheduler works for no goroutine. */
	{"gogo", RULE_OUTERMOST},
	{"mcall", RULE_OUTERMOST},
	/* The table calls it outermost. */
	{"sigtramp", RULE_SIMPLE},
	{"sigreturn", RULE_GENERAL},
	{"sigreturn__sigaction", RULE_GENERAL},
};

static const struct special *special_named(const char *name)
{
	bool is_runtime = text_starts_with(name, "runtime.");
	if (!is_runtime && strcmp(name, "gogo") != 0)
		return NULL;
	name += is_runtime ? strlen("runtime.") : 0;
	for (const struct special *special = specials; special < specials + COUNT_OF(specials);
	     special++) {
		const char *rest =
			text_starts_with(name, special->name) ? name + strlen(special->name) : "?";
		if (!*rest || strcmp(rest, ".abi0") == 0)
			return special;
	}
	return NULL;
}

bool go_find_rule(const struct go_table *table, const struct cpu *cpu, const char *name,
		  uint64_t elf_addr, struct unwind_rule *ret)
{
	const struct special *special = table->is_go ? special_named(name) : NULL;
	struct go_frame frame;
	bool has_frame = go_table_find_frame(table, elf_addr, &frame);
	if (!has_frame && !special)
		return false;
	enum rule_kind kind = special                 ? special->kind
			      : frame.is_outermost    ? RULE_OUTERMOST
			      : frame.switches_stacks ? RULE_GO_BORROW
						      : RULE_SIMPLE;
	bool is_followed = cpu == &cpu_x86_64 && has_frame;
	if (kind == RULE_OUTERMOST || (!is_followed && (special || kind != RULE_SIMPLE))) {
		*ret = (struct unwind_rule){.kind = kind == RULE_OUTERMOST ? RULE_OUTERMOST
									   : RULE_NONE};
	} else if (kind == RULE_GENERAL) {
		*ret = x86_64_signal_rule;
	} else {
		*ret = cpu->frame_size_rule(cpu, frame.size);
		ret->kind = (uint8_t)(is_followed ? kind : ret->kind);
		ret->is_go = is_followed;
	}
	return true;
}
