#include "format/archive/read_ahead.h"

#include <pthread.h>
#include <sched.h>
#include <sys/param.h>

#include "format/base/memory.h"

/* More would only wait for the reader, and each holds a segment. */
enum {
	MAX_THREADS = 4
};

struct result {
	bool is_done;
	struct decoded_segment *segment;
};

struct read_ahead {
	const struct segment_job *jobs;
	size_t count, thread_count;
	pthread_t threads[MAX_THREADS];
	pthread_mutex_t lock; /* for all that follows */
	pthread_cond_t changed;
	struct result *results;
	size_t started, taken, window;
	bool is_stopped;
};

/* With the lock held: does the next job if it is near enough, and else waits for a change. */
static void work_or_wait(struct read_ahead *ahead)
{
	if (ahead->started == ahead->count || ahead->started >= ahead->taken + ahead->window) {
		pthread_cond_wait(&ahead->changed, &ahead->lock);
		return;
	}
	size_t number = ahead->started++;
	pthread_mutex_unlock(&ahead->lock);
	struct decoded_segment *segment = decoded_segment_create(&ahead->jobs[number]);
	pthread_mutex_lock(&ahead->lock);
	ahead->results[number] = (struct result){true, segment};
	pthread_cond_broadcast(&ahead->changed);
}

static void *serve(void *context)
{
	struct read_ahead *ahead = context;
	pthread_mutex_lock(&ahead->lock);
	while (!ahead->is_stopped && ahead->started < ahead->count)
		work_or_wait(ahead);
	pthread_mutex_unlock(&ahead->lock);
	return NULL;
}

struct read_ahead *read_ahead_create(const struct segment_job *jobs, size_t count)
{
	cpu_set_t cpus;
	size_t usable =
		sched_getaffinity(0, sizeof(cpus), &cpus) ? SIZE_MAX : (size_t)CPU_COUNT(&cpus);
	size_t wanted = MIN(MIN(usable, MAX(count, 1)) - 1, MAX_THREADS);
	struct read_ahead *ahead = mem_zeroed(1, sizeof(*ahead));
	*ahead = (struct read_ahead){jobs,
				     count,
				     .lock = PTHREAD_MUTEX_INITIALIZER,
				     .changed = PTHREAD_COND_INITIALIZER,
				     .results = mem_zeroed(count + 1, sizeof(struct result)),
				     .window = wanted + 1};
	while (ahead->thread_count < wanted &&
	       pthread_create(&ahead->threads[ahead->thread_count], NULL, serve, ahead) == 0)
		ahead->thread_count++;
	return ahead;
}

void read_ahead_destroy(struct read_ahead *ahead)
{
	pthread_mutex_lock(&ahead->lock);
	ahead->is_stopped = true;
	pthread_cond_broadcast(&ahead->changed);
	pthread_mutex_unlock(&ahead->lock);
	for (size_t i = 0; i < ahead->thread_count; i++)
		pthread_join(ahead->threads[i], NULL);
	for (size_t i = ahead->taken; i < ahead->started; i++)
		decoded_segment_destroy(ahead->results[i].segment);
	free(ahead->results);
	free(ahead);
}

static struct decoded_segment *take_next(struct read_ahead *ahead)
{
	pthread_mutex_lock(&ahead->lock);
	while (!ahead->results[ahead->taken].is_done)
		work_or_wait(ahead);
	struct decoded_segment *segment = ahead->results[ahead->taken++].segment;
	pthread_cond_broadcast(&ahead->changed);
	pthread_mutex_unlock(&ahead->lock);
	return segment;
}

struct decoded_segment *read_ahead_take(struct read_ahead *ahead, size_t file, uint64_t offset)
{
	/* Only this thread changes `taken`. */
	while (ahead->taken < ahead->count) {
		const struct segment_job *job = &ahead->jobs[ahead->taken];
		int order = job->file != file ? COMPARE(job->file, file)
					      : COMPARE(job->place.offset, offset);
		if (order > 0)
			break;
		struct decoded_segment *segment = take_next(ahead);
		if (order == 0)
			return segment;
		decoded_segment_destroy(segment);
	}
	return NULL;
}
