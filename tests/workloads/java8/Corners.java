import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.zip.CRC32;

/** Keeps the JVM in the corners that its arguments name, for JDK 8 and later. */
public final class Corners {
    private static final String[] ROWS = {"name12345", "name777", "quite another row"};
    private static final RuntimeException READY_MADE = new IllegalStateException();
    private static String wanted = new String("45");
    private static volatile long sink;

    private Corners() {
    }

    static void search() {
        for (int i = 0; i < 50000; i++) {
            sink = ROWS[i % 3].indexOf(wanted);
        }
    }

    static void checksum() {
        CRC32 crc = new CRC32();
        byte[] data = new byte[1 << 16];
        for (int i = 0; i < 100; i++) {
            crc.update(data, 0, data.length);
        }
        sink = crc.getValue();
    }

    static void fall(int depth) {
        if (depth == 0) {
            throw READY_MADE;
        }
        fall(depth - 1);
        sink++;
    }

    static void throwing() {
        try {
            fall(12);
        } catch (IllegalStateException expected) {
            sink++;
        }
    }

    static void burn(int rounds) {
        long value = rounds;
        for (int i = 0; i < rounds; i++) {
            value = value * value + 3; /* line: burn */
        }
        sink = value;
    }

    static void pauseAndBurn(int rounds) {
        try {
            Thread.sleep(1);
        } catch (InterruptedException unexpected) {
            throw new IllegalStateException(unexpected);
        }
        burn(rounds);
    }

    static void large() {
        pauseAndBurn(1500000);
    }

    static void small() {
        pauseAndBurn(500000);
    }

    static void repeat(Runnable work) {
        for (long end = System.currentTimeMillis() + 700; System.currentTimeMillis() < end;) {
            work.run();
        }
    }

    static void virtual() throws Exception {
        ExecutorService pool = (ExecutorService)
            Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        Runnable task = () -> repeat(() -> {
            large();
            small();
        });
        pool.submit(task);
        pool.submit(task).get();
    }

    static void named() throws InterruptedException {
        Thread thread = new Thread(() -> repeat(() -> burn(100000)), "http-nio-8080-exec-\u00e4\u20ac");
        thread.start();
        thread.join();
    }

    public static void main(String[] words) throws Exception {
        for (String word : words) {
            switch (word) {
            case "virtual":
                virtual();
                break;
            case "named":
                named();
                break;
            default:
                repeat(word.equals("search") ? Corners::search
                       : word.equals("checksum") ? Corners::checksum : Corners::throwing);
            }
        }
        Thread.sleep(200);
    }
}
