/*
 * Lets a just-in-time compiler name its code for operf. The interface is that of OProfile's
 * libopagent; build with `pkg-config --cflags --libs opagent`.
 *
 * Any thread may call, and no profiler need be running. Arguments are copied before a call returns.
 * A status is 0, or -1 with errno set: EINVAL for a NULL handle.
 */
#ifndef OPKIT_OPAGENT_H
#define OPKIT_OPAGENT_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void *op_agent_t;

/* The source of the code from `vma`, an address where it runs, up to the next higher entry. */
struct debug_line_info {
	unsigned long vma;
	unsigned int lineno;
	const char *filename; /* may be NULL */
};

/* NULL, with errno set, on failure. */
op_agent_t op_open_agent(void);

/* What was written stays known until the process ends. Returns a status. */
int op_close_agent(op_agent_t agent);

/*
 * Names the `size` bytes that run at `vma`; call it before they do. `code` points to them or to a
 * copy, for disassembly, or is NULL. Returns a status.
 */
int op_write_native_code(op_agent_t agent, const char *name, uint64_t vma, const void *code,
			 unsigned int size);

/*
 * Sets the lines of the code that was last written with this `code` pointer. Entries may come in
 * any order; those outside the code are ignored. Returns a status.
 */
int op_write_debug_line_info(op_agent_t agent, const void *code, size_t count,
			     const struct debug_line_info *entries);

/* Says that the code written for `vma` will not run again. Returns a status. */
int op_unload_native_code(op_agent_t agent, uint64_t vma);

/* The version of the interface: 1.0. */
int op_major_version(void);
int op_minor_version(void);

#ifdef __cplusplus
}
#endif

#endif
