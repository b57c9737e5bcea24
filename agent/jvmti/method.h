/* What the JVM tells about a method: its name, file and lines. */
#ifndef OPKIT_JVMTI_METHOD_H
#define OPKIT_JVMTI_METHOD_H

#include <jvmti.h>
#include <stdint.h>

/* Spelled as format/jit/protocol.h says. What the JVM does not tell is NULL. */
struct method {
	char *name, *file;
	jvmtiLineNumberEntry *lines;
	jint line_count;
};

/* `jni` is the calling thread's, or NULL. */
void method_init(struct method *method, jvmtiEnv *jvmti, JNIEnv *jni, jmethodID id);
void method_deinit(struct method *method, jvmtiEnv *jvmti);

/* 0 if unknown. */
uint32_t method_line_at(const struct method *method, jint bci);

#endif
