#include "record/pipeline/mapping_check.h"

#include <limits.h>
#include <sys/param.h>
#include <zlib.h>

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/text.h"
#include "format/elf/binary.h"
#include "format/elf/elf_file.h"
#include "record/images/image.h"
#include "record/images/mapped_file.h"
#include "record/os/host.h"
#include "record/os/maps_snapshot.h"
#include "record/os/proc_files.h"
#include "record/stream/perf_record.h"

enum {
	/* Reading a process's maps takes at most this part of the time, however long they are. */
	READING_DUTY = 50,
};

/* An imported recording's processes are not this machine's. */
static bool can_look(const struct process *process)
{
	return process->is_live && !process->space.is_out_of_sight;
}

static bool could_move_code(const struct process *process)
{
	return process->space.has_moved_code ||
	       (process->space.has_loose_code &&
		!(process->runtimes && process->runtimes->process.has_sole_runtime));
}

/* The program, the loader and libc. */
static bool is_permanent(const struct process *process, const struct image *image)
{
	return image == process->application ||
	       (image->binary &&
		(image->binary->role == ELF_LOADER || image->binary->role == ELF_RUNNABLE_LIBRARY));
}

static uint32_t path_hash(const char *path)
{
	return (uint32_t)crc32_z(0, (const uint8_t *)path, strlen(path));
}

static uint64_t bias_of(const struct mapping *mapping)
{
	return mapping->start - mapping->image_offset;
}

static bool is_mapped_twice(const struct address_space *space, const struct mapping *mapping)
{
	array_for_each(other, &space->mappings)
		if (other->image == mapping->image && bias_of(other) != bias_of(mapping) &&
		    !other->until_ns)
			return true;
	return false;
}

/* Unlike following the link, reading it takes no privilege. It does not tell the file offset. */
static bool link_agrees(const struct process *process, const struct mapping *mapping)
{
	struct perf_mapping area = {.start = mapping->start, .size = mapping->end - mapping->start};
	if (mapping->area.size)
		area = (struct perf_mapping){.start = mapping->area.start,
					     .size = mapping->area.size};
	AUTO_FREE char *link = proc_mapping_link(process->pid, &area);
	char path[PATH_MAX];
	ssize_t length = readlink(link, path, sizeof(path) - 1);
	path[MAX(length, 0)] = 0;
	return mapping->area.size ? path_hash(path) == mapping->area.path_hash
				  : strcmp(path, mapping->image->stored.path) == 0;
}

bool mapping_check(const struct process *process, struct mapping *mapping, uint64_t time_ns)
{
	if (time_ns <= __atomic_load_n(&mapping->checked_ns, __ATOMIC_ACQUIRE) ||
	    mapping->image->stored.kind != OPA_IMAGE_FILE || !can_look(process) ||
	    (!could_move_code(process) && is_permanent(process, mapping->image)))
		return true;
	uint64_t now_ns = MAX(host_time_ns(CLOCK_MONOTONIC), time_ns);
	if ((process->space.has_moved_code && !mapping->area.size) ||
	    is_mapped_twice(&process->space, mapping) || !link_agrees(process, mapping))
		return false;
	__atomic_store_n(&mapping->seen_ns, now_ns, __ATOMIC_RELAXED);
	__atomic_store_n(&mapping->checked_ns, now_ns, __ATOMIC_RELEASE);
	return true;
}

bool mapping_check_may_fill_gap(const struct process *process)
{
	return can_look(process) && process->application;
}

/* After an exec, whose record is still to come, the vdso lies elsewhere. */
static bool is_of_same_program(const struct address_space *space)
{
	array_for_each(mapping, &space->mappings) {
		uint64_t start = mapping->start, end = mapping->end;
		if (strcmp(mapping->image->stored.path, "[vdso]") != 0)
			continue;
		const struct maps_entry *entry =
			maps_snapshot_find(&space->snapshot, start, &start, &end);
		return entry && strcmp(entry->mapping.path, "[vdso]") == 0;
	}
	return true;
}

/* False unless there is now a snapshot from after that time. */
static bool take_snapshot(struct process *process, uint64_t time_ns)
{
	struct address_space *space = &process->space;
	if (space->snapshot.time_ns >= time_ns)
		return true;
	uint64_t now_ns = MAX(host_time_ns(CLOCK_MONOTONIC), time_ns);
	if (now_ns < space->next_snapshot_ns)
		return false;
	uint64_t cpu_ns = host_time_ns(CLOCK_THREAD_CPUTIME_ID);
	AUTO(buffer_deinit) struct buffer text = {0};
	bool is_read = process_read_maps(process, &text);
	if (is_read)
		maps_snapshot_parse(&space->snapshot, (char *)text.items, now_ns);
	space->is_out_of_sight = !is_read || !is_of_same_program(space);
	space->next_snapshot_ns =
		now_ns + READING_DUTY * (host_time_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
	return !space->is_out_of_sight;
}

/* Overlays change inode numbers, and a chroot or a rename changes paths. */
static bool is_of_image(const struct perf_mapping *found, const struct image *image)
{
	const char *path = image->stored.path;
	if (image->binary && image->binary->file->status.st_ino == found->inode && found->inode)
		return true;
	return text_starts_with(found->path, path) &&
	       (!found->path[strlen(path)] ||
		strcmp(found->path + strlen(path), DELETED_SUFFIX) == 0);
}

static const struct image *find_image(const struct address_space *space,
				      const struct maps_entry *entry)
{
	array_for_each(mapping, &space->mappings)
		if (is_of_image(&entry->mapping, mapping->image))
			return mapping->image;
	return NULL;
}

/* Programs move a copy of their code over it, to have it on huge pages. */
static bool is_copy(const struct address_space *space, const struct maps_entry *entry,
		    const struct perf_record *record, const struct mapping *original)
{
	const struct image *image = find_image(space, entry);
	return original->image->binary && !entry->has_neighbour && !(image && image->binary) &&
	       mapped_file_is_copied(record, original->image->binary->file, original->image_offset);
}

/*
 * Code that has been moved before a sample was mapped before it too, so its record has come. Other
 * newcomers were mapped after the sample, and their records are on the way.
 */
static bool may_have_been_moved(const struct address_space *space, const struct maps_entry *entry)
{
	return !entry->has_neighbour && (space->has_loose_code || find_image(space, entry));
}

static struct perf_record record_of(const struct process *process, const struct maps_entry *entry,
				    const struct mapping *range)
{
	struct perf_record record = {.kind = RECORDED_MAPPING,
				     .pid = process->pid,
				     .tid = process->pid,
				     .time_ns = process->space.snapshot.time_ns,
				     .mapping = entry->mapping};
	record.mapping.file_offset += range->start - entry->mapping.start;
	record.mapping.start = range->start;
	record.mapping.size = range->end - range->start;
	return record;
}

static void note_seen(struct mapping *mapping, const struct maps_entry *entry, uint64_t time_ns)
{
	mapping->seen_ns = mapping->checked_ns = time_ns;
	mapping->area = (struct mapped_area){entry->mapping.start, entry->mapping.size,
					     path_hash(entry->mapping.path)};
}

static void adopt(struct process *process, struct image_store *images,
		  const struct maps_entry *entry, struct mapping piece)
{
	const struct perf_record record = record_of(process, entry, &piece);
	piece.image = image_store_acquire(images, &record);
	if (piece.image->stored.kind != OPA_IMAGE_ANONYMOUS)
		piece.image_offset = record.mapping.file_offset;
	note_seen(&piece, entry, record.time_ns);
	address_space_correct(&process->space, piece);
}

static void fill_gap(struct process *process, struct image_store *images, uint64_t addr,
		     uint64_t time_ns)
{
	struct address_space *space = &process->space;
	struct mapping piece = {.end = UINT64_MAX};
	const struct maps_entry *entry =
		maps_snapshot_find(&space->snapshot, addr, &piece.start, &piece.end);
	if (!entry)
		return;
	/* Samples that are still to be walked may need the mappings around the gap. */
	array_for_each(other, &space->mappings) {
		if (other->until_ns && other->until_ns <= time_ns)
			continue;
		if (other->end <= addr)
			piece.start = MAX(piece.start, other->end);
		else
			piece.end = MIN(piece.end, other->start);
	}
	piece.from_ns = may_have_been_moved(space, entry) ? 0 : space->snapshot.time_ns;
	if (addr < piece.end)
		adopt(process, images, entry, piece);
}

static void revise(struct process *process, struct image_store *images, struct mapping piece,
		   uint64_t addr)
{
	struct address_space *space = &process->space;
	uint64_t bias = bias_of(&piece), now_ns = space->snapshot.time_ns;
	const struct maps_entry *entry =
		maps_snapshot_find(&space->snapshot, addr, &piece.start, &piece.end);
	piece.image_offset = piece.start - bias;
	piece.checked_ns = now_ns;
	const struct perf_record record =
		entry ? record_of(process, entry, &piece) : (struct perf_record){0};
	if (entry && is_of_image(&entry->mapping, piece.image) &&
	    record.mapping.file_offset == piece.image_offset) {
		/* It may have been closed, replaced and opened again since the sample. */
		if (space->has_moved_code && !piece.area.size && !piece.seen_ns &&
		    mapping_can_be_closed(process, &piece))
			piece.from_ns = now_ns;
		note_seen(&piece, entry, now_ns);
	} else if (entry && is_copy(space, entry, &record, &piece)) {
		piece.seen_ns = piece.checked_ns = UINT64_MAX;
	} else if (entry && may_have_been_moved(space, entry)) {
		/* Nothing says when it came, so the samples until now could be of either. */
		space->has_moved_code = true;
		adopt(process, images, entry,
		      (struct mapping){.start = piece.start, .end = piece.end, .from_ns = now_ns});
		return;
	} else {
		piece.until_ns = now_ns + 1;
	}
	image_hold(piece.image);
	address_space_correct(space, piece);
}

void mapping_check_repair(struct process *process, struct image_store *images, uint64_t addr,
			  uint64_t time_ns)
{
	struct mapping *mapping = address_space_find(&process->space, addr);
	if (mapping && !mapping_is_valid_at(mapping, time_ns)) {
		if (time_ns < mapping->from_ns)
			return;
		mapping = NULL;
	}
	bool has_snapshot = take_snapshot(process, time_ns);
	if (has_snapshot && mapping)
		revise(process, images, *mapping, addr);
	else if (has_snapshot)
		fill_gap(process, images, addr, time_ns);
	else if (mapping)
		mapping->checked_ns = MAX(host_time_ns(CLOCK_MONOTONIC), time_ns);
}

bool mapping_is_unconfirmed(const struct process *process, const struct mapping *mapping,
			    uint64_t time_ns)
{
	return could_move_code(process) && mapping->image->stored.kind == OPA_IMAGE_FILE &&
	       mapping->image->binary &&
	       time_ns > __atomic_load_n(&mapping->seen_ns, __ATOMIC_RELAXED) && process->is_live &&
	       !is_permanent(process, mapping->image);
}

bool mapping_can_be_closed(const struct process *process, const struct mapping *mapping)
{
	struct binary *library = mapping->image->binary;
	if (!library || is_permanent(process, mapping->image))
		return false;
	array_for_each(other, &process->space.mappings)
		if (other->image->binary && binary_links_to(other->image->binary, library))
			return false;
	return true;
}
