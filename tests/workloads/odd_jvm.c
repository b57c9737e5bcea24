/*
 * Preloaded libraries that make a JVM hard to read. As libjvm.so, it is a HotSpot whose tables
 * describe nothing that we know. With -DUNDUMPABLE, it hides its process's memory from its user.
 */
#include <stdint.h>
#include <sys/prctl.h>

#ifdef UNDUMPABLE
__attribute__((constructor)) static void hide(void)
{
	prctl(PR_SET_DUMPABLE, 0);
}
#else
static const char *const table[12] = {"Galaxy", "_stars"};

const void *gHotSpotVMStructs = table, *gHotSpotVMTypes = table;
uint64_t gHotSpotVMStructEntryArrayStride = 48, gHotSpotVMStructEntryTypeNameOffset = 0,
	 gHotSpotVMStructEntryFieldNameOffset = 8, gHotSpotVMStructEntryIsStaticOffset = 24,
	 gHotSpotVMStructEntryOffsetOffset = 32, gHotSpotVMStructEntryAddressOffset = 40,
	 gHotSpotVMTypeEntryArrayStride = 48, gHotSpotVMTypeEntryTypeNameOffset = 0,
	 gHotSpotVMTypeEntrySizeOffset = 32;
#endif
