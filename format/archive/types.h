/* What an archive holds, as the writer takes it and the reader gives it. See docs/format.md. */
#ifndef OPKIT_ARCHIVE_TYPES_H
#define OPKIT_ARCHIVE_TYPES_H

#include <string.h>

#include "format/base/identity.h"

enum {
	OPA_MAJOR = 1,
	OPA_MINOR = 3
};

enum {
	OPA_MAX_DEPTH = 16384,
	OPA_MAX_TEXT = 1 << 20,
	OPA_MAX_CONTENTS = 1 << 20,
	OPA_PART_SIZE = 4 << 20,
	OPA_MAX_SCOPES = 255,
	OPA_MAX_EVENTS = 256,
	OPA_MAX_CPUS = 65536,
	OPA_UNKNOWN_CPU = -1,
};

/* The numbers in all of the enums below are stored in archives. */

/* How a stack's walk ended. */
enum opa_unwind_status {
	OPA_UNWIND_WHOLE,
	OPA_UNWIND_KERNEL_ONLY, /* the thread had no user stack */
	OPA_UNWIND_UNPROVEN,    /* whole, but it trusted frame pointers in code without rules */
	OPA_UNWIND_NOT_WALKED,  /* recorded without call graphs */
	OPA_UNWIND_FIRST_TRUNCATED = 8,
	OPA_UNWIND_COPY_ENDED = OPA_UNWIND_FIRST_TRUNCATED,
	OPA_UNWIND_NO_RULE,
	OPA_UNWIND_BAD_FRAME,
	OPA_UNWIND_TOO_DEEP,
	OPA_UNWIND_FRAMES_ON_HEAP, /* a virtual thread's outer frames were not on the stack */
	OPA_UNWIND_NATIVE_CUT,     /* but an interpreter's own frames are all there */
	OPA_UNWIND_MANAGED_CUT,    /* only those are not */
	OPA_UNWIND_COUNT = 32,
};

static inline bool opa_stack_is_truncated(enum opa_unwind_status unwind_status)
{
	return unwind_status >= OPA_UNWIND_FIRST_TRUNCATED;
}

enum opa_image_kind {
	OPA_IMAGE_UNKNOWN,
	OPA_IMAGE_FILE,
	OPA_IMAGE_KERNEL,
	OPA_IMAGE_MODULE,
	OPA_IMAGE_VDSO,
	OPA_IMAGE_ANONYMOUS,
	OPA_IMAGE_JIT, /* each piece of code that a process has made gets offsets of its own */
	OPA_IMAGE_UNSAMPLED, /* stands for what the kernel counted and no sample saw */
};

/* That image's path, and the name of its one function. */
#define OPA_UNSAMPLED_NAME "[unsampled]"
/* Those of the one that stands for elapsed time whose stack is not known. */
#define OPA_UNKNOWN_STACK_NAME "[unknown stack]"

/* Functions of JIT images. The frames inside the first are a stack of their own, cut if it is
 * doubled. */
#define OPA_DIVIDER_NAME "[read a moment later]"
#define OPA_UNKNOWN_PYTHON_NAME "[unknown Python function]"
#define OPA_UNKNOWN_JS_NAME "[unknown JavaScript function]"
#define OPA_REGEXP_NAME "[regular expression]"

/* What a thread was doing. Only a wall-clock recording has any but the first. */
enum opa_state {
	OPA_STATE_NONE,
	OPA_STATE_RUNNING,
	OPA_STATE_RUNNABLE,
	OPA_STATE_BLOCKED,
	OPA_STATE_COUNT,
};

/* Empty for none, and for one that a later version adds. */
static inline const char *opa_state_name(uint64_t state)
{
	static const char *const names[] = {"", "running", "runnable", "blocked"};
	return names[state < OPA_STATE_COUNT ? state : OPA_STATE_NONE];
}

enum opa_target {
	OPA_TARGET_UNKNOWN,
	OPA_TARGET_COMMAND,
	OPA_TARGET_RUNNING, /* processes, a cgroup or a machine that were there before */
};

/* Why a recording ended. */
enum opa_stop {
	OPA_STOP_UNKNOWN,
	OPA_STOP_COMMAND_ENDED,
	OPA_STOP_CLOCK,    /* a time limit or a signal */
	OPA_STOP_ROTATION, /* its series went on */
};

enum opa_code_kind {
	OPA_CODE_MACHINE,
	/* Its lines and inlining are known only at calls and safepoints, so a leaf's are a nearby
	 * instruction's. */
	OPA_CODE_COARSE,
	OPA_CODE_BYTECODE,
	OPA_CODE_SPARSE, /* like coarse code, but a frame has only what is known of its own address
			  */
};

enum opa_loss {
	OPA_LOST_SAMPLES,
	OPA_LOST_RECORDS, /* of mappings, forks, names and exits */
	OPA_THROTTLES,
	OPA_LOST_SWITCHES,
	OPA_LOSS_COUNT,
};

enum {
	OPA_SPLIT_THREADS = 1,
	OPA_SPLIT_CPUS = 2,
	OPA_MERGE_APPLICATIONS = 4,
};

/*
 * The writer's note on an object that it has defined in the current segment. Zero it in a new or
 * changed object, and the writer defines the object when a sample next needs it.
 */
struct opa_slot {
	uint64_t segment_stamp;
	uint32_t number;
};

/* The unit of weights that marks an event as one that measures time. */
#define OPA_TIME_UNIT "nanoseconds"

struct opa_event {
	const char *name;
	const char *description;
	const char *weight_unit;
	uint64_t unit_mask;
	uint64_t period;       /* 0 when the kernel varied it to hold the frequency */
	uint64_t frequency_hz; /* 0 unless one was asked for */
	uint64_t counts_kernel;
	uint64_t counts_user;
	uint64_t interval_ns; /* of CPU time between samples, as the kernel was told; may be 0 */
	/* A sample then covers its weight in nanoseconds of a thread's life, from its time on. */
	uint64_t is_elapsed;
};

static inline bool opa_event_is_time(const struct opa_event *event)
{
	return strcmp(event->weight_unit, OPA_TIME_UNIT) == 0;
}

struct opa_recording {
	const char *recorder;
	const char *host;
	const char *kernel_release;
	const char *machine;
	const char *cpu_model;
	const char *command;
	const char *vmlinux;
	uint64_t cpu_khz;
	uint64_t cpu_count;
	uint64_t start_unix_ns;
	uint64_t tick_ns; /* the resolution of sample times */
	uint64_t default_split;
	uint64_t stack_copy_size;
	uint64_t recorder_minor; /* the format that it was first written in; 0 before 1.3 */
	uint64_t id;             /* the same in every copy and bundle; 0 if it has none */
	uint64_t series;         /* the id of the first part of a rotated series, else 0 */
	uint64_t series_offset_ns;
	uint64_t target; /* an opa_target, or one that a later version adds */
	const struct opa_event *events;
	size_t event_count;
};

/* Time from the start of a recording. The end is not included. */
struct opa_span {
	uint64_t start_ns, end_ns;
};

enum opa_image_trait {
	OPA_IMAGE_HAS_ADA = 1,
	OPA_IMAGE_IS_VOUCHED_FOR = 2, /* only the user's word says that this file is what ran */
};

struct opa_image {
	uint64_t kind; /* an opa_image_kind, or one that a later version adds */
	const char *path;
	const char *problem; /* why the recorder could not name its code; else empty or NULL */
	struct identity identity;
	uint64_t elf_machine;
	uint64_t mtime_unix_s;
	uint64_t fingerprint; /* see format/elf/fingerprint.h */
	uint64_t owner;       /* of a JIT image: 1 + its process's user id; 0 if unknown */
	uint64_t traits;
	struct code_layout layout;
	const void *contents; /* the whole image, if it exists in no file */
	size_t contents_size;
	struct opa_slot slot;
};

struct opa_function {
	struct opa_image *image;
	const char *name; /* as in the symbol table; empty if it has none */
	uint64_t start;
	uint64_t size; /* 0 stands for all of the image's code that is in no known function */
	struct opa_slot slot;
	const char *folded; /* as folding_list_others() gives it; may be NULL */

	/* The rest is for a JIT image. */
	uint64_t code_kind; /* an opa_code_kind, or one that a later version adds */
	uint64_t run_addr;
	const void *code; /* `size` bytes, or NULL; stored once it has been a leaf */
};

/* A function of the source that JIT code was made from. */
struct opa_source {
	const char *function; /* either may be empty */
	const char *file;
	uint32_t first_line;
	struct opa_slot slot;
};

/* Innermost inlined function first. The last stands for the frame's own function. */
struct opa_scopes {
	size_t count;
	struct opa_scope {
		struct opa_source *source;
		uint32_t line;
	} items[];
};

static inline size_t opa_scopes_size(size_t count)
{
	return sizeof(struct opa_scopes) + count * sizeof(struct opa_scope);
}

/* One object for each address keeps the archive small. */
struct opa_frame {
	struct opa_function *function;
	uint64_t offset; /* in the image; for a caller, one byte before the return address */
	struct opa_slot slot;
	const struct opa_scopes *scopes; /* NULL unless known, and in a JIT image */
};

/* A thread in one state, for as long as its names and its program stay the same. */
struct opa_task {
	uint64_t pid;
	uint64_t tid;
	uint64_t runtime; /* numbers the processes that make code, from 1 */
	const char *process_name;
	const char *thread_name;
	struct opa_image *application;
	struct opa_slot slot;
	uint64_t state; /* an opa_state, or one that a later version adds */
};

struct opa_sample {
	uint64_t time_ns; /* from the start of the recording */
	uint64_t weight;
	struct opa_task *task;
	uint32_t event;
	int32_t cpu;
};

/* How often one frame stood right above another, from a recorder that kept no whole stacks. */
struct opa_arc {
	struct opa_sample sample; /* it has no time, and the weight is that of all of them */
	uint64_t count;           /* at most UINT32_MAX */
	const struct opa_frame *caller, *callee; /* with no scopes or code */
};

/*
 * What a runtime had at an anonymous address, which it may say long after the samples. It replaces
 * the earlier namings of that address from its time on.
 */
struct opa_naming {
	uint64_t runtime;
	uint64_t addr;
	uint64_t from_ns;
	struct opa_frame *frame; /* in a JIT image; NULL for unknown code */
};

struct opa_counter {
	const char *name;
	const char *unit;
	uint64_t value;
	uint64_t is_level; /* it rises and falls, so differences mean nothing */
};

struct opa_call_count {
	const char *function;
	uint64_t calls, returns;
	uint64_t may_be_low;
};

/* What was read from a runtime at one time: its counters, or some of its call counts. */
struct opa_reading {
	uint64_t runtime;
	uint64_t pid;
	const char *process_name;
	uint64_t time_ns;
	const struct opa_counter *counters;
	size_t counter_count;
	const struct opa_call_count *calls;
	size_t call_count;
	const char *program; /* its main class or jar; empty or NULL if unknown */
	uint64_t uptime_ns;  /* 0 if unknown */
};

struct opa_loss_report {
	uint64_t kind; /* an opa_loss, or one that a later version adds */
	uint64_t count;
	uint64_t time_ns;
	uint64_t event;
};

enum opa_role {
	OPA_ROLE_SOURCE = 1,
	OPA_ROLE_EXCERPT,
	OPA_ROLE_IMAGE,
	OPA_ROLE_DEBUG_FILE,
};

/* An image that an attachment serves. For a source, the path is how that image spells it. */
struct opa_use {
	struct identity identity;
	const char *path;
};

enum opa_staleness {
	OPA_SOURCE_NEWER = 1, /* than what was built from it */
	OPA_SOURCE_DIFFERS,   /* so its text is left out */
	OPA_SOURCE_REWRITTEN, /* after the build, though it has an older date */
};

/* Who could read the original of an attachment. */
enum opa_access {
	OPA_ACCESS_UNKNOWN,
	OPA_ACCESS_PUBLIC,
	OPA_ACCESS_PRIVATE,
};

/* A file that a bundle carries. */
struct opa_attachment {
	uint64_t role; /* an opa_role, or one that a later version adds */
	const char *path;
	uint64_t size;
	uint64_t checksum; /* of a source: equal ones are the same file */
	uint64_t is_stale; /* of a source: 0 or an opa_staleness */
	uint64_t access;   /* an opa_access */
	const struct opa_use *uses;
	size_t use_count;
};

/* Where a reader has found OPA_PART_SIZE bytes of an attachment, or its last ones. */
struct opa_part {
	struct opa_attachment of;
	uint64_t start;
	uint64_t chunk_offset, stored_size;
	uint32_t sequence;
};

/* What an INDEX chunk says of its segment. */
struct opa_index {
	uint64_t samples;
	uint64_t first_ns, last_ns; /* of their times */
	uint64_t end_ns;            /* of the time that they cover */
	uint64_t totals_checksum, seal;
};

/* How a recording ended. */
struct opa_outcome {
	uint64_t samples;
	uint64_t duration_ns;
	uint64_t more_follow; /* the file is whole only with another recording after this one */
	uint64_t is_salvaged; /* it was made from damaged or incomplete input */
	uint64_t stop;        /* an opa_stop, or one that a later version adds */
	uint64_t has_failed;  /* its command */
};

#endif
