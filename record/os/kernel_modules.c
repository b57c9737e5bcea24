#include "record/os/kernel_modules.h"

#include <sys/stat.h>

#include "format/base/buffer.h"
#include "record/os/host.h"
#include "record/os/kernel_lists.h"

static uint64_t inode_of(const char *directory)
{
	struct stat status;
	return stat(directory, &status) == 0 ? status.st_ino : 0;
}

void kernel_modules_deinit(struct kernel_modules *modules)
{
	array_for_each(module, &modules->loaded)
		free(module->directory);
	array_deinit(&modules->loaded);
}

static struct kernel_module *find(const struct kernel_modules *modules, const char *name,
				  size_t length)
{
	array_for_each(module, &modules->loaded) {
		const char *own = module->directory + strlen(modules->directories) + 1;
		if (strncmp(own, name, length) == 0 && !own[length])
			return module;
	}
	return NULL;
}

struct kernel_module *kernel_modules_find(const struct kernel_modules *modules, const char *name)
{
	return strlen(name) > 2 ? find(modules, name + 1, strlen(name) - 2) : NULL;
}

bool kernel_modules_update(struct kernel_modules *modules, const char *path)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	AUTO(string_list_deinit) struct string_list names = {0};
	kernel_list_live_modules(path, &text, &names);
	struct kernel_modules fresh = {.directories = modules->directories, .is_listed = true};
	bool has_changed = !modules->is_listed || names.count != modules->loaded.count;
	array_for_each(name, &names) {
		struct kernel_module module = {
			.directory = mem_printf("%s/%s", modules->directories, *name)};
		module.inode = inode_of(module.directory);
		const struct kernel_module *known = find(modules, *name, strlen(*name));
		bool is_known = known && known->inode == module.inode;
		module.since_ns = is_known ? known->since_ns : host_time_ns(CLOCK_MONOTONIC);
		has_changed |= !is_known;
		array_push(&fresh.loaded, module);
	}
	kernel_modules_deinit(has_changed ? modules : &fresh);
	if (has_changed)
		*modules = fresh;
	return has_changed;
}

bool kernel_module_was_loaded(struct kernel_module *module, uint64_t time_ns)
{
	if (!module || !module->inode || time_ns < module->since_ns)
		return false;
	if (time_ns <= __atomic_load_n(&module->seen_ns, __ATOMIC_RELAXED))
		return true;
	uint64_t now_ns = host_time_ns(CLOCK_MONOTONIC);
	if (__atomic_load_n(&module->has_gone, __ATOMIC_RELAXED) ||
	    inode_of(module->directory) != module->inode) {
		__atomic_store_n(&module->has_gone, true, __ATOMIC_RELAXED);
		return false;
	}
	__atomic_store_n(&module->seen_ns, now_ns, __ATOMIC_RELAXED);
	return true;
}
