import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** Usage: CallsRace EXECUTORS_METHOD TASKS CALLS_EACH. All the tasks call one method at once. */
public class CallsRace {
    static void contested() {
    }

    static void task(int calls) {
        for (int i = 0; i < calls; i++) {
            contested();
            if (i == calls / 2) {
                Thread.yield();
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        var threads = (ExecutorService) Executors.class.getMethod(arguments[0]).invoke(null);
        int calls = Integer.parseInt(arguments[2]);
        for (int i = Integer.parseInt(arguments[1]); i > 0; i--) {
            threads.execute(() -> task(calls));
        }
        threads.shutdown();
        threads.awaitTermination(1, TimeUnit.HOURS);
    }
}
