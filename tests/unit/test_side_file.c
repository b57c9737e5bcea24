/* The files that agents keep in other people's processes. */
#include <fcntl.h>

#include "agent/side_file.h"
#include "tests/unit/support.h"

static void a_closed_standard_stream_stays_closed(void **state)
{
	(void)state;
	close(STDIN_FILENO);
	int fd = -1;
	assert_non_null(side_file_map(8, &fd));
	assert_true(fd > STDERR_FILENO);
	assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
	assert_int_equal(fcntl(STDIN_FILENO, F_GETFD), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_closed_standard_stream_stays_closed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
