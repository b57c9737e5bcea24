#include "format/base/thread_pool.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

#include "format/base/memory.h"

struct worker {
	struct thread_pool *pool;
	pthread_t thread;
	sem_t go;
};

struct thread_pool {
	unsigned size;
	void (*work)(void *context, unsigned worker); /* NULL to end the threads */
	void *context;
	sem_t done;
	struct worker workers[]; /* the first is not used */
};

static void *serve(void *context)
{
	struct worker *worker = context;
	struct thread_pool *pool = worker->pool;
	while (TEMP_FAILURE_RETRY(sem_wait(&worker->go)) == 0 && pool->work) {
		pool->work(pool->context, (unsigned)(worker - pool->workers));
		sem_post(&pool->done);
	}
	return NULL;
}

struct thread_pool *thread_pool_create(unsigned size)
{
	struct thread_pool *pool = mem_zeroed(1, sizeof(*pool) + size * sizeof(struct worker));
	sem_init(&pool->done, 0, 0);
	for (pool->size = 1; pool->size < size; pool->size++) {
		struct worker *worker = &pool->workers[pool->size];
		worker->pool = pool;
		sem_init(&worker->go, 0, 0);
		if (pthread_create(&worker->thread, NULL, serve, worker) != 0)
			break;
	}
	return pool;
}

void thread_pool_destroy(struct thread_pool *pool)
{
	if (!pool)
		return;
	pool->work = NULL;
	for (unsigned i = 1; i < pool->size; i++) {
		sem_post(&pool->workers[i].go);
		pthread_join(pool->workers[i].thread, NULL);
	}
	free(pool);
}

unsigned thread_pool_size(const struct thread_pool *pool)
{
	return pool->size;
}

void thread_pool_run(struct thread_pool *pool, void (*work)(void *context, unsigned worker),
		     void *context)
{
	pool->work = work;
	pool->context = context;
	for (unsigned i = 1; i < pool->size; i++)
		sem_post(&pool->workers[i].go);
	work(context, 0);
	for (unsigned i = 1; i < pool->size; i++)
		TEMP_FAILURE_RETRY(sem_wait(&pool->done));
}
