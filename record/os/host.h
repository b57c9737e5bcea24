/* Facts about the machine that records. */
#ifndef OPKIT_OS_HOST_H
#define OPKIT_OS_HOST_H

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/error.h"
#include "format/base/identity.h"

#include <time.h>

static inline uint64_t timespec_to_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* As the kernel's records have it, whatever time namespace the recorder is in. */
uint64_t host_time_ns(clockid_t clock);
/* How far the recorder's own clock is ahead of that. */
int64_t host_clock_offset_ns(clockid_t clock);

/* A number in /proc/sys/kernel. False, and 0, if it cannot be read. */
bool host_kernel_setting(const char *name, int64_t *ret);

/* Adds process or thread ids. Returns NULL, or the first bad word, which the caller frees. */
char *task_list_parse(const char *text, struct id_list *ret);
/* Adds the CPUs of a list such as "0,2-3". */
bool cpu_list_parse(const char *text, struct id_list *ret);
/* All of them, whichever the recorder itself may run on. */
struct error *host_online_cpus(struct id_list *ret);

/* It changes each time that the CPU comes online. 0 if that cannot be told. */
uint64_t host_cpu_incarnation(uint32_t cpu);

/* Fills in the fields that describe the machine, with strings from the arena. */
void host_describe(struct arena *arena, struct opa_recording *recording);

/* Appends the image that this kernel maps into 64-bit processes, if the recorder is one. */
void host_read_vdso(struct buffer *ret);
struct identity host_kernel_build_id(void);
struct identity host_module_build_id(const char *name);

/* Allows this process as many open files as it may have. Returns that number. */
uint64_t host_allow_most_descriptors(void);

/* The real path of what a command's first word runs, or NULL. The caller frees it. */
char *host_find_program(const char *program);

#endif
