import java.io.BufferedReader;
import java.io.InputStreamReader;

/** Obeys a command a line, and answers each with "done". */
public class AgentSubject {
    // C2 keeps no place for some arithmetic, but does for a store. The constants mark the code.
    static int first, second, third, entries;

    static void leaf() {
        first = 0x1badcafe; /* line: first */
    }

    static void middle() {
        leaf(); /* line: call leaf */
        second = 0x2badcafe; /* line: second */
    }

    static void outer() {
        middle(); /* line: call middle */
        third = 0x3badcafe; /* line: third */
    }

    /** Makes one other thread wait for a monitor. */
    static void contend() throws InterruptedException {
        Object monitor = new Object();
        Thread waiter = new Thread(() -> {
            synchronized (monitor) {
                entries++;
            }
        });
        synchronized (monitor) {
            waiter.start();
            while (waiter.getState() != Thread.State.BLOCKED) {
                Thread.sleep(1);
            }
        }
        // Thread.join() would take the thread's own monitor, and might have to wait for that.
        while (waiter.isAlive()) {
            Thread.sleep(1);
        }
    }

    /** Compiles a copy of Throwaway, in a loader that nothing refers to afterwards. */
    static void compileThrowaway() throws Exception {
        java.net.URL[] path = {
            AgentSubject.class.getProtectionDomain().getCodeSource().getLocation()
        };
        try (java.net.URLClassLoader loader = new java.net.URLClassLoader(path, null)) {
            Class<?> copy = loader.loadClass("AgentSubject$Throwaway");
            Runnable task = (Runnable) copy.getConstructor().newInstance();
            for (int i = 0; i < 1000; i++) {
                task.run();
            }
        }
    }

    public static class Throwaway implements Runnable {
        int runs;

        @Override
        public void run() {
            runs += 3;
        }
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String command; (command = input.readLine()) != null; ) {
            switch (command) {
                case "compile" -> {
                    for (int i = 0; i < 50_000; i++) {
                        outer();
                    }
                }
                case "contend" -> contend();
                case "throwaway" -> compileThrowaway();
                case "collect" -> System.gc();
                default -> throw new IllegalArgumentException(command);
            }
            System.out.println("done");
        }
    }
}
