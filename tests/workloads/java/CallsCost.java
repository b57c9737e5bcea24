import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Usage: CallsCost N. Prints the CPU nanoseconds a call for each of five runs of fib(N). */
public class CallsCost {
    static int fib(int n) {
        return n < 2 ? 1 : fib(n - 1) + fib(n - 2);
    }

    public static void main(String[] arguments) {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        int n = Integer.parseInt(arguments[0]);
        for (int round = -2; round < 5; round++) {
            long start = clock.getCurrentThreadCpuTime();
            // Each leaf adds one, and every other call makes two more.
            long calls = 2L * fib(n) - 1;
            double cost = (double) (clock.getCurrentThreadCpuTime() - start) / calls;
            if (round >= 0) {
                System.out.println(cost);
            }
        }
    }
}
