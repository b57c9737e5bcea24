#include "agent/code_log.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "agent/bytes.h"
#include "agent/code_file.h"
#include "agent/side_file.h"
#include "format/jit/protocol.h"

enum {
	/* A smaller file is not worth replacing, however little of it is live. */
	REPLACEABLE_SIZE = 32 << 20,
};

/* The linker's name for this library's ELF header. */
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

static struct {
	pthread_once_t fork_handlers_once;
	int fork_handlers_failure;
	pthread_mutex_t mutex; /* guards all that follows */
	int holder_cancel_state;
	uint64_t flags, load_count;
	struct code_file file;
	struct live_code live;
} state = {
	.fork_handlers_once = PTHREAD_ONCE_INIT,
	.mutex = PTHREAD_MUTEX_INITIALIZER,
	.live = LIVE_CODE_INITIALIZER(state.live),
};

/* A thread that was cancelled in a write would never unlock. */
static void lock(void)
{
	pthread_mutex_lock(&state.mutex);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.holder_cancel_state);
}

static void unlock(void)
{
	pthread_setcancelstate(state.holder_cancel_state, NULL);
	pthread_mutex_unlock(&state.mutex);
}

static void unlock_in_child(void)
{
	state.file.is_inherited = true;
	unlock();
}

static void add_fork_handlers(void)
{
	state.fork_handlers_failure = pthread_atfork(lock, unlock, unlock_in_child);
}

__attribute__((destructor)) static void delete_name_at_exit(void)
{
	code_file_delete_name(&state.file);
}

static uint64_t now_ns(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static int write_header(struct code_file *file)
{
	struct bytes header = {0};
	bytes_put_le32(&header, JITDUMP_MAGIC);
	bytes_put_le32(&header, 1);
	bytes_put_le32(&header, JITDUMP_HEADER_SIZE);
	bytes_put_le32(&header, __ehdr_start.e_machine);
	bytes_put_le32(&header, 0);
	bytes_put_le32(&header, (uint32_t)getpid());
	bytes_put_le64(&header, now_ns());
	bytes_put_le64(&header, state.flags);
	int failure =
		header.is_out_of_memory ? ENOMEM : code_file_append(file, header.data, header.size);
	bytes_deinit(&header);
	return failure;
}

static int copy_live_records(struct code_file *to)
{
	int failure = code_file_extend_view(&state.file);
	const struct live_record *record = TAILQ_FIRST(&state.live.records);
	while (record && !failure) {
		size_t start = record->file_offset, end = start;
		for (; record && record->file_offset == end; record = TAILQ_NEXT(record, link))
			end += record->size;
		failure = code_file_append(to, state.file.view + start, end - start);
	}
	return failure;
}

static int move_to_new_file(enum code_file_place place)
{
	struct code_file file;
	int failure = code_file_init(&file, place);
	if (!failure)
		failure = write_header(&file);
	if (!failure)
		failure = copy_live_records(&file);
	if (!failure)
		failure = code_file_announce(&file);
	if (failure) {
		code_file_deinit(&file);
		return failure;
	}
	code_file_deinit(&state.file);
	state.file = file;

	size_t file_offset = JITDUMP_HEADER_SIZE;
	struct live_record *record;
	TAILQ_FOREACH(record, &state.live.records, link) {
		record->file_offset = file_offset;
		file_offset += record->size;
	}
	return 0;
}

static int prepare_to_append(size_t size)
{
	size_t limit = side_file_size_limit();
	size_t live_size = JITDUMP_HEADER_SIZE + state.live.record_bytes;
	if (live_size + size > limit)
		return EFBIG;
	bool is_due = state.file.size + size > MIN(limit, REPLACEABLE_SIZE) &&
		      state.file.size > 2 * live_size;
	if (!is_due && code_file_is_writable(&state.file))
		return 0;
	/* A disk that has torn one file would soon tear the next. */
	if (!state.file.is_torn && move_to_new_file(CODE_FILE_IN_TMP) == 0)
		return 0;
	return move_to_new_file(CODE_FILE_IN_MEMORY);
}

static int append(const struct bytes *record)
{
	int failure = prepare_to_append(record->size);
	return failure ? failure : code_file_append(&state.file, record->data, record->size);
}

/* The lock is held, so times rise. `place` is NULL for a record that no later file repeats. */
static int write_record(enum jitdump_record type, const struct bytes *body,
			struct live_record *place)
{
	struct bytes record = {0};
	bytes_put_le32(&record, type);
	bytes_put_le32(&record, (uint32_t)(JITDUMP_RECORD_START_SIZE + body->size));
	bytes_put_le64(&record, now_ns());
	bytes_put_part(&record, body);
	int failure = record.is_out_of_memory ? ENOMEM : append(&record);
	if (failure && !record.is_out_of_memory && state.file.is_torn)
		failure = append(&record);
	if (!failure && place)
		live_code_place(&state.live, place, state.file.size - record.size, record.size);
	bytes_deinit(&record);
	return failure;
}

int code_log_open(uint64_t flags)
{
	pthread_once(&state.fork_handlers_once, add_fork_handlers);
	if (state.fork_handlers_failure)
		return state.fork_handlers_failure;
	lock();
	state.flags = flags;
	int failure = prepare_to_append(0);
	unlock();
	return failure;
}

static int write_load(const char *name, struct code_span range, const void *code,
		      const struct bytes *body)
{
	/* An empty load overwrites nothing. */
	if (!range.size && live_code_holding(&state.live, range.addr))
		return write_record(JITDUMP_LOAD, body, NULL);
	live_code_end_overlapping(&state.live, range);
	struct live_load *load = live_code_add(&state.live, name, range, code);
	int failure = load ? write_record(JITDUMP_LOAD, body, &load->load) : ENOMEM;
	if (failure)
		live_code_end(&state.live, range.addr);
	return failure;
}

int code_log_load(const char *name, struct code_span range, const void *code)
{
	struct bytes body = {0};
	bytes_put_le32(&body, (uint32_t)getpid());
	bytes_put_le32(&body, (uint32_t)gettid());
	bytes_put_le64(&body, range.addr);
	bytes_put_le64(&body, range.addr);
	bytes_put_le64(&body, range.size);
	lock();
	bytes_put_le64(&body, state.load_count++);
	bytes_put_string_and_nul(&body, name);
	bytes_put(&body, code, code ? range.size : 0);
	int failure = write_load(name, range, code, &body);
	unlock();
	bytes_deinit(&body);
	return failure;
}

int code_log_scopes(uint64_t addr, const struct scope_table *table)
{
	struct bytes body = {0};
	bytes_put_le64(&body, addr);
	scope_table_encode(table, &body);
	lock();
	struct live_load *load = live_code_starting_at(&state.live, addr);
	int failure = load ? write_record(JITDUMP_SCOPES, &body, &load->scopes) : 0;
	unlock();
	bytes_deinit(&body);
	return failure;
}

int code_log_unload(uint64_t addr)
{
	struct bytes body = {0};
	bytes_put_le64(&body, addr);
	lock();
	live_code_end(&state.live, addr);
	int failure = write_record(JITDUMP_UNLOAD, &body, NULL);
	unlock();
	bytes_deinit(&body);
	return failure;
}

bool code_log_has(const char *name, struct code_span range)
{
	lock();
	const struct live_load *load = live_code_starting_at(&state.live, range.addr);
	bool is_same = load && load->range.size == range.size && strcmp(load->name, name) == 0;
	unlock();
	return is_same;
}

static bool copy_range(const struct live_load *load, struct code_span *ret)
{
	if (load)
		*ret = load->range;
	return load != NULL;
}

bool code_log_find_copied_from(const void *code, struct code_span *ret)
{
	lock();
	bool is_found = copy_range(live_code_copied_from(&state.live, code), ret);
	unlock();
	return is_found;
}

bool code_log_find_holding(uint64_t addr, struct code_span *ret)
{
	lock();
	bool is_found = copy_range(live_code_holding(&state.live, addr), ret);
	unlock();
	return is_found;
}
