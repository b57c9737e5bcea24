/* A perf.data, through opimport. Whatever that writes must be a whole archive. */
#include <sys/mman.h>

#include "format/archive/reader.h"
#include "format/base/file.h"
#include "record/opimport/perf/import.h"
#include "tests/fuzz/fuzz.h"

static void check_archive(int fd, uint64_t expected_samples)
{
	AUTO(buffer_deinit) struct buffer bytes = {0};
	FUZZ_CHECK(lseek(fd, 0, SEEK_SET) == 0 && !file_read_to_end(fd, "", SIZE_MAX / 2, &bytes));
	fuzz_file(bytes.items, bytes.count);
	struct opa_reader *reader = NULL;
	FUZZ_CHECK(!opa_reader_create(fuzz_file_path(), &reader));
	uint64_t samples = 0;
	for (struct opa_read_sample sample; opa_reader_next(reader, &sample);)
		samples++;
	FUZZ_CHECK(!opa_reader_check(reader) && samples == expected_samples);
	opa_reader_destroy(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_begin();
	fuzz_file(data, size);
	char name[] = "archive";
	AUTO_CLOSE int fd = memfd_create(name, MFD_CLOEXEC);
	struct import import = {.input_path = fuzz_file_path(), .output = {.fd = fd, .path = name}};
	struct error *error = perf_import(&import);
	if (!error)
		check_archive(fd, import.samples);
	if (!error && import.samples)
		fuzz_count_result();
	error_destroy(error);
	notes_deinit(&import.notes);
	return 0;
}
