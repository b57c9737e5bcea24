#include "tools/query/analysis/idle.h"

#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/text.h"
#include "tools/query/model/tally.h"
#include "tools/query/symbolize/names.h"

/* A single wait that takes this part of a recording was for nothing that happened in it. */
#define ENDLESS_PART 0.9
/* So many threads that wait for a signal at one place, on average, are a pool. */
#define LEAST_POOL 4
#define SUGGESTED_FROM 0.2

enum {
	MAX_NAMED = 3
};

enum mark {
	IS_MATCHED = 1,
	TAKES_LOCK = 2,
	SEEKS_WORK = 4,
	AWAITS_SIGNAL = 8,
};

/* Parts of printed names. */
static const struct {
	const char *text;
	enum mark mark;
} known_functions[] = {
	{"lll_lock_wait", TAKES_LOCK},
	{"mutex_lock", TAKES_LOCK},
	{"mutex_timedlock", TAKES_LOCK},
	{"pthread_rwlock_", TAKES_LOCK},
	{"Mutex::lock", TAKES_LOCK},
	{"ObjectMonitor::enter", TAKES_LOCK},
	{"Synchronizer::enter", TAKES_LOCK},
	{"Lock.lock", TAKES_LOCK},
	{"take_gil", TAKES_LOCK},
	{"ThreadPoolExecutor.getTask", SEEKS_WORK},
	{"ForkJoinPool.awaitWork", SEEKS_WORK},
	{"WorkerThread::run", SEEKS_WORK},
	{"CompileQueue::get", SEEKS_WORK},
	{"VMThread::wait_for_operation", SEEKS_WORK},
	{"WatcherThread::sleep", SEEKS_WORK},
	{"MonitorDeflationThread::", SEEKS_WORK},
	{"ServiceThread::service_thread_entry", SEEKS_WORK},
	{"ConcurrentGCThread::run", SEEKS_WORK},
	{"waitForReferencePendingList", SEEKS_WORK},
	{"ReferenceQueue.remove", SEEKS_WORK},
	{"runtime.stopm", SEEKS_WORK},
	{"runtime.stoplockedm", SEEKS_WORK},
	{"runtime.sysmon", SEEKS_WORK},
	{"runtime.netpoll", SEEKS_WORK},
	{"pthread_cond_", AWAITS_SIGNAL},
	{"Condvar::wait", AWAITS_SIGNAL},
	{"thread::park", AWAITS_SIGNAL},
	{"sem_wait", AWAITS_SIGNAL},
	{"epoll_wait", AWAITS_SIGNAL},
	{"epoll_pwait", AWAITS_SIGNAL},
};

struct marker {
	struct symbolizer *symbolizer;
	uint8_t *of_symbol, *of_node;
	struct id_list path;
};

static uint8_t look_up_marks(struct symbolizer *symbolizer, struct symbol *symbol)
{
	uint8_t marks = IS_MATCHED;
	/* Only root's recordings have the kernel's frames, and the verdict must not depend on that.
	 */
	if (symbol->image->stored.kind == OPA_IMAGE_KERNEL ||
	    symbol->image->stored.kind == OPA_IMAGE_MODULE)
		return marks;
	const char *name = symbol_name(symbolizer, symbol);
	for (size_t i = 0; i < COUNT_OF(known_functions); i++)
		if (strstr(name, known_functions[i].text))
			marks |= (uint8_t)known_functions[i].mark;
	if (strstr(name, "accept") && (text_starts_with(symbol->image->name, "libc.") ||
				       text_starts_with(symbol->image->name, "libpthread")))
		marks |= AWAITS_SIGNAL;
	return marks;
}

static uint8_t symbol_marks(struct marker *marker, struct symbol *symbol)
{
	uint8_t *marks = &marker->of_symbol[symbol->number];
	if (!*marks)
		*marks = look_up_marks(marker->symbolizer, symbol);
	return *marks;
}

/* Native code's inlined functions are left out, as not every tool looks them up. */
static uint8_t node_marks(struct marker *marker, uint32_t node)
{
	const struct stack_node *nodes = marker->symbolizer->profile->nodes.items;
	for (; node >= OPA_UNWIND_COUNT && !marker->of_node[node]; node = nodes[node].parent)
		array_push(&marker->path, node);
	uint8_t marks = marker->of_node[node] | IS_MATCHED;
	while (marker->path.count) {
		node = marker->path.items[--marker->path.count];
		const struct location *location = nodes[node].location;
		marks |= symbol_marks(marker, location->symbol);
		for (size_t i = 0; location->compilation && i < location->frame_count; i++)
			marks |= symbol_marks(marker, location->frames[i].symbol);
		marker->of_node[node] = marks;
	}
	return marks;
}

static const struct event *elapsed_event(const struct profile *profile)
{
	array_for_each(event, &profile->events)
		if ((*event)->stored.is_elapsed)
			return *event;
	return NULL;
}

static void mark_idle_nodes(struct profile *profile, struct symbolizer *symbolizer,
			    const struct event *event)
{
	AUTO_FREE uint8_t *of_symbol = mem_zeroed(profile->symbols.count, 1);
	AUTO_FREE uint8_t *of_node = mem_zeroed(profile->nodes.count, 1);
	struct marker marker = {symbolizer, of_symbol, of_node, {0}};
	double covered_ns = (double)event->covered_ns;
	for (uint32_t node = OPA_UNWIND_COUNT; node < profile->waits.count; node++) {
		const struct node_waits *waits = &profile->waits.items[node];
		struct stack_node *stack = &profile->nodes.items[node];
		if (!waits->total_ns || stack->location->image->stored.kind == OPA_IMAGE_UNSAMPLED)
			continue;
		uint8_t marks = node_marks(&marker, node);
		bool is_endless = (double)waits->longest_ns * (double)event->runs >=
				  ENDLESS_PART * covered_ns;
		bool is_pool =
			marks & AWAITS_SIGNAL && (double)waits->total_ns >= LEAST_POOL * covered_ns;
		stack->is_idle =
			!(marks & TAKES_LOCK) &&
			(marks & SEEKS_WORK || (covered_ns > 0 && (is_endless || is_pool)));
	}
	array_deinit(&marker.path);
}

/* The function that is known to seek work, or else the innermost one that is in no library. */
static struct symbol *waiter_of(struct symbolizer *symbolizer, uint32_t leaf)
{
	const struct stack_node *nodes = symbolizer->profile->nodes.items;
	struct symbol *own = NULL;
	for (uint32_t node = leaf; node >= OPA_UNWIND_COUNT; node = nodes[node].parent) {
		struct symbol *symbol = nodes[node].location->symbol;
		const struct image *image = symbol->image;
		if (look_up_marks(symbolizer, symbol) & SEEKS_WORK)
			return symbol;
		if (!own && (image->stored.kind == OPA_IMAGE_JIT ||
			     (image->stored.kind == OPA_IMAGE_FILE &&
			      !text_starts_with(image->name, "lib"))))
			own = symbol;
	}
	return own ? own : nodes[leaf].location->symbol;
}

/* It is a judgement, so it is laid open. */
static void note_left_out(const struct profile *profile, struct symbolizer *symbolizer)
{
	AUTO(tally_deinit) struct tally waiters = {.width = 1};
	struct cost all = {0}, idle = {0};
	array_for_each(cell, &profile->cells) {
		cost_add(&all, cell->cost);
		if (!profile->nodes.items[cell->node].is_idle)
			continue;
		cost_add(&idle, cell->cost);
		tally_add(&waiters, waiter_of(symbolizer, cell->node)->number, &cell->cost);
	}
	AUTO(buffer_deinit) struct buffer names = {0};
	for (size_t named = 0; named < MIN(waiters.keys.count, MAX_NAMED); named++) {
		size_t most = 0;
		for (size_t row = 1; row < waiters.keys.count; row++)
			if (tally_costs(&waiters, row)->weight >
			    tally_costs(&waiters, most)->weight)
				most = row;
		tally_costs(&waiters, most)->weight = 0;
		buffer_put_text(&names, named ? ", " : "");
		buffer_put_text(
			&names,
			symbol_name(symbolizer, profile->symbols.items[waiters.keys.items[most]]));
	}
	if (idle.weight)
		notes_add(
			symbolizer->notes,
			"note: idle:no leaves out %.2f%% of the time, in %.*s%s; idle:yes shows it",
			cost_percent(idle, all), (int)names.count, (const char *)names.items,
			waiters.keys.count > MAX_NAMED ? " and more" : "");
}

struct error *idle_select(struct profile *profile, struct symbolizer *symbolizer,
			  const struct selection *selection)
{
	const struct event *event = elapsed_event(profile);
	if (event)
		mark_idle_nodes(profile, symbolizer, event);
	bool keeps_idle = selection_allows_number(selection, TAG_IDLE, true);
	if (keeps_idle == selection_allows_number(selection, TAG_IDLE, false))
		return NULL;
	if (!keeps_idle)
		note_left_out(profile, symbolizer);
	size_t kept = 0;
	array_for_each(cell, &profile->cells)
		if (profile->nodes.items[cell->node].is_idle == keeps_idle)
			profile->cells.items[kept++] = *cell;
	if (!kept && profile->cells.count)
		return error_create("no sample files found: profile specification too strict? %s",
				    keeps_idle ? "No thread is idle in a recording made with --wall"
					       : "All of the time is idle");
	profile->cells.count = kept;
	return NULL;
}

void idle_suggest(const struct profile *profile, const struct selection *selection,
		  struct notes *notes)
{
	if (selection->texts[TAG_IDLE].count || !profile->waits.count)
		return;
	struct cost all = {0}, idle = {0};
	array_for_each(cell, &profile->cells) {
		cost_add(&all, cell->cost);
		if (profile->nodes.items[cell->node].is_idle)
			cost_add(&idle, cell->cost);
	}
	if (cost_percent(idle, all) >= 100 * SUGGESTED_FROM && idle.weight < all.weight)
		notes_add(notes,
			  "note: %.2f%% of the time is of idle threads; idle:no leaves it out",
			  cost_percent(idle, all));
}
