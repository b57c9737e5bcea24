/* libmtrace.so: the part that talks to the JVM. */
#include <errno.h>
#include <jvmti.h>
#include <pthread.h>

#include "agent/bytes.h"
#include "agent/mtrace/class_cursor.h"
#include "agent/mtrace/class_file.h"
#include "agent/mtrace/counter_class.h"
#include "agent/mtrace/counts.h"
#include "agent/mtrace/name.h"
#include "agent/mtrace/options.h"
#include "agent/mtrace/remarks.h"
#include "agent/mtrace/report.h"
#include "agent/mtrace/rewrite.h"
#include "format/base/memory.h"

static struct {
	bool is_loaded;
	struct options options;
	/* Guards the rest. The JVM is never called under it, since it may suspend the caller. */
	pthread_mutex_t lock;
	struct counts counts;
	struct remarks remarks;
} agent = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool wants_method(void *context, const struct method_name *name)
{
	(void)context;
	return options_select_method(&agent.options, name);
}

static const char *number_method(void *context, const struct member *method, uint32_t *ret)
{
	(void)context;
	pthread_mutex_lock(&agent.lock);
	const char *problem =
		counts_number(&agent.counts, &method->name, method->is_intrinsic_candidate, ret);
	pthread_mutex_unlock(&agent.lock);
	return problem;
}

static void list_unchanged(void *context, const struct method_name *name, const char *reason)
{
	(void)context;
	pthread_mutex_lock(&agent.lock);
	remarks_add(&agent.remarks, name, "was left unchanged", reason);
	pthread_mutex_unlock(&agent.lock);
}

static void list_unchanged_class(struct name name, const char *reason)
{
	list_unchanged(NULL, &(struct method_name){.holder = name}, reason);
}

static const char *hand_over(jvmtiEnv *jvmti, const struct bytes *rewritten, jint *size_ret,
			     unsigned char **bytes_ret)
{
	unsigned char *copy;
	if (rewritten->size > INT32_MAX ||
	    (*jvmti)->Allocate(jvmti, (jlong)rewritten->size, &copy) != JVMTI_ERROR_NONE)
		return OUT_OF_MEMORY;
	*bytes_ret = memcpy(copy, rewritten->data, rewritten->size);
	*size_ret = (jint)rewritten->size;
	return NULL;
}

static void JNICALL on_class_file(jvmtiEnv *jvmti, JNIEnv *jni, jclass redefined, jobject loader,
				  const char *expected_name, jobject domain, jint size,
				  const unsigned char *bytes, jint *size_ret,
				  unsigned char **bytes_ret)
{
	(void)jni, (void)redefined, (void)loader, (void)domain;
	static const struct rewrite_client client = {wants_method, number_method, list_unchanged,
						     NULL};
	AUTO(class_file_deinit) struct class_file file;
	const char *problem = class_file_init(&file, bytes, (size_t)size);
	/* A loader need not say which class it expects. */
	struct name name = expected_name ? name_from(expected_name) : file.name;
	if (name.length && !options_may_select_class(&agent.options, name))
		return;
	AUTO(bytes_deinit) struct bytes rewritten = {0};
	if (!problem)
		problem = rewrite_class(&file, &client, &rewritten);
	if (!problem && rewritten.size)
		problem = hand_over(jvmti, &rewritten, size_ret, bytes_ret);
	if (problem)
		list_unchanged_class(name.length ? name : name_from("(unnamed)"), problem);
}

/* In java.lang and with no loader, every module and every loader can see it. */
static bool define_counter_class(jvmtiEnv *jvmti, JNIEnv *jni)
{
	jint version = 0;
	(*jvmti)->GetVersionNumber(jvmti, &version);
	bool has_modules = (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR > 1;
	const struct counter_class *class = has_modules ? &counter_class : &counter_class_for_8;
	jclass counter = (*jni)->DefineClass(jni, COUNTER_CLASS, NULL, (const jbyte *)class->bytes,
					     (jsize) class->size);
	/* This also runs its initializer, while that still calls nothing with probes. */
	jfieldID base = counter ? (*jni)->GetStaticFieldID(jni, counter, "base", "J") : NULL;
	if (!base) {
		(*jni)->ExceptionClear(jni);
		return false;
	}
	(*jni)->SetStaticLongField(jni, counter, base,
				   (jlong)(uintptr_t)counts_base(&agent.counts));
	return true;
}

/* False for a class that is not selected. If it is and `reason` is given, the class is listed. */
static bool check_selected(jvmtiEnv *jvmti, jclass class, const char *reason)
{
	char *signature;
	if ((*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) != JVMTI_ERROR_NONE)
		return false;
	bool is_selected = false;
	/* Only a hidden class has a dot. Like an array, it has no class file to rewrite. */
	if (signature[0] == 'L' && !strchr(signature, '.')) {
		struct name name = {signature + 1, strlen(signature) - 2};
		is_selected = options_may_select_class(&agent.options, name);
		if (is_selected && reason)
			list_unchanged_class(name, reason);
	}
	(*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
	return is_selected;
}

static bool rewrite_loaded_classes(jvmtiEnv *jvmti)
{
	jint loaded_count, count = 0;
	jclass *classes;
	if ((*jvmti)->GetLoadedClasses(jvmti, &loaded_count, &classes) != JVMTI_ERROR_NONE)
		return false;
	for (jint i = 0; i < loaded_count; i++) {
		jboolean is_modifiable = JNI_FALSE;
		(*jvmti)->IsModifiableClass(jvmti, classes[i], &is_modifiable);
		if (!is_modifiable)
			check_selected(jvmti, classes[i], "the JVM does not let it change");
		else if (check_selected(jvmti, classes[i], NULL))
			classes[count++] = classes[i];
	}
	/* All at once is far quicker, but one refusal undoes the lot. */
	if (count && (*jvmti)->RetransformClasses(jvmti, count, classes) != JVMTI_ERROR_NONE)
		for (jint i = 0; i < count; i++)
			if ((*jvmti)->RetransformClasses(jvmti, 1, &classes[i]) != JVMTI_ERROR_NONE)
				check_selected(jvmti, classes[i], "the JVM refused the change");
	(*jvmti)->Deallocate(jvmti, (unsigned char *)classes);
	return true;
}

static bool enable_event(jvmtiEnv *jvmti, jvmtiEvent event)
{
	return (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, event, NULL) ==
	       JVMTI_ERROR_NONE;
}

static void JNICALL on_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	(void)thread;
	if (!define_counter_class(jvmti, jni))
		fputs("mtrace: nothing is counted: the JVM refused " COUNTER_CLASS "\n", stderr);
	else if (!enable_event(jvmti, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK) ||
		 !enable_event(jvmti, JVMTI_EVENT_VM_DEATH))
		fputs("mtrace: nothing is counted: the JVM refused to send events\n", stderr);
	else if (!rewrite_loaded_classes(jvmti))
		fputs("mtrace: the classes loaded so far were left unchanged: the JVM did not list "
		      "them\n",
		      stderr);
}

static void JNICALL on_death(jvmtiEnv *jvmti, JNIEnv *jni)
{
	(void)jvmti, (void)jni;
	AUTO(bytes_deinit) struct bytes table = {0};
	pthread_mutex_lock(&agent.lock);
	if (!report_put_table(&table, &agent.counts, agent.options.max_classes, &agent.remarks))
		fputs("mtrace: cannot make the table: " OUT_OF_MEMORY "\n", stderr);
	else if (fwrite(table.data, 1, table.size, stdout) != table.size || fflush(stdout) != 0)
		fprintf(stderr, "mtrace: cannot print the table: %s\n", strerror(errno));
	remarks_print(&agent.remarks, stderr);
	pthread_mutex_unlock(&agent.lock);
}

static bool read_options(const char *text)
{
	struct name culprit;
	const char *problem = options_init(&agent.options, text, &culprit);
	if (problem) {
		AUTO(bytes_deinit) struct bytes shown = {0};
		name_put_printable(&shown, culprit);
		bytes_put_u8(&shown, 0);
		fprintf(stderr, "mtrace: bad option '%s': %s\n",
			shown.is_out_of_memory ? "" : (const char *)shown.data, problem);
		options_deinit(&agent.options);
		return false;
	}
	if (agent.options.wants_help) {
		fputs(options_help, stdout);
		exit(EXIT_SUCCESS);
	}
	return true;
}

static bool make_counts(void)
{
	int sharing_errno;
	if (!counts_init(&agent.counts, &sharing_errno)) {
		fprintf(stderr, "mtrace: cannot map the table of counts: %s\n", strerror(errno));
		return false;
	}
	if (sharing_errno)
		fprintf(stderr, "mtrace: operf will not see the counts: cannot share them: %s\n",
			strerror(sharing_errno));
	return true;
}

static bool subscribe(JavaVM *vm)
{
	const jvmtiCapabilities capabilities = {.can_retransform_classes = 1};
	const jvmtiEventCallbacks callbacks = {
		.VMInit = on_start, .VMDeath = on_death, .ClassFileLoadHook = on_class_file};
	jvmtiEnv *jvmti;
	/* Not JVMTI_VERSION, which is that of the JDK we were built with. */
	if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) == JNI_OK &&
	    (*jvmti)->AddCapabilities(jvmti, &capabilities) == JVMTI_ERROR_NONE &&
	    (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks)) == JVMTI_ERROR_NONE &&
	    enable_event(jvmti, JVMTI_EVENT_VM_INIT))
		return true;
	fputs("mtrace: this JVM does not let agents rewrite classes\n", stderr);
	return false;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
	(void)reserved;
	if (agent.is_loaded) {
		fputs("mtrace: the agent is named more than once; the first options hold\n",
		      stderr);
		return JNI_OK;
	}
	agent.is_loaded = true;
	return read_options(options ? options : "") && make_counts() && subscribe(vm) ? JNI_OK
										      : JNI_ERR;
}
