#pragma GCC visibility push(default)
#include "agent/opagent/opagent.h"
#pragma GCC visibility pop

#include <errno.h>

#include "agent/code_log.h"
#include "agent/live_code.h"
#include "agent/opagent/lines.h"

static int status_of(int failure)
{
	if (!failure)
		return 0;
	errno = failure;
	return -1;
}

op_agent_t op_open_agent(void)
{
	/* All handles share one log, so a handle need only differ from NULL. */
	static const char handle = 0;
	return status_of(code_log_open(0)) == 0 ? (op_agent_t)&handle : NULL;
}

int op_close_agent(op_agent_t agent)
{
	return status_of(agent ? 0 : EINVAL);
}

int op_write_native_code(op_agent_t agent, const char *name, uint64_t vma, const void *code,
			 unsigned int size)
{
	if (!agent || !name)
		return status_of(EINVAL);
	return status_of(code_log_load(name, (struct code_span){vma, size}, code));
}

int op_write_debug_line_info(op_agent_t agent, const void *code, size_t count,
			     const struct debug_line_info *entries)
{
	if (!agent || (count && !entries))
		return status_of(EINVAL);
	return status_of(count ? lines_log(code, entries, count) : 0);
}

int op_unload_native_code(op_agent_t agent, uint64_t vma)
{
	return status_of(agent ? code_log_unload(vma) : EINVAL);
}

int op_major_version(void)
{
	return 1;
}

int op_minor_version(void)
{
	return 0;
}
