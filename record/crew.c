#include "record/crew.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

#include "format/base/memory.h"

struct member {
	struct crew *crew;
	pthread_t thread;
	sem_t go;
};

struct crew {
	unsigned size;
	void (*work)(void *context, unsigned member); /* NULL to end the threads */
	void *context;
	sem_t done;
	struct member members[]; /* the first is not used */
};

static void *serve(void *context)
{
	struct member *member = context;
	struct crew *crew = member->crew;
	while (TEMP_FAILURE_RETRY(sem_wait(&member->go)) == 0 && crew->work) {
		crew->work(crew->context, (unsigned)(member - crew->members));
		sem_post(&crew->done);
	}
	return NULL;
}

struct crew *crew_create(unsigned size)
{
	struct crew *crew = mem_zeroed(1, sizeof(*crew) + size * sizeof(struct member));
	sem_init(&crew->done, 0, 0);
	for (crew->size = 1; crew->size < size; crew->size++) {
		struct member *member = &crew->members[crew->size];
		member->crew = crew;
		sem_init(&member->go, 0, 0);
		if (pthread_create(&member->thread, NULL, serve, member) != 0)
			break;
	}
	return crew;
}

void crew_destroy(struct crew *crew)
{
	if (!crew)
		return;
	crew->work = NULL;
	for (unsigned i = 1; i < crew->size; i++) {
		sem_post(&crew->members[i].go);
		pthread_join(crew->members[i].thread, NULL);
	}
	free(crew);
}

unsigned crew_size(const struct crew *crew)
{
	return crew->size;
}

void crew_run(struct crew *crew, void (*work)(void *context, unsigned member), void *context)
{
	crew->work = work;
	crew->context = context;
	for (unsigned i = 1; i < crew->size; i++)
		sem_post(&crew->members[i].go);
	work(context, 0);
	for (unsigned i = 1; i < crew->size; i++)
		TEMP_FAILURE_RETRY(sem_wait(&crew->done));
}
