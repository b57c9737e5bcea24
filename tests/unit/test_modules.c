/* Names of the kernel's modules and BPF programs, from an invented /proc and /sys. */
#include <stdio.h>
#include <sys/stat.h>

#include "record/images/kernel.h"
#include "record/os/host.h"
#include "tests/unit/support.h"

#define MODULE_ADDR 0xffffffffc0011010

struct rig {
	struct scratch symbols, list;
	char root[32];
	unsigned loadings;
	struct kernel kernel;
};

static uint64_t now_ns(void)
{
	return host_time_ns(CLOCK_MONOTONIC);
}

static void rewrite(const struct scratch *file, char *text)
{
	assert_int_equal(ftruncate(file->fd, 0), 0);
	assert_int_equal(pwrite(file->fd, text, strlen(text), 0), strlen(text));
	free(text);
}

/* The directory is set aside, so that its inode number is not used again. */
static void unload(struct rig *rig, const char *module)
{
	AUTO_FREE char *directory = mem_printf("%s/%s", rig->root, module);
	AUTO_FREE char *aside = mem_printf("%s/%u", rig->root, rig->loadings++);
	assert_int_equal(rename(directory, aside), 0);
}

static void load(struct rig *rig, const char *module, const char *function, const char *state)
{
	AUTO_FREE char *directory = mem_printf("%s/%s", rig->root, module);
	mkdir(directory, 0700);
	rewrite(&rig->list, mem_printf("%s 4096 0 - %s 0xffffffffc0011000\n", module, state));
	rewrite(&rig->symbols, mem_printf("ffffffff81000000 T _stext\n"
					  "ffffffff81000200 T _etext\n"
					  "ffffffffc0011000 t %s\t[%s]\n"
					  "ffffffffc0009000 t bpf_prog_1\t[bpf]\n",
					  function, module));
}

static void list_modules(struct rig *rig)
{
	kernel_check_modules(&rig->kernel, rig->list.path);
}

static void rig_init(struct rig *rig)
{
	*rig = (struct rig){.symbols = scratch_create(NULL, 0),
			    .list = scratch_create(NULL, 0),
			    .root = "/tmp/opkit-modules-XXXXXX"};
	assert_non_null(mkdtemp(rig->root));
	kernel_init(&rig->kernel, rig->symbols.path, (struct identity){0});
	rig->kernel.modules.directories = rig->root;
	rig->kernel.hears_of_new_code = true;
	load(rig, "one", "old_work", "Live");
	list_modules(rig);
}

static void rig_deinit(struct rig *rig)
{
	while (rig->loadings--) {
		AUTO_FREE char *aside = mem_printf("%s/%u", rig->root, rig->loadings);
		rmdir(aside);
	}
	rmdir(rig->root);
	kernel_deinit(&rig->kernel);
	scratch_destroy(&rig->symbols);
	scratch_destroy(&rig->list);
}

static const char *name_at(struct rig *rig, uint64_t addr, uint64_t time_ns)
{
	const struct opa_frame *known = kernel_known_frame(&rig->kernel, addr, false, time_ns);
	rig->kernel.record_ns = time_ns;
	const struct opa_frame *frame = kernel_frame(&rig->kernel, addr, false);
	assert_true(!known || known == frame);
	return frame->function->name;
}

static void a_successor_at_the_same_address_lends_and_gets_no_names(void **state)
{
	(void)state;
	static const char *const successors[] = {"one", "other"};
	for (size_t i = 0; i < COUNT_OF(successors); i++) {
		AUTO(rig_deinit) struct rig rig;
		rig_init(&rig);
		assert_string_equal(name_at(&rig, MODULE_ADDR, now_ns()), "old_work");
		uint64_t before_ns = now_ns();
		unload(&rig, "one");
		load(&rig, successors[i], "new_work", "Live");
		assert_string_equal(name_at(&rig, MODULE_ADDR, now_ns()), "");
		list_modules(&rig);
		assert_string_equal(name_at(&rig, MODULE_ADDR, before_ns), "");
		assert_string_equal(name_at(&rig, MODULE_ADDR, now_ns()), "new_work");
		unload(&rig, successors[i]);
	}
}

static void symbols_that_are_read_after_a_reload_name_no_earlier_sample(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig);
	uint64_t before_ns = now_ns();
	unload(&rig, "one");
	load(&rig, "one", "new_work", "Live");
	assert_string_equal(name_at(&rig, MODULE_ADDR, before_ns), "");
	unload(&rig, "one");
}

static void a_module_is_named_once_it_has_finished_loading(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig);
	unload(&rig, "one");
	load(&rig, "other", "init_module", "Loading");
	list_modules(&rig);
	assert_string_equal(name_at(&rig, MODULE_ADDR, now_ns()), "");
	load(&rig, "other", "new_work", "Live");
	list_modules(&rig);
	uint64_t waiting_ns = now_ns();
	list_modules(&rig);
	assert_string_equal(name_at(&rig, MODULE_ADDR, waiting_ns), "new_work");
	unload(&rig, "other");
}

static void a_listed_program_does_not_name_the_code_after_it(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig);
	assert_string_equal(name_at(&rig, 0xffffffffc0009010, now_ns()), "bpf_prog_1");
	assert_string_equal(name_at(&rig, 0xffffffffc000a010, now_ns()), "");
	unload(&rig, "one");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_successor_at_the_same_address_lends_and_gets_no_names),
		cmocka_unit_test(symbols_that_are_read_after_a_reload_name_no_earlier_sample),
		cmocka_unit_test(a_module_is_named_once_it_has_finished_loading),
		cmocka_unit_test(a_listed_program_does_not_name_the_code_after_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
