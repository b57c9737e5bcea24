import java.io.FileInputStream;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

/** Java whose stacks and shares are known. The arguments are what to do, in turn. */
public class Subject {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    static volatile long sink;

    static long deadline(int ms) {
        return CLOCK.getCurrentThreadCpuTime() + ms * 1000000L;
    }

    static boolean isBefore(long end) {
        return CLOCK.getCurrentThreadCpuTime() < end;
    }

    static long stir(long x) {
        for (int i = 0; i < 20000; i++) { x = x * 6364136223846793005L + (x >>> 29); } /* line: stir */
        return x;
    }

    static void spin(int ms) {
        for (long end = deadline(ms); isBefore(end);) {
            sink = stir(sink | 1); /* line: call stir */
        }
    }

    static void seventy() {
        spin(490); /* line: seventy */
    }

    static void thirty() {
        spin(210); /* line: thirty */
    }

    static void shares() {
        seventy();
        thirty();
    }

    static long one(long x) {
        x = x * x + 1; x = x * x + 2; x = x * x + 3;
        return x;
    }

    static long nine(long x) {
        x = x * x + 1; x = x * x + 2; x = x * x + 3; x = x * x + 4; x = x * x + 5; x = x * x + 6;
        x = x * x + 7; x = x * x + 8; x = x * x + 9; x = x * x + 1; x = x * x + 2; x = x * x + 3;
        x = x * x + 4; x = x * x + 5; x = x * x + 6; x = x * x + 7; x = x * x + 8; x = x * x + 9;
        x = x * x + 1; x = x * x + 2; x = x * x + 3; x = x * x + 4; x = x * x + 5; x = x * x + 6;
        x = x * x + 7; x = x * x + 8; x = x * x + 9;
        return x;
    }

    static long both(long x) {
        for (int i = 0; i < 2000; i++) {
            x = one(nine(x));
        }
        return x;
    }

    static void inlined() {
        for (long end = deadline(800); isBefore(end);) {
            sink = both(sink);
        }
    }

    static void readZeros() throws Exception {
        try (InputStream zeros = new FileInputStream("/dev/zero")) {
            byte[] block = new byte[1 << 16];
            for (long end = deadline(200); isBefore(end);) {
                sink = zeros.read(block);
            }
        }
    }

    static class Only {
        int size() {
            return 1;
        }
    }

    static class Second extends Only {
        @Override
        int size() {
            return 2;
        }
    }

    /** Loading a subclass makes the compiled caller invalid while it waits for this call. */
    static void betray(boolean now) throws Exception {
        if (now) {
            Class.forName("Subject$Second");
            spin(300);
        }
    }

    static int trusting(Only only, boolean now) throws Exception {
        betray(now); /* line: betray */
        return only.size();
    }

    static void deoptimise() throws Exception {
        Only only = new Only();
        for (int i = 0; i <= 200000; i++) {
            sink = trusting(only, i == 200000);
        }
    }

    /** Each copy of it gets another number. */
    public static class Guest0000 implements LongUnaryOperator {
        @Override
        public long applyAsLong(long x) {
            for (int i = 0; i < 20000; i++) {
                x = x * 6364136223846793005L + (x >>> 29);
            }
            return x;
        }
    }

    static class Host extends ClassLoader {
        LongUnaryOperator make(String template, int number) throws Exception {
            String name = "Guest" + Integer.toString(10000 + number).substring(1);
            byte[] bytes = template.replace("Guest0000", name).getBytes(StandardCharsets.ISO_8859_1);
            Class<?> made = defineClass(null, bytes, 0, bytes.length);
            return (LongUnaryOperator) made.getConstructor().newInstance();
        }
    }

    static void visit(LongUnaryOperator guest) {
        for (long end = deadline(60); isBefore(end);) {
            sink = guest.applyAsLong(sink | 1);
        }
    }

    static void odd(LongUnaryOperator guest) {
        visit(guest);
    }

    static void even(LongUnaryOperator guest) {
        visit(guest);
    }

    static void unload() throws Exception {
        String template;
        try (InputStream file = Subject.class.getResourceAsStream("Subject$Guest0000.class")) {
            template = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1);
        }
        for (int number = 1; number <= 12; number++) {
            if (number % 2 == 1) {
                odd(new Host().make(template, number));
            } else {
                even(new Host().make(template, number));
            }
            System.gc();
        }
        System.out.println(ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }

    static void work(int rounds) {
        for (int i = 0; i < rounds; i++) {
            sink = stir(sink | 1);
        }
    }

    static void beforeYield() {
        work(6000);
    }

    static void afterYield() {
        work(6000);
    }

    static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
            sink++;
            return;
        }
        beforeYield();
        Thread.yield();
        afterYield();
    }

    static void virtual() throws Exception {
        Runnable task = () -> descend(20);
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
    }

    public static void main(String[] steps) throws Exception {
        for (String step : steps) {
            switch (step) {
                case "shares" -> shares();
                case "inlined" -> inlined();
                case "zeros" -> readZeros();
                case "deoptimise" -> deoptimise();
                case "unload" -> unload();
                case "virtual" -> virtual();
                case "spin" -> spin(300);
                case "briefly" -> spin(60);
                case "collect" -> System.gc();
                case "contend" -> AgentSubject.contend();
                case "sleep" -> Thread.sleep(500);
                case "halt" -> Runtime.getRuntime().halt(0);
                case "pause" -> {
                    System.out.println(ProcessHandle.current().pid());
                    System.in.read();
                }
                default -> throw new IllegalArgumentException(step);
            }
        }
    }
}
