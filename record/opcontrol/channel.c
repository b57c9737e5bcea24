#include "record/opcontrol/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "format/archive/session.h"

#define SOCKET_NAME "control"

enum {
	LARGEST_PACKET = 64 << 10,
	ANSWER_TIMEOUT_S = 120,
	EXIT_TIMEOUT_MS = 10000,
	RETRY_INTERVAL_MS = 10,
	MOST_TRIES = 1000,
};

void packet_add(struct buffer *packet, int letter, const char *text)
{
	buffer_put_u8(packet, (uint8_t)letter);
	buffer_put_string(packet, text);
}

void packet_send(int fd, const struct buffer *packet)
{
	send(fd, packet->items, packet->count < LARGEST_PACKET ? packet->count : LARGEST_PACKET,
	     MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool packet_receive(int fd, struct buffer *ret)
{
	ret->count = 0;
	array_reserve(ret, LARGEST_PACKET + 1);
	ssize_t size;
	/* A refusal is sent without reading the request, and so comes after a reset. */
	do {
		errno = 0;
		size = recv(fd, ret->items, LARGEST_PACKET, 0);
	} while (size < 0 && (errno == ECONNRESET || errno == EINTR));
	ret->count = size > 0 ? (size_t)size : 0;
	ret->items[ret->count] = 0;
	return size > 0;
}

/* An address has room for only 108 bytes of path. */
static struct sockaddr_un address_in(const struct session_lock *lock)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SOCKET_NAME,
		 lock->directory_fd);
	return address;
}

void channel_remove(const struct session_lock *lock)
{
	struct stat status;
	if (fstatat(lock->directory_fd, SOCKET_NAME, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    S_ISSOCK(status.st_mode))
		unlinkat(lock->directory_fd, SOCKET_NAME, 0);
}

struct error *channel_listen(const struct session_lock *lock, int *fd_ret)
{
	channel_remove(lock);
	const struct sockaddr_un address = address_in(lock);
	int fd = *fd_ret = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	/* Linux gives the file the mode that the socket has when it is bound. */
	if (fd < 0 || fchmod(fd, 0600) != 0 ||
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)) != 0 ||
	    listen(fd, SOMAXCONN) != 0)
		return error_from_errno("cannot create the socket %s/" SOCKET_NAME,
					lock->directory);
	return NULL;
}

static uid_t peer_of(int fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);
	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.uid : (uid_t)-1;
}

bool channel_is_from_owner(int fd)
{
	uid_t peer = peer_of(fd);
	return peer == 0 || peer == geteuid();
}

/* Root may control another user's daemon, but not be answered by one who has no samples here. */
static bool is_trusted(const struct session_lock *lock, int fd)
{
	struct stat samples;
	return channel_is_from_owner(fd) ||
	       (geteuid() == 0 && fstatat(lock->directory_fd, SESSION_SAMPLES, &samples, 0) == 0 &&
		samples.st_uid == peer_of(fd));
}

/* The reply stays empty if nobody listens, or the daemon ends without answering. */
static struct error *exchange(const struct session_lock *lock, const struct buffer *request,
			      struct buffer *reply)
{
	const struct sockaddr_un address = address_in(lock);
	const struct timeval timeout = {.tv_sec = ANSWER_TIMEOUT_S};
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) != 0 ||
	    connect(fd, (const struct sockaddr *)&address, sizeof(address)) != 0)
		return errno == ENOENT || errno == ECONNREFUSED
			       ? NULL
			       : error_from_errno("cannot reach the daemon in %s", lock->directory);
	if (!is_trusted(lock, fd))
		return error_create("%s/" SOCKET_NAME " is served by another user (uid %u), so it "
				    "is not yours to use",
				    lock->directory, (unsigned)peer_of(fd));
	packet_send(fd, request);
	if (!packet_receive(fd, reply) && errno)
		return error_create("the daemon in %s has not answered in %d seconds",
				    lock->directory, ANSWER_TIMEOUT_S);
	/* It hangs up at once, or after a shutdown by exiting. */
	poll(&(struct pollfd){fd, POLLIN, 0}, 1, EXIT_TIMEOUT_MS);
	return NULL;
}

static struct error *deliver(const struct buffer *reply, struct notes *notes)
{
	struct error *error = NULL;
	const char *end = (const char *)reply->items + reply->count;
	for (const char *item = (const char *)reply->items; item < end; item += strlen(item) + 1) {
		if (*item == REPLY_OUTPUT)
			puts(item + 1);
		else if (*item == REPLY_NOTE)
			notes_add(notes, "%s", item + 1);
		else if (*item == REPLY_ERROR && !error)
			error = error_create("%s", item + 1);
	}
	return error;
}

struct error *channel_ask(struct session_lock *lock, bool takes_lock, enum request request,
			  const char *argument, struct notes *notes)
{
	AUTO(buffer_deinit) struct buffer packet = {0}, reply = {0};
	packet_add(&packet, (int)request, argument);
	/* A holder who does not answer is a command at work, or a daemon that is starting or
	 * ending. */
	for (int tries = 0; tries < MOST_TRIES; tries++) {
		TRY(session_lock_try(lock, takes_lock));
		if (lock->state != LOCK_THEIRS)
			return NULL;
		TRY(exchange(lock, &packet, &reply));
		if (reply.count)
			return deliver(&reply, notes);
		poll(NULL, 0, RETRY_INTERVAL_MS);
	}
	return error_create(
		"%s is locked, but nothing answers at its socket; kill the process whose "
		"pid is in its lock file",
		lock->directory);
}
