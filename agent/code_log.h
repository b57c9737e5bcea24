/*
 * The jitdump of this library in this process, as format/jit/protocol.h describes it. It stays
 * until the process ends, since a recorder may not have opened it yet. Any thread may call.
 * Functions that return an int return 0 or an errno value.
 */
#ifndef OPKIT_AGENT_CODE_LOG_H
#define OPKIT_AGENT_CODE_LOG_H

#include "agent/live_code.h"
#include "agent/scope_table.h"

/* Comes first, and may be repeated. `flags` are the header's. */
int code_log_open(uint64_t flags);

/* Ends the earlier loads that it overlaps. `code` may be NULL, or a copy elsewhere. */
int code_log_load(const char *name, struct code_span range, const void *code);
/* Replaces the scopes of the live load at the address, if there is one. */
int code_log_scopes(uint64_t addr, const struct scope_table *table);
int code_log_unload(uint64_t addr);

/* These ask about live loads. */
bool code_log_has(const char *name, struct code_span range);
bool code_log_find_copied_from(const void *code, struct code_span *ret);
bool code_log_find_holding(uint64_t addr, struct code_span *ret);

#endif
