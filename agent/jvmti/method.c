#include "agent/jvmti/method.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void release(jvmtiEnv *jvmti, void *memory)
{
	if (memory)
		(*jvmti)->Deallocate(jvmti, memory);
}

static char *raw_name(jvmtiEnv *jvmti, jmethodID id, const char *class_signature)
{
	char *name, *descriptor, *joined;
	if ((*jvmti)->GetMethodName(jvmti, id, &name, &descriptor, NULL) != JVMTI_ERROR_NONE)
		return NULL;
	int length = asprintf(&joined, "%s%s%s", class_signature, name, descriptor);
	release(jvmti, name);
	release(jvmti, descriptor);
	return length < 0 ? NULL : joined;
}

static char *source_path(jvmtiEnv *jvmti, jclass class, const char *class_signature)
{
	char *file, *path;
	if ((*jvmti)->GetSourceFileName(jvmti, class, &file) != JVMTI_ERROR_NONE)
		return NULL;
	/* The package lies between the signature's "L" and its last slash. */
	const char *slash = strrchr(class_signature, '/');
	int package_length = slash ? (int)(slash - class_signature) : 0;
	int length = asprintf(&path, "%.*s%s", package_length, class_signature + 1, file);
	release(jvmti, file);
	return length < 0 ? NULL : path;
}

static void describe(struct method *method, jvmtiEnv *jvmti, jmethodID id, jclass class)
{
	char *signature;
	if ((*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) != JVMTI_ERROR_NONE)
		return;
	method->name = raw_name(jvmti, id, signature);
	method->file = source_path(jvmti, class, signature);
	release(jvmti, signature);

	jint count;
	jvmtiLineNumberEntry *lines;
	if ((*jvmti)->GetLineNumberTable(jvmti, id, &count, &lines) == JVMTI_ERROR_NONE) {
		method->lines = lines;
		method->line_count = count;
	}
}

void method_init(struct method *method, jvmtiEnv *jvmti, JNIEnv *jni, jmethodID id)
{
	*method = (struct method){0};
	jclass class;
	if ((*jvmti)->GetMethodDeclaringClass(jvmti, id, &class) != JVMTI_ERROR_NONE)
		return;
	describe(method, jvmti, id, class);
	/* A callback is sure of only 16 local references, and more methods than that get inlined.
	 */
	if (jni)
		(*jni)->DeleteLocalRef(jni, class);
}

void method_deinit(struct method *method, jvmtiEnv *jvmti)
{
	free(method->name);
	free(method->file);
	release(jvmti, method->lines);
}

uint32_t method_line_at(const struct method *method, jint bci)
{
	/* HotSpot gives a method's entry the index -1. */
	if (bci < 0)
		bci = 0;
	/* A class file may list its lines in any order. */
	const jvmtiLineNumberEntry *best = NULL;
	for (jint i = 0; i < method->line_count; i++) {
		const jvmtiLineNumberEntry *entry = &method->lines[i];
		if (entry->start_location <= bci &&
		    (!best || entry->start_location > best->start_location))
			best = entry;
	}
	return best ? (uint32_t)best->line_number : 0;
}
