package java.lang;

import java.nio.ByteOrder;
import jdk.internal.misc.Unsafe;

/**
 * What rewritten methods call. It calls only native methods, since any other may have probes of its
 * own: that rules out Unsafe.getAndAddLong. The layout is that of format/jit/protocol.h.
 */
public final class OpkitCalls {
    private static final Unsafe UNSAFE = Unsafe.getUnsafe();
    private static final boolean IS_BIG_ENDIAN = ByteOrder.nativeOrder() == ByteOrder.BIG_ENDIAN;
    private static final int MAX_METHODS = 1 << 21;
    private static final int BYTES_PER_METHOD = 16;
    private static final int RETURNS_AT = 8;

    /** The address of the first method's counts, set by the agent before it rewrites anything. */
    private static long base;

    private OpkitCalls() {
    }

    public static void onCall(int method) {
        increment(addressOf(method));
    }

    public static void onReturn(int method) {
        increment(addressOf(method) + RETURNS_AT);
    }

    /** Any code can call this class, so no number may lead outside the table. */
    private static long addressOf(int method) {
        return base + (method & (MAX_METHODS - 1)) * BYTES_PER_METHOD;
    }

    private static void increment(long address) {
        long count;
        do {
            count = UNSAFE.getLongVolatile(null, address);
        } while (!UNSAFE.compareAndSetLong(null, address, count, next(count)));
    }

    /** The counts are little-endian on every CPU. */
    private static long next(long count) {
        return IS_BIG_ENDIAN ? reverseBytes(reverseBytes(count) + 1) : count + 1;
    }

    private static long reverseBytes(long value) {
        long reversed = 0;
        for (int shift = 0; shift < Long.SIZE; shift += Byte.SIZE) {
            reversed = reversed << Byte.SIZE | value >>> shift & 0xff;
        }
        return reversed;
    }
}
