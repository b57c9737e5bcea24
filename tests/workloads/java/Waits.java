import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

/** Waits for a monitor and for a lock that another thread holds, beside an idle pool. */
public class Waits {
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static volatile int entered;

    static void enterMonitor() {
        synchronized (MONITOR) { /* line: monitor */
            entered++;
        }
    }

    static void takeLock() {
        LOCK.lock(); /* line: lock */
        LOCK.unlock();
    }

    /** Returns the milliseconds for which another thread was in the action. */
    static long holdUp(Runnable action, Runnable release) throws InterruptedException {
        long start = System.nanoTime();
        new Thread(action, "waiter").start();
        Thread.sleep(400);
        release.run();
        return (System.nanoTime() - start) / 1000000;
    }

    public static void main(String[] arguments) throws InterruptedException {
        ExecutorService pool = Executors.newFixedThreadPool(20);
        for (int i = 0; i < 20; i++)
            pool.execute(() -> entered++);
        synchronized (MONITOR) {
            System.out.println(holdUp(Waits::enterMonitor, () -> entered++));
        }
        LOCK.lock();
        System.out.println(holdUp(Waits::takeLock, LOCK::unlock));
        Thread.sleep(200);
        pool.shutdown();
    }
}
