/** For each byte of its input, makes ten calls and prints a line. */
public class CallsStepper {
    static void step() {
    }

    public static void main(String[] arguments) throws Exception {
        while (System.in.read() >= 0) {
            for (int i = 0; i < 10; i++) {
                step();
            }
            System.out.println(Integer.bitCount(7));
        }
    }
}
