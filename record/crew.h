/* Threads that wait to run one function together with their caller. */
#ifndef OPKIT_RECORD_CREW_H
#define OPKIT_RECORD_CREW_H

enum {
	CREW_MAX_SIZE = 64
};

struct crew;

/* `size` counts the caller. The crew is smaller if threads cannot be had. */
struct crew *crew_create(unsigned size);
void crew_destroy(struct crew *crew);

unsigned crew_size(const struct crew *crew);
/* Returns when every member has run it. The caller is member 0. */
void crew_run(struct crew *crew, void (*work)(void *context, unsigned member), void *context);

#endif
