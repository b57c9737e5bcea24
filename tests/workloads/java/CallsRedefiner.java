import java.lang.instrument.ClassDefinition;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;

/** A Java agent that replaces a class in three ways, and calls it before and after each. */
public class CallsRedefiner implements ClassFileTransformer {
    static class Target {
        static void hit() {
        }
    }

    static Instrumentation instrumentation;
    static byte[] seen;

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain,
                            byte[] bytes) {
        if (old == Target.class) {
            seen = bytes;
        }
        return null;
    }

    public static void main(String[] arguments) throws Exception {
        byte[] original =
            Target.class.getResourceAsStream("CallsRedefiner$Target.class").readAllBytes();
        instrumentation.addTransformer(new CallsRedefiner(), true);
        Target.hit();
        instrumentation.retransformClasses(Target.class);
        Target.hit();
        System.out.println(seen.length > original.length ? "saw probes" : "saw none");
        instrumentation.redefineClasses(new ClassDefinition(Target.class, seen));
        Target.hit();
        instrumentation.redefineClasses(new ClassDefinition(Target.class, original));
        Target.hit();
    }
}
