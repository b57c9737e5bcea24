import java.nio.file.Files;
import java.nio.file.Path;

/** Defines each class file in a loader of its own, and prints what its `run` gives. */
public class CallsLoader extends ClassLoader {
    public static void main(String[] paths) throws Exception {
        for (String path : paths) {
            byte[] bytes = Files.readAllBytes(Path.of(path));
            try {
                Class<?> loaded = new CallsLoader().defineClass(null, bytes, 0, bytes.length);
                System.out.println(loaded.getMethod("run").invoke(null));
            } catch (LinkageError e) {
                System.out.println(e.getClass().getSimpleName());
            }
        }
    }
}
