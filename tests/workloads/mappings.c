/* Code that is not simply mapped from a file at the start. The arguments are what to do, in turn.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "spin.h"

enum {
	PAGE = 4096,
	MS = 60,
	READ_WRITE = PROT_READ | PROT_WRITE,
	READ_EXECUTE = PROT_READ | PROT_EXEC,
};

static char **words;
static void *plugin;

/* The linker marks the start of a section that is named like this. */
extern char __start_own_page[]; /* NOLINT(bugprone-reserved-identifier,cert-*) */

KEPT __attribute__((section("own_page"), aligned(PAGE))) static void hot(void)
{
	SPIN_MS(MS);
}

/* As programs do to get huge pages. */
static void move_to_anonymous_memory(int changes_it)
{
	static char copy[PAGE];
	memcpy(copy, __start_own_page, PAGE);
	copy[PAGE - 1] ^= (char)changes_it;
	if (mmap(__start_own_page, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		 0) == MAP_FAILED)
		abort();
	mprotect(memcpy(__start_own_page, copy, PAGE), PAGE, READ_EXECUTE);
}

static int copy_to_memory(const char *path)
{
	int copy = memfd_create("copy", 0);
	if (sendfile(copy, open(path, O_RDONLY), NULL, 1 << 30) <= 0)
		abort();
	return copy;
}

/* More mappings than the recorder's ring holds. */
static void flood(void)
{
	int fd = open("/proc/self/exe", O_RDONLY);
	for (int i = 0; i < 10000; i++)
		munmap(mmap(NULL, PAGE, READ_EXECUTE, MAP_PRIVATE, fd, 0), PAGE);
}

static void load_from_memory(const char *path)
{
	char link[32];
	snprintf(link, sizeof(link), "/proc/self/fd/%d", copy_to_memory(path));
	plugin = dlopen(link, RTLD_NOW);
}

static void run_plugin(void)
{
	union {
		void *symbol;
		void (*run)(long ms);
	} entry = {dlsym(plugin, "plugin_run")};
	entry.run(MS);
}

/* `first` is NULL, or the thread whose end it waits for. */
static void *obey(void *first)
{
	static pthread_t self, other;
	if (first)
		pthread_join(*(pthread_t *)first, NULL);
	while (*words) {
		const char *word = *words++;
		if (strcmp(word, "hot") == 0)
			hot();
		if (strcmp(word, "move") == 0 || strcmp(word, "replace") == 0)
			move_to_anonymous_memory(word[0] == 'r');
		if (strcmp(word, "memfd") == 0)
			fexecve(copy_to_memory("/proc/self/exe"), words - 1, environ);
		if (strcmp(word, "flood") == 0)
			flood();
		if (strcmp(word, "load") == 0)
			plugin = dlopen(*words++, RTLD_NOW);
		if (strcmp(word, "load-memfd") == 0)
			load_from_memory(*words++);
		if (strcmp(word, "plugin") == 0)
			run_plugin();
		if (strcmp(word, "pause") == 0 && dprintf(STDOUT_FILENO, "%d\n", (int)getpid()) > 0)
			getchar();
		if (strcmp(word, "orphan") == 0) {
			self = pthread_self();
			pthread_create(&other, NULL, obey, &self);
			pthread_exit(NULL);
		}
	}
	return NULL;
}

int main(int argc, char **argv)
{
	words = argv + (argc > 0);
	obey(NULL);
	return 0;
}

/* Nothing else may share hot's page. */
__asm__(".pushsection own_page, \"ax\"; .subsection 1; .balign 4096; .popsection");
