/*
 * The JVM agent: logs generated code and counts contended locks. It frees nothing at exit, since
 * the JVM's threads deliver events until the process ends.
 */
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <jvmti.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "agent/code_log.h"
#include "agent/jvmti/compiled_scopes.h"
#include "agent/jvmti/method.h"
#include "agent/live_code.h"
#include "agent/side_file.h"
#include "format/jit/protocol.h"

#define AGENT_NAME "jvmti_oprofile"

static struct {
	JavaVM *vm;
	atomic_bool has_started, is_tracing, has_complained;
	_Atomic uint64_t *contended_locks;
} state;

/* Only once: the stream is the application's. */
static void complain(const char *trouble, const char *cause)
{
	if (!atomic_exchange(&state.has_complained, true) || state.is_tracing)
		fprintf(stderr, AGENT_NAME ": %s: %s\n", trouble, cause);
}

static void check_logged(int failure)
{
	if (failure)
		complain("some compiled code will have no name or lines", strerror(failure));
}

static bool check_jvmti(jvmtiError error, const char *trouble)
{
	if (error == JVMTI_ERROR_NONE)
		return true;
	char cause[32];
	snprintf(cause, sizeof(cause), "JVMTI error %d", (int)error);
	complain(trouble, cause);
	return false;
}

/* False if there is nothing to add to: it failed, or both an event and a replay told of it. */
static bool log_load(const char *name, struct code_span range, const void *code)
{
	if (code_log_has(name, range))
		return false;
	if (state.is_tracing)
		fprintf(stderr, AGENT_NAME ": load %#" PRIx64 " %" PRIu32 " %s\n", range.addr,
			range.size, name);
	int failure = code_log_load(name, range, code);
	check_logged(failure);
	return !failure;
}

static void JNICALL on_method_load(jvmtiEnv *jvmti, jmethodID id, jint size, const void *code,
				   jint map_length, const jvmtiAddrLocationMap *map,
				   const void *compile_info)
{
	(void)map_length, (void)map;
	struct code_span range = {(uintptr_t)code, (uint32_t)size};
	struct method method;
	void *jni = NULL;
	(*state.vm)->GetEnv(state.vm, &jni, JNI_VERSION_1_2);
	method_init(&method, jvmti, jni, id);
	/* A JVM that is shutting down tells no names. */
	if (method.name && log_load(method.name, range, code))
		check_logged(compiled_scopes_log(jvmti, jni, id, range, compile_info));
	method_deinit(&method, jvmti);
}

static void JNICALL on_method_unload(jvmtiEnv *jvmti, jmethodID id, const void *code)
{
	(void)jvmti, (void)id;
	if (state.is_tracing)
		fprintf(stderr, AGENT_NAME ": unload %p\n", code);
	check_logged(code_log_unload((uintptr_t)code));
}

static void JNICALL on_stub(jvmtiEnv *jvmti, const char *name, const void *code, jint size)
{
	(void)jvmti;
	if (name && size > 0)
		log_load(name, (struct code_span){(uintptr_t)code, (uint32_t)size}, code);
}

static void JNICALL on_contended_lock(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor)
{
	(void)jvmti, (void)jni, (void)thread, (void)monitor;
	uint64_t count = *state.contended_locks;
	while (!atomic_compare_exchange_weak(state.contended_locks, &count,
					     htole64(le64toh(count) + 1)))
		continue;
}

static void replay(jvmtiEnv *jvmti, jvmtiEvent event)
{
	check_jvmti((*jvmti)->GenerateEvents(jvmti, event), "earlier code will have no names");
}

static bool enable(jvmtiEnv *jvmti, jvmtiEvent event)
{
	return check_jvmti((*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, event, NULL),
			   "the JVM withholds an event");
}

static void count_contended_locks(jvmtiEnv *jvmti)
{
	int fd;
	_Atomic uint64_t *count = side_file_map(sizeof(*count), &fd);
	if (!count) {
		complain("cannot count contended locks", strerror(errno));
		return;
	}
	state.contended_locks = count;
	/* Unannounced, the count is shown as missing and not as 0. */
	if (enable(jvmti, JVMTI_EVENT_MONITOR_CONTENDED_ENTER) &&
	    !side_file_announce(SIDE_FILE_LOCKS, fd, NULL))
		complain("cannot count contended locks", strerror(errno));
}

/* None of these keeps HotSpot from compiling or inlining anything. */
static jvmtiError add_capabilities(jvmtiEnv *jvmti)
{
	jvmtiCapabilities offered;
	jvmtiError error = (*jvmti)->GetPotentialCapabilities(jvmti, &offered);
	if (error != JVMTI_ERROR_NONE)
		return error;
	jvmtiCapabilities wanted = {
		.can_generate_compiled_method_load_events =
			offered.can_generate_compiled_method_load_events,
		.can_generate_monitor_events = offered.can_generate_monitor_events,
		.can_get_line_numbers = offered.can_get_line_numbers,
		.can_get_source_file_name = offered.can_get_source_file_name,
	};
	return (*jvmti)->AddCapabilities(jvmti, &wanted);
}

static bool subscribe(JavaVM *vm, bool is_late)
{
	static const jvmtiEventCallbacks callbacks = {
		.CompiledMethodLoad = on_method_load,
		.CompiledMethodUnload = on_method_unload,
		.DynamicCodeGenerated = on_stub,
		.MonitorContendedEnter = on_contended_lock,
	};
	static const char trouble[] = "compiled code will have no names";
	/* JVMTI does not tell which compilations began before the agent's event was turned on. */
	int failure =
		code_log_open(JITDUMP_FLAG_ANNOUNCED_LATE | (is_late ? JITDUMP_FLAG_COARSE : 0));
	if (failure) {
		complain(trouble, strerror(failure));
		return false;
	}
	void *environment;
	if ((*vm)->GetEnv(vm, &environment, JVMTI_VERSION_1_0) != JNI_OK) {
		complain(trouble, "this JVM has no JVMTI");
		return false;
	}
	jvmtiEnv *jvmti = environment;
	state.vm = vm;
	if (!check_jvmti(add_capabilities(jvmti), trouble) ||
	    !check_jvmti((*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks)),
			 trouble)) {
		(*jvmti)->DisposeEnvironment(jvmti);
		return false;
	}
	count_contended_locks(jvmti);
	enable(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
	enable(jvmti, JVMTI_EVENT_COMPILED_METHOD_UNLOAD);
	enable(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
	if (is_late) {
		replay(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
		replay(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
	}
	return true;
}

static bool start_once(JavaVM *vm, bool is_late)
{
	if (atomic_exchange(&state.has_started, true) || subscribe(vm, is_late))
		return true;
	state.has_started = false;
	return false;
}

static bool is_word(const char *text, size_t length, const char *word)
{
	return length == strlen(word) && memcmp(text, word, length) == 0;
}

/* Returns whether the version was asked for. */
static bool apply_options(const char *options)
{
	bool wants_version = false;
	const char *unknown = NULL;
	for (const char *next = options; next && *next; next += strspn(next, ",")) {
		size_t length = strcspn(next, ",");
		if (is_word(next, length, "debug"))
			state.is_tracing = true;
		else if (is_word(next, length, "version"))
			wants_version = true;
		else if (length && !unknown)
			unknown = next;
		next += length;
	}
	if (unknown)
		fprintf(stderr,
			AGENT_NAME ": ignoring the option '%.*s'; there are debug and version\n",
			(int)strcspn(unknown, ","), unknown);
	return wants_version;
}

static void print_version(FILE *stream)
{
	fputs(AGENT_NAME " (opkit) " OPKIT_VERSION "\n", stream);
	fflush(stream);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
	(void)reserved;
	if (apply_options(options)) {
		print_version(stdout);
		return JNI_ERR;
	}
	/* An error from here would stop the JVM. */
	start_once(vm, false);
	return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
	(void)reserved;
	if (apply_options(options)) {
		print_version(stderr);
		return JNI_OK;
	}
	return start_once(vm, true) ? JNI_OK : JNI_ERR;
}
