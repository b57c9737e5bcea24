/* The least that JVMTI's method events can cost: this does not even tell methods apart. */
#include <jvmti.h>
#include <stdatomic.h>

static atomic_ullong events;

static void JNICALL on_entry(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jmethodID method)
{
	(void)jvmti, (void)jni, (void)thread, (void)method;
	events++;
}

static void JNICALL on_return(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jmethodID method,
			      jboolean has_thrown, jvalue result)
{
	(void)has_thrown, (void)result;
	on_entry(jvmti, jni, thread, method);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
	(void)options, (void)reserved;
	const jvmtiCapabilities capabilities = {.can_generate_method_entry_events = 1,
						.can_generate_method_exit_events = 1};
	const jvmtiEventCallbacks callbacks = {.MethodEntry = on_entry, .MethodExit = on_return};
	jvmtiEnv *jvmti;
	if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) ||
	    (*jvmti)->AddCapabilities(jvmti, &capabilities) ||
	    (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks)))
		return JNI_ERR;
	for (jvmtiEvent event = JVMTI_EVENT_METHOD_ENTRY; event <= JVMTI_EVENT_METHOD_EXIT; event++)
		if ((*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, event, NULL))
			return JNI_ERR;
	return JNI_OK;
}
