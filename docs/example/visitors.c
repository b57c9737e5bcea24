/* Counts the distinct visitors in an invented access log. docs/example.md finds out why it is slow.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	REQUESTS = 1000000,
	BUCKETS = 16384
};

struct visitor {
	struct visitor *next;
	char address[16];
};

static struct visitor *buckets[BUCKETS];

static unsigned bucket_of(const char *address)
{
	unsigned hash = 0;
	for (; *address; address++)
		hash = hash + (unsigned char)*address;
	return hash % BUCKETS;
}

/* Returns 1 if the visitor is new. */
int remember(const char *address)
{
	struct visitor **bucket = &buckets[bucket_of(address)];
	for (const struct visitor *known = *bucket; known; known = known->next)
		if (strcmp(known->address, address) == 0)
			return 0;
	struct visitor *visitor = malloc(sizeof(*visitor));
	if (!visitor)
		abort();
	snprintf(visitor->address, sizeof(visitor->address), "%s", address);
	visitor->next = *bucket;
	*bucket = visitor;
	return 1;
}

int main(void)
{
	int count = 0;
	for (unsigned request = 0; request < REQUESTS; request++) {
		char address[16];
		snprintf(address, sizeof(address), "10.0.%u.%u", request % 31, request % 251);
		count += remember(address);
	}
	printf("%d visitors\n", count);
	return 0;
}
