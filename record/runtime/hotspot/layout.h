/* Where a HotSpot keeps things, from the tables that libjvm.so exports for debuggers. */
#ifndef OPKIT_HOTSPOT_LAYOUT_H
#define OPKIT_HOTSPOT_LAYOUT_H

#include "format/elf/elf_file.h"
#include "record/os/remote.h"
#include "record/stream/perf_record.h"

/* JDK 23 took an nmethod's tables out of the code cache. JDK 8 has them inside, by offsets. */
enum layout_style {
	TABLES_INSIDE = 1,
	TABLES_APART = 2,
	TABLES_BY_OFFSET = 4,
	EITHER_STYLE = 7,
	NOT_NEEDED = 0,
};

/* Name, type, member, size, and the styles that need it. Size 0 asks for the size of the type. */
#define HOTSPOT_FIELDS(X)                                                                     \
	X(VERSION, "Abstract_VM_Version", "_vm_major_version", 4, EITHER_STYLE)               \
	X(HEAPS, "CodeCache", "_heaps", 8, EITHER_STYLE)                                      \
	X(LIST_LENGTH, "GrowableArrayBase", "_len", 4, EITHER_STYLE)                          \
	X(LIST_DATA, "GrowableArray<int>", "_data", 8, EITHER_STYLE)                          \
	X(HEAP_MEMORY, "CodeHeap", "_memory", 8, EITHER_STYLE)                                \
	X(HEAP_SEGMENT_MAP, "CodeHeap", "_segmap", 8, EITHER_STYLE)                           \
	X(HEAP_SEGMENT_LOG, "CodeHeap", "_log2_segment_size", 4, EITHER_STYLE)                \
	X(SPACE_START, "VirtualSpace", "_low_boundary", 8, EITHER_STYLE)                      \
	X(SPACE_END, "VirtualSpace", "_high_boundary", 8, EITHER_STYLE)                       \
	X(BLOCK_IS_USED, "HeapBlock::Header", "_used", 1, EITHER_STYLE)                       \
	X(SIZEOF_BLOCK, "HeapBlock", "", 0, EITHER_STYLE)                                     \
	X(BLOB_NAME, "CodeBlob", "_name", 8, EITHER_STYLE)                                    \
	X(BLOB_SIZE, "CodeBlob", "_size", 4, EITHER_STYLE)                                    \
	X(BLOB_CODE_END_AT, "CodeBlob", "_data_offset", 4, EITHER_STYLE)                      \
	X(BLOB_FRAME_WORDS, "CodeBlob", "_frame_size", 4, EITHER_STYLE)                       \
	X(BLOB_PROLOGUE_SIZE, "CodeBlob", "_frame_complete_offset", 2, EITHER_STYLE)          \
	X(BLOB_CODE, "CodeBlob", "_code_begin", 8, TABLES_INSIDE)                             \
	X(BLOB_CODE_AT, "CodeBlob", "_code_offset", 4, TABLES_APART)                          \
	X(BLOB_MUTABLE, "CodeBlob", "_mutable_data", 8, TABLES_APART)                         \
	X(BLOB_MUTABLE_SIZE, "CodeBlob", "_mutable_data_size", 4, TABLES_APART)               \
	X(BLOB_RELOCATIONS_SIZE, "CodeBlob", "_relocation_size", 4, TABLES_APART)             \
	X(COMPILE_ID, "nmethod", "_compile_id", 4, EITHER_STYLE)                              \
	X(ORIGINAL_PC_AT, "nmethod", "_orig_pc_offset", 4, EITHER_STYLE)                      \
	X(STUBS_AT, "nmethod", "_stub_offset", 4, EITHER_STYLE)                               \
	X(PCS_AT, "nmethod", "_scopes_pcs_offset", 4, EITHER_STYLE)                           \
	X(INSIDE_METHOD, "CompiledMethod", "_method", 8, TABLES_INSIDE)                       \
	X(INSIDE_SCOPES, "CompiledMethod", "_scopes_data_begin", 8, TABLES_INSIDE)            \
	X(INSIDE_DEOPT, "CompiledMethod", "_deopt_handler_begin", 8, TABLES_INSIDE)           \
	X(INSIDE_HANDLE_DEOPT, "CompiledMethod", "_deopt_mh_handler_begin", 8, TABLES_INSIDE) \
	X(INSIDE_METADATA_AT, "nmethod", "_metadata_offset", 4, TABLES_INSIDE)                \
	X(INSIDE_PCS_END_AT, "nmethod", "_dependencies_offset", 4, TABLES_INSIDE)             \
	X(APART_METHOD, "nmethod", "_method", 8, TABLES_APART)                                \
	X(APART_DEOPT_AT, "nmethod", "_deopt_handler_offset", 4, TABLES_APART)                \
	X(APART_HANDLE_DEOPT_AT, "nmethod", "_deopt_mh_handler_offset", 4, TABLES_APART)      \
	X(APART_TABLES, "nmethod", "_immutable_data", 8, TABLES_APART)                        \
	X(APART_TABLES_SIZE, "nmethod", "_immutable_data_size", 4, TABLES_APART)              \
	X(APART_SCOPES_AT, "nmethod", "_scopes_data_offset", 4, TABLES_APART)                 \
	X(SIZEOF_NMETHOD, "nmethod", "", 0, EITHER_STYLE)                                     \
	X(INTERPRETER, "AbstractInterpreter", "_code", 8, EITHER_STYLE)                       \
	X(CODELETS, "StubQueue", "_stub_buffer", 8, EITHER_STYLE)                             \
	X(CODELETS_SIZE, "StubQueue", "_queue_end", 4, EITHER_STYLE)                          \
	X(CODELET_SIZE, "InterpreterCodelet", "_size", 4, EITHER_STYLE)                       \
	X(CODELET_NAME, "InterpreterCodelet", "_description", 8, EITHER_STYLE)                \
	X(CALL_STUB_RETURN, "StubRoutines", "_call_stub_return_address", 8, EITHER_STYLE)     \
	X(METHOD_BODY, "Method", "_constMethod", 8, EITHER_STYLE)                             \
	X(BODY_POOL, "ConstMethod", "_constants", 8, EITHER_STYLE)                            \
	X(BODY_WORDS, "ConstMethod", "_constMethod_size", 4, EITHER_STYLE)                    \
	X(BODY_FLAGS, "ConstMethod", "_flags", 2, EITHER_STYLE)                               \
	X(BODY_CODE_SIZE, "ConstMethod", "_code_size", 2, EITHER_STYLE)                       \
	X(BODY_NAME, "ConstMethod", "_name_index", 2, EITHER_STYLE)                           \
	X(BODY_DESCRIPTOR, "ConstMethod", "_signature_index", 2, EITHER_STYLE)                \
	X(SIZEOF_BODY, "ConstMethod", "", 0, EITHER_STYLE)                                    \
	X(POOL_CLASS, "ConstantPool", "_pool_holder", 8, EITHER_STYLE)                        \
	X(POOL_LENGTH, "ConstantPool", "_length", 4, EITHER_STYLE)                            \
	X(POOL_SOURCE_FILE, "ConstantPool", "_source_file_name_index", 2, EITHER_STYLE)       \
	X(SIZEOF_POOL, "ConstantPool", "", 0, EITHER_STYLE)                                   \
	X(CLASS_NAME, "Klass", "_name", 8, EITHER_STYLE)                                      \
	X(SYMBOL_LENGTH, "Symbol", "_length", 2, EITHER_STYLE)                                \
	X(SYMBOL_TEXT, "Symbol", "_body", 1, EITHER_STYLE)                                    \
	X(BLOB_OOP_MAPS, "CodeBlob", "_oop_maps", 8, NOT_NEEDED)                              \
	X(OOP_MAP_COUNT, "ImmutableOopMapSet", "_count", 4, NOT_NEEDED)                       \
	X(SIZEOF_OOP_MAPS, "ImmutableOopMapSet", "", 0, NOT_NEEDED)                           \
	X(JAVA_HEAP, "Universe", "_collectedHeap", 8, NOT_NEEDED)                             \
	X(FLAGS, "JVMFlag", "flags", 8, NOT_NEEDED)                                           \
	X(FLAG_COUNT, "JVMFlag", "numFlags", 8, NOT_NEEDED)                                   \
	X(FLAG_NAME, "JVMFlag", "_name", 8, NOT_NEEDED)                                       \
	X(FLAG_VALUE, "JVMFlag", "_addr", 8, NOT_NEEDED)                                      \
	X(FLAG_ORIGIN, "JVMFlag", "_flags", 4, NOT_NEEDED)                                    \
	X(FLAG_TYPE, "JVMFlag", "_type", 4, NOT_NEEDED)                                       \
	X(SIZEOF_FLAG, "JVMFlag", "", 0, NOT_NEEDED)                                          \
	X(OLD_MAP_COUNT, "OopMapSet", "_om_count", 4, NOT_NEEDED)                             \
	X(OLD_MAPS, "OopMapSet", "_om_data", 8, NOT_NEEDED)                                   \
	X(CLASS_POOL, "InstanceKlass", "_constants", 8, NOT_NEEDED)                           \
	X(FIELD_ARRAY, "InstanceKlass", "_fields", 8, NOT_NEEDED)                             \
	X(FIELD_COUNT, "InstanceKlass", "_java_fields_count", 2, NOT_NEEDED)                  \
	X(FIELD_STREAM, "InstanceKlass", "_fieldinfo_stream", 8, NOT_NEEDED)                  \
	X(INSTANCE_SIZE, "Klass", "_layout_helper", 4, NOT_NEEDED)                            \
	X(KNOWN_CLASS_LIST, "vmClasses", "_klasses", 8, NOT_NEEDED)                           \
	X(REFERENCE_BASE, "CompressedOops", "_base", 8, NOT_NEEDED)                           \
	X(REFERENCE_SHIFT, "CompressedOops", "_shift", 4, NOT_NEEDED)                         \
	X(FIRST_THREAD, "Threads", "_thread_list", 8, NOT_NEEDED)                             \
	X(NEXT_THREAD, "JavaThread", "_next", 8, NOT_NEEDED)                                  \
	X(THREAD_LIST, "ThreadsSMRSupport", "_java_thread_list", 8, NOT_NEEDED)               \
	X(THREAD_COUNT, "ThreadsList", "_length", 4, NOT_NEEDED)                              \
	X(THREAD_ITEMS, "ThreadsList", "_threads", 8, NOT_NEEDED)                             \
	X(THREAD_OBJECT, "JavaThread", "_threadObj", 8, NOT_NEEDED)                           \
	X(NATIVE_THREAD, "JavaThread", "_osthread", 8, NOT_NEEDED)                            \
	X(NATIVE_THREAD_ID, "OSThread", "_thread_id", 4, NOT_NEEDED)                          \
	X(STACK_BASE, "JavaThread", "_stack_base", 8, NOT_NEEDED)                             \
	X(STACK_EXTENT, "JavaThread", "_stack_size", 8, NOT_NEEDED)                           \
	X(CONTINUATION_ENTRY, "JavaThread", "_cont_entry", 8, NOT_NEEDED)                     \
	X(CONTINUATION_RETURN, "ContinuationEntry", "_return_pc", 8, NOT_NEEDED)              \
	X(COUNTERS_START, "PerfMemory", "_start", 8, NOT_NEEDED)                              \
	X(COUNTERS_END, "PerfMemory", "_top", 8, NOT_NEEDED)

enum hotspot_field {
#define AS_ENUM(name, ...) name,
	HOTSPOT_FIELDS(AS_ENUM)
#undef AS_ENUM
	HOTSPOT_FIELD_COUNT
};

/* No object that we read whole is larger. */
enum {
	HOTSPOT_MAX_OBJECT = 1024
};

struct hotspot_layout {
	/* A member's offset, a static member's address, or a type's size. */
	uint64_t at[HOTSPOT_FIELD_COUNT];
	bool has[HOTSPOT_FIELD_COUNT];
	enum layout_style style;
	uint32_t version;
};

struct hotspot_object {
	uint8_t bytes[HOTSPOT_MAX_OBJECT + sizeof(uint64_t)];
};

/* Link-time addresses of the symbols that describe the tables. */
struct hotspot_exports {
	uint64_t elf_addrs[11];
};

/* Whether it is for a CPU whose frames we know. The file may be NULL. */
bool hotspot_can_walk(const struct elf_file *libjvm);
bool hotspot_exports_find(const struct elf_file *libjvm, struct hotspot_exports *ret);

/* The error says what is not recognised. The layout then still has what was found. */
struct error *hotspot_layout_read(struct remote *memory, const struct hotspot_exports *exports,
				  uint64_t load_bias, struct hotspot_layout *ret);

/* A member of an object that has been copied. */
uint64_t layout_get(const struct hotspot_layout *layout, const struct hotspot_object *object,
		    enum hotspot_field field);
/* A member of the object at this address, or a static one if that is 0. Unreadable gives 0. */
uint64_t layout_fetch(const struct hotspot_layout *layout, struct remote *memory, uint64_t object,
		      enum hotspot_field field);

#endif
