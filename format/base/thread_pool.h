/* Threads that wait to run one function together with their caller. */
#ifndef OPKIT_BASE_THREAD_POOL_H
#define OPKIT_BASE_THREAD_POOL_H

enum {
	THREAD_POOL_MAX_SIZE = 64
};

struct thread_pool;

/* `size` counts the caller. The pool is smaller if threads cannot be had. */
struct thread_pool *thread_pool_create(unsigned size);
void thread_pool_destroy(struct thread_pool *pool);

unsigned thread_pool_size(const struct thread_pool *pool);
/* Returns when every worker has run it. The caller is worker 0. */
void thread_pool_run(struct thread_pool *pool, void (*work)(void *context, unsigned worker),
		     void *context);

#endif
