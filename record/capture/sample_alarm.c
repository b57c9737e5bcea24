#include "record/capture/sample_alarm.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "format/base/memory.h"
#include "format/base/sorter.h"

static sigset_t alarm_signal(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGIO);
	return set;
}

void sample_alarm_init(struct sample_alarm *alarm, const struct event_set_list *sets)
{
	const sigset_t set = alarm_signal();
	*alarm = (struct sample_alarm){sets, signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC), false,
				       false};
}

void sample_alarm_deinit(struct sample_alarm *alarm)
{
	if (alarm->sets)
		fd_close_at(&alarm->fd);
}

void sample_alarm_set(void *context, bool is_on)
{
	struct sample_alarm *alarm = context;
	if (is_on == alarm->is_on)
		return;
	alarm->is_on = is_on;
	alarm->was_on = true;
	const sigset_t blocked = alarm_signal();
	pthread_sigmask(SIG_BLOCK, &blocked, NULL);
	const struct f_owner_ex owner = {F_OWNER_TID, gettid()};
	array_for_each(set, alarm->sets) {
		if ((*set)->role != ROLE_SAMPLING && (*set)->role != ROLE_SHORT_TASKS)
			continue;
		array_for_each(fd, &(*set)->fds)
			if (fcntl(*fd, F_SETOWN_EX, &owner) == 0)
				fcntl(*fd, F_SETFL, is_on ? O_ASYNC : 0);
	}
}

/* A sample that came during this round waits for the next one. */
static uint64_t take_signal(void *state, struct sorter *sorter)
{
	(void)sorter;
	const struct sample_alarm *alarm = state;
	struct signalfd_siginfo taken;
	while (alarm->was_on && read(alarm->fd, &taken, sizeof(taken)) < 0 && errno == EINTR)
		continue;
	return 0;
}

struct source sample_alarm_source(struct sample_alarm *alarm)
{
	static const struct source_ops ops = {.poll = take_signal};
	return (struct source){
		.kind = SOURCE_SUPPLEMENT, .ops = &ops, .state = alarm, .fd = alarm->fd};
}
