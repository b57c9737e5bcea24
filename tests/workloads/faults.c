/*
 * Usage: faults PAGES NAPS
 *        faults PAGES THREADS LATE_THREADS
 * The first form takes a page fault for each page, and a context switch for each nap. The second
 * starts the threads and prints a line. It then starts the late ones a millisecond apart, among
 * others that end at once. At the end of its input, it starts one more, and each takes the faults.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	MAX_THREADS = 1000
};

static size_t page_count;

static void *touch_pages(void *unused)
{
	size_t page_size = (size_t)getpagesize(), size = page_count * page_size;
	char *pages =
		mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pages == MAP_FAILED)
		abort();
	madvise(pages, size, MADV_NOHUGEPAGE);
	for (size_t offset = 0; offset < size; offset += page_size)
		((volatile char *)pages)[offset] = 1;
	munmap(pages, size + 1);
	return unused;
}

static void *touch_pages_after_input(void *unused)
{
	for (char byte; read(STDIN_FILENO, &byte, 1) > 0;)
		continue;
	return touch_pages(unused);
}

static void *do_nothing(void *unused)
{
	return unused;
}

static pthread_t start(void *(*function)(void *))
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, function, NULL) != 0)
		abort();
	return thread;
}

static void run_threads(size_t early_count, size_t late_count)
{
	pthread_t threads[MAX_THREADS];
	size_t count = 0;
	if (early_count + late_count > MAX_THREADS)
		abort();
	while (count < early_count)
		threads[count++] = start(touch_pages_after_input);
	puts("ready");
	fflush(stdout);
	for (size_t i = 0; i < late_count; i++) {
		threads[count++] = start(touch_pages_after_input);
		pthread_join(start(do_nothing), NULL);
		usleep(1000);
	}
	while (count)
		pthread_join(threads[--count], NULL);
	pthread_join(start(touch_pages), NULL);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	page_count = strtoul(argv[1], NULL, 10);
	size_t count = strtoul(argv[2], NULL, 10);
	if (argc > 3) {
		run_threads(count, strtoul(argv[3], NULL, 10));
		return 0;
	}
	touch_pages(NULL);
	while (count--)
		usleep(200);
	return 0;
}
