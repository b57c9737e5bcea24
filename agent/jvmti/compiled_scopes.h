/* Turns HotSpot's account of a compiled method into lines and inlined methods. */
#ifndef OPKIT_JVMTI_COMPILED_SCOPES_H
#define OPKIT_JVMTI_COMPILED_SCOPES_H

#include <jvmti.h>

#include "agent/live_code.h"

/* Takes the arguments of a CompiledMethodLoad event. Returns 0 or an errno value. */
int compiled_scopes_log(jvmtiEnv *jvmti, JNIEnv *jni, jmethodID id, struct code_span range,
			const void *compile_info);

#endif
