#include "record/events/generic.h"

#include <linux/perf_event.h>
#include <string.h>
#include <strings.h>

#include "format/archive/types.h"
#include "format/base/text.h"

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id
#define CACHE(id, operation, result)                                                              \
	PERF_TYPE_HW_CACHE, (PERF_COUNT_HW_CACHE_##id | PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
			     PERF_COUNT_HW_CACHE_RESULT_##result << 16)

/* clang-format off */
#define CACHE_EVENTS(name, id, what) \
	{name "-loads", NULL, CACHE(id, READ, ACCESS), what " loads"}, \
	{name "-load-misses", NULL, CACHE(id, READ, MISS), what " load misses"}, \
	{name "-stores", NULL, CACHE(id, WRITE, ACCESS), what " stores"}, \
	{name "-store-misses", NULL, CACHE(id, WRITE, MISS), what " store misses"}, \
	{name "-prefetches", NULL, CACHE(id, PREFETCH, ACCESS), what " prefetches"}, \
	{name "-prefetch-misses", NULL, CACHE(id, PREFETCH, MISS), what " prefetch misses"}
/* clang-format on */

const struct generic_event generic_events[] = {
	{"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "CPU cycles"},
	{"instructions", NULL, HARDWARE(INSTRUCTIONS), "Instructions completed"},
	{"cache-references", NULL, HARDWARE(CACHE_REFERENCES), "Cache accesses"},
	{"cache-misses", NULL, HARDWARE(CACHE_MISSES), "Cache misses"},
	{"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "Branches completed"},
	{"branch-misses", NULL, HARDWARE(BRANCH_MISSES), "Mispredicted branches"},
	{"bus-cycles", NULL, HARDWARE(BUS_CYCLES), "Bus cycles"},
	{"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "CPU cycles at the nominal frequency"},
	{"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
	 "Cycles spent waiting for instructions"},
	{"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
	 "Cycles spent waiting for data or execution units"},
	CACHE_EVENTS("L1-dcache", L1D, "Level 1 data cache"),
	CACHE_EVENTS("L1-icache", L1I, "Level 1 instruction cache"),
	CACHE_EVENTS("LLC", LL, "Last-level cache"),
	CACHE_EVENTS("dTLB", DTLB, "Data TLB"),
	CACHE_EVENTS("iTLB", ITLB, "Instruction TLB"),
	CACHE_EVENTS("branch", BPU, "Branch predictor"),
	CACHE_EVENTS("node", NODE, "Local memory"),
	{"cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "CPU time in nanoseconds"},
	{"task-clock", NULL, SOFTWARE(TASK_CLOCK), "Running time of tasks in nanoseconds"},
	{"page-faults", "faults", SOFTWARE(PAGE_FAULTS), "Page faults"},
	{"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "Page faults served from memory"},
	{"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for storage"},
	{"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "Context switches"},
	{"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "Moves to another CPU"},
	{"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS),
	 "Unaligned accesses that the kernel completed"},
	{"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS),
	 "Instructions that the kernel emulated"},
	{0},
};

#define SAME 0, NULL, false
#define MASK(number, name) number, name, false
#define NEAREST 0, NULL, true

const struct oprofile_name oprofile_names[] = {
	{"CPU_CLK_UNHALTED", "cycles", MASK(0, "thread")},
	{"CPU_CLK_UNHALTED", "cycles", MASK(0, "thread_p")},
	{"CPU_CLK_UNHALTED", "ref-cycles", MASK(0, "ref_tsc")},
	{"GLOBAL_POWER_EVENTS", "cycles", MASK(1, NULL)},
	{"CPU_CYCLES", "cycles", SAME},
	{"CYCLES", "cycles", SAME},
	{"PM_RUN_CYC", "cycles", NEAREST},
	{"UNHALTED_REFERENCE_CYCLES", "bus-cycles", MASK(1, NULL)},
	{"BUS_CYCLES", "bus-cycles", SAME},
	{"INST_RETIRED", "instructions", MASK(0, "any")},
	{"INST_RETIRED", "instructions", MASK(0, "any_p")},
	{"INST_RETIRED_ANY_P", "instructions", SAME},
	{"RETIRED_INSTRUCTIONS", "instructions", SAME},
	{"PM_RUN_INST_CMPL", "instructions", NEAREST},
	{"LLC_REFS", "cache-references", MASK(0x4f, NULL)},
	{"LLC_MISSES", "cache-misses", MASK(0x41, NULL)},
	{"longest_lat_cache", "cache-misses", MASK(0x41, "miss")},
	{"longest_lat_cache", "cache-references", MASK(0x4f, "reference")},
	{"REQUESTS_TO_L2", "cache-references", NEAREST},
	{"L2_CACHE_MISS", "cache-misses", NEAREST},
	{"L2D_CACHE", "LLC-loads", NEAREST},
	{"L2D_CACHE_REFILL", "LLC-load-misses", NEAREST},
	{"BR_INST_RETIRED", "branches", MASK(0, "all_branches")},
	{"RETIRED_BRANCH_INSTRUCTIONS", "branches", SAME},
	{"PC_WRITE_RETIRED", "branches", NEAREST},
	{"BR_PRED", "branches", NEAREST},
	{"BR_MISS_PRED_RETIRED", "branch-misses", SAME},
	{"br_misp_retired", "branch-misses", MASK(0, "all_branches")},
	{"RETIRED_MISPREDICTED_BRANCH_INSTRUCTIONS", "branch-misses", SAME},
	{"BR_MIS_PRED", "branch-misses", SAME},
	{"PM_BR_MPRED_CMPL", "branch-misses", SAME},
	{"DATA_CACHE_ACCESSES", "L1-dcache-loads", NEAREST},
	{"L1D_CACHE", "L1-dcache-loads", NEAREST},
	{"l1d_replacement", "L1-dcache-load-misses", NEAREST},
	{"DATA_CACHE_MISSES", "L1-dcache-load-misses", NEAREST},
	{"L1D_CACHE_REFILL", "L1-dcache-load-misses", NEAREST},
	{"PM_LD_MISS_L1", "L1-dcache-load-misses", SAME},
	{"INSTRUCTION_CACHE_FETCHES", "L1-icache-loads", SAME},
	{"L1I_CACHE", "L1-icache-loads", SAME},
	{"INSTRUCTION_CACHE_MISSES", "L1-icache-load-misses", SAME},
	{"L1I_CACHE_REFILL", "L1-icache-load-misses", SAME},
	{"DTLB_MISSES", "dTLB-load-misses", NEAREST},
	{"dtlb_load_misses", "dTLB-load-misses", NEAREST},
	{"L1_DTLB_AND_L2_DTLB_MISS", "dTLB-load-misses", NEAREST},
	{"L1D_TLB_REFILL", "dTLB-load-misses", NEAREST},
	{"itlb_misses", "iTLB-load-misses", NEAREST},
	{"L1_ITLB_MISS_AND_L2_ITLB_MISS", "iTLB-load-misses", NEAREST},
	{"L1I_TLB_REFILL", "iTLB-load-misses", SAME},
	{0},
};

const struct generic_event *generic_event_find(const char *name)
{
	for (const struct generic_event *event = generic_events; event->name; event++)
		if (strcasecmp(name, event->name) == 0 ||
		    (event->other_name && strcasecmp(name, event->other_name) == 0))
			return event;
	return NULL;
}

const struct generic_event *generic_event_with_code(uint32_t type, uint64_t config)
{
	for (const struct generic_event *event = generic_events; event->name; event++)
		if (event->type == type && event->config == config)
			return event;
	return NULL;
}

const char *generic_event_unit(const struct generic_event *event)
{
	if (text_ends_with(event->name, "-clock"))
		return OPA_TIME_UNIT;
	return strstr(event->name, "cycles") ? "cycles" : "events";
}

/* On older POWER CPUs a name may end in the number of a counter group, as in PM_RUN_CYC_GRP1. */
static bool has_name(const struct oprofile_name *row, const char *name)
{
	size_t length = strlen(row->name);
	if (strncasecmp(name, row->name, length) != 0)
		return false;
	uint64_t group;
	return !name[length] ||
	       (text_starts_with(row->name, "PM_") && strncasecmp(name + length, "_GRP", 4) == 0 &&
		text_parse_number(name + length + 4, &group));
}

static bool has_mask(const struct oprofile_name *row, const char *mask)
{
	uint64_t number;
	if (text_parse_number(mask, &number))
		return !number || number == row->mask;
	return row->mask_name && strcasecmp(mask, row->mask_name) == 0;
}

const struct oprofile_name *oprofile_name_find(const char *name, const char *mask)
{
	for (const struct oprofile_name *row = oprofile_names; row->name; row++)
		if (has_name(row, name) && (!mask || has_mask(row, mask)))
			return row;
	return NULL;
}
