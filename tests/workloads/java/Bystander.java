import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;

/**
 * Nearly all of its time is in `culprit`, which is inlined and has no safepoint. The next one is in
 * `bystander`, which is inlined too. Run it with `store` kept from being inlined.
 */
public class Bystander {
    static long stored;

    static long culprit(long x) {
        x = x * x + 1; x = x * x + 2; x = x * x + 3; x = x * x + 4; x = x * x + 5; x = x * x + 6;
        x = x * x + 7; x = x * x + 8; x = x * x + 9; x = x * x + 1; x = x * x + 2; x = x * x + 3;
        x = x * x + 4; x = x * x + 5; x = x * x + 6; x = x * x + 7; x = x * x + 8; x = x * x + 9;
        x = x * x + 1; x = x * x + 2; x = x * x + 3; x = x * x + 4; x = x * x + 5; x = x * x + 6;
        return x;
    }

    static void store(long x) {
        stored = x;
        if (x == 0) {
            Subject.spin(100);
        }
    }

    static void bystander(long x) {
        store(x); /* line: store */
    }

    static long early(long x, int pausedAt) {
        for (int i = 0; i < 2000; i++) {
            x = culprit(culprit(culprit(x)));
            bystander((x | 1) * (i - pausedAt));
        }
        return x;
    }

    static long late(long x) {
        for (int i = 0; i < 2000; i++) {
            x = culprit(culprit(culprit(x)));
            bystander(x | 1);
        }
        return x;
    }

    public static void main(String[] steps) throws Exception {
        long x = steps.length;
        for (String step : steps) {
            long end = Subject.deadline(300);
            switch (step) {
                case "early" -> {
                    while (Subject.isBefore(end)) {
                        x = early(x, -1);
                    }
                }
                case "late" -> {
                    while (Subject.isBefore(end)) {
                        x = late(x);
                    }
                }
                case "call" -> early(x, 0);
                case "flag" -> System.out.println(
                    ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class)
                        .getVMOption("DebugNonSafepoints").getValue());
                case "fail" -> System.exit(7);
                default -> Subject.main(new String[] {step});
            }
        }
    }
}
