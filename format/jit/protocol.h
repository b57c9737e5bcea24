/*
 * What the agents leave for the recorder. Numbers are little-endian, times are CLOCK_MONOTONIC
 * nanoseconds, and a varint is unsigned LEB128.
 *
 * An agent's files have no path, so they are private and go with the process. It announces one by
 * mapping an empty memfd called "opkit:KIND:FD:INODE" executable: the kernel reports that to a
 * running recorder, and /proc/PID/maps shows it to a later one. The recorder opens /proc/PID/fd/FD.
 * Where that is hidden, the file has a name in /tmp, and the memfd's name ends with ":NAME".
 */
#ifndef OPKIT_JIT_PROTOCOL_H
#define OPKIT_JIT_PROTOCOL_H

#include <stdint.h>

#define SIDE_FILE_PREFIX "opkit:"
/* A jitdump. One that takes over from a full one repeats the live code, with its first times. */
#define SIDE_FILE_CODE "code"
/* A u64: how often a thread has had to wait for a Java monitor. */
#define SIDE_FILE_LOCKS "locks"
/* Call counts, laid out as the CALLS_ constants say. */
#define SIDE_FILE_CALLS "calls"

/*
 * A jitdump starts: u32 magic, version (1), header size, ELF machine, padding, pid; u64 time,
 * flags. Each record starts: u32 type, size with this start; u64 time.
 */
enum {
	JITDUMP_MAGIC = 0x4a695444,
	JITDUMP_HEADER_SIZE = 40,
	JITDUMP_RECORD_START_SIZE = 16,
};

#define JITDUMP_FLAG_CPU_CLOCK UINT64_C(1)
/* Ours: code may have run for a moment before its record's time. */
#define JITDUMP_FLAG_ANNOUNCED_LATE (UINT64_C(1) << 32)
/* Ours: scopes may be only those of the next call or safepoint. */
#define JITDUMP_FLAG_COARSE (UINT64_C(1) << 33)

enum jitdump_record {
	/* u32 pid, tid; u64 address, the same again, size, index; name and NUL; the code, which
	 * our agents leave out if they do not have it. */
	JITDUMP_LOAD = 0,
	/* u32 pid, tid; u64 new address, old address, new address, size, index. */
	JITDUMP_MOVE = 1,
	/* Before its load: u64 address, count; for each u64 address, u32 line, column, file, NUL.
	 */
	JITDUMP_LINES = 2,
	/* u64 size of the data, of its .eh_frame_hdr, and as mapped; an .eh_frame; that header. */
	JITDUMP_UNWINDING = 4,
	/* Ours: u64 address of a load. */
	JITDUMP_UNLOAD = 0x4f500001,
	/*
	 * Ours, after its load: u64 address of the load; a varint count of sources, each a function
	 * name and a file with their NULs; then ranges until the record ends. A range is varints:
	 * its start less the previous range's (or less the load's address), its depth, and that
	 * many pairs of source index and line, innermost inlined function first. It ends where the
	 * next starts. A depth, a line, a name or a file may be 0 or empty for "unknown".
	 */
	JITDUMP_SCOPES = 0x4f500002,
};

/*
 * Java names are raw, as OProfile has them: class signature, method, descriptor, as in
 * "Ljava/lang/String;length()I". A file is its package's directory and the class's SourceFile:
 * "java/lang/String.java".
 */

/*
 * The calls file starts: u32 magic, u32 number of methods, raised after a method's name is
 * written. Method N has u64 calls and u64 returns at CALLS_COUNTS_AT + 16 * N. From CALLS_NAMES_AT,
 * each method in turn has a byte of flags and its raw name with a NUL. Names may repeat.
 */
enum {
	CALLS_MAGIC = 0x4f50434c,
	CALLS_MAX_METHODS = 1 << 21,
	CALLS_COUNTS_AT = 4096,
	CALLS_NAMES_AT = CALLS_COUNTS_AT + 16 * CALLS_MAX_METHODS,
	/* The JVM may run an intrinsic in place of the counting bytecode. */
	CALLS_FLAG_MAY_BE_LOW = 1,
};

#endif
