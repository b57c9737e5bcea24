/** Overflows its stack again and again, and prints how often the body of `dive` began. */
public class CallsOverflow {
    static long begun;

    static void dive() {
        begun++;
        dive();
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 20; i++) {
            try {
                dive();
            } catch (StackOverflowError e) {
                continue;
            }
        }
        System.out.println(begun);
    }
}
