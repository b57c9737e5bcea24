/** Causes young, old and requested collections, and ends in the midst of them. */
public class Garbage {
    static final Object[] KEPT = new Object[20000];

    public static void main(String[] arguments) throws Exception {
        for (int i = 1; i <= 600000; i++) {
            KEPT[i % KEPT.length] = new byte[i % 4000 == 0 ? 100000 : 200];
            if (i % 100000 == 0) {
                System.gc();
            }
            if (i == 300000) {
                System.out.println("waiting");
                System.in.read();
            }
        }
    }
}
