/* What the fuzz targets share. See docs/trust.md. */
#ifndef OPKIT_FUZZ_FUZZ_H
#define OPKIT_FUZZ_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each target has one. libFuzzer calls it, or mutator.c does. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Call it first: an input that takes seconds of CPU time then counts as a crash. */
void fuzz_begin(void);

#define FUZZ_CHECK(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* Replaces the contents of the one scratch file, which stays open. */
int fuzz_file(const void *bytes, size_t size);
const char *fuzz_file_path(void);

/* Both read all that they are given, so that a sanitizer can object. NULL is allowed. */
void fuzz_touch(const void *bytes, size_t size);
void fuzz_touch_text(const char *text);

/* The input has come through to a result, which shows that the seeds are still valid. */
void fuzz_count_result(void);
uint64_t fuzz_results(void);

#endif
