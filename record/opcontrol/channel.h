/*
 * The daemon's socket. A connection carries one packet each way, so neither side ever waits for the
 * rest of a message. A packet is a series of items, each a letter and a NUL-terminated text.
 */
#ifndef OPKIT_OPCONTROL_CHANNEL_H
#define OPKIT_OPCONTROL_CHANNEL_H

#include "format/base/buffer.h"
#include "format/base/notes.h"
#include "record/opcontrol/lock.h"

/* A request is one item. */
enum request {
	REQUEST_START = 's',
	REQUEST_DUMP = 'd',
	REQUEST_STOP = 't',
	REQUEST_SHUTDOWN = 'h',
	REQUEST_RESET = 'r',
	REQUEST_SAVE = 'n', /* with the name */
	REQUEST_STATUS = '?',
	REQUEST_NOTHING = '.', /* to learn whether it is there */
};

enum reply_item {
	REPLY_OUTPUT = 'o',
	REPLY_ERROR = 'e',
	REPLY_NOTE = 'n',
	REPLY_END = '.', /* so that no reply is empty */
};

void packet_add(struct buffer *packet, int letter, const char *text);
/* Never waits. A peer that has gone is no concern of the sender's. */
void packet_send(int fd, const struct buffer *packet);
/* False at the end of the connection, or with errno set. A NUL follows the packet. */
bool packet_receive(int fd, struct buffer *ret);

/* These two are for the holder of the lock. The descriptor does not block. */
struct error *channel_listen(const struct session_lock *lock, int *fd_ret);
void channel_remove(const struct session_lock *lock);

/* Whether the peer is this user or root. */
bool channel_is_from_owner(int fd);

/*
 * Has the daemon of a session directory do something, and prints what it has for stdout. If there
 * is none, the lock's state is not LOCK_THEIRS afterwards; with `takes_lock` it is LOCK_OURS,
 * provided that the directory exists.
 */
struct error *channel_ask(struct session_lock *lock, bool takes_lock, enum request request,
			  const char *argument, struct notes *notes);

#endif
