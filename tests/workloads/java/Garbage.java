/** Keeps the collector busy with young, old and requested collections, then ends at once. */
public class Garbage {
    static final Object[] KEPT = new Object[20000];

    public static void main(String[] arguments) throws Exception {
        for (int i = 1; i <= 1500000; i++) {
            KEPT[i % KEPT.length] = new byte[i % 1000 == 0 ? 300000 : 200];
            if (i % 500000 == 0) {
                System.gc();
            }
        }
    }
}
