import java.util.function.IntSupplier;

/** Calls methods of many shapes a known number of times, and prints what they compute. */
public class CallsKnown {
    interface Shape {
        default int sides() {
            return 4;
        }
    }

    static class Box implements Shape {
        final int size;

        Box(int size) {
            this.size = size;
        }
    }

    static int fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    static void failIfOdd(int n) {
        if (n % 2 == 1) {
            throw new IllegalStateException(); /* line: throw */
        }
    }

    static int dense(int n) {
        switch (n) {
            case 0: return 5;
            case 1: return 6;
            case 2: return 7;
            default: return 8;
        }
    }

    static long sparse(int n) {
        if (n == 0) {
            return 1;
        }
        switch (n * 1000) {
            case 1000: return 20;
            case 9000: return 300;
            default: return 4000;
        }
    }

    static int loopAtStart(int n) {
        while (n < 5000) {
            n += 1000;
        }
        return n;
    }

    /** The verifier's frames name the unfinished Box by the offset of its `new`. */
    static Box branchInsideNew(int n) {
        return new Box(n < 5 ? 1 : 2);
    }

    static double locked(Object lock) {
        synchronized (lock) {
            return 0.5;
        }
    }

    static void neverCalled() {
    }

    /** The JVM's message names the variable only if its range is right. */
    static String nameOfNull(boolean isWanted) {
        if (!isWanted) {
            return "";
        }
        try {
            String absent = null;
            return absent.trim();
        } catch (NullPointerException e) {
            return e.getMessage();
        }
    }

    public static void main(String[] arguments) {
        double sum = fib(20);
        int line = 0;
        IntSupplier lambda = () -> 3;
        for (int i = 0; i < 10; i++) {
            try {
                failIfOdd(i);
            } catch (IllegalStateException e) {
                line = e.getStackTrace()[0].getLineNumber();
            }
            Box box = branchInsideNew(i);
            sum += dense(i) + sparse(i) + loopAtStart(i) + box.size + box.sides() + locked(box);
            sum += lambda.getAsInt() + Integer.bitCount(i) + Long.signum(i);
        }
        System.out.println(sum + " line " + line + " " + nameOfNull(true));
        if (arguments.length > 0) {
            System.exit(Integer.parseInt(arguments[0]));
        }
    }
}
