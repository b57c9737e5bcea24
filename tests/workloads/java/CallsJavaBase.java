import java.lang.module.ModuleFinder;
import java.lang.module.ModuleReader;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;

/** Links, and so verifies, every class of java.base. Prints those that are sure to have code. */
public class CallsJavaBase {
    static boolean hasCode(Class<?> type) {
        // HotSpot links a class before it lists the members.
        for (Method method : type.getDeclaredMethods()) {
            if ((method.getModifiers() & (Modifier.ABSTRACT | Modifier.NATIVE)) == 0) {
                return true;
            }
        }
        return type.getDeclaredConstructors().length > 0;
    }

    public static void main(String[] arguments) throws Exception {
        StringBuilder names = new StringBuilder();
        try (ModuleReader reader = ModuleFinder.ofSystem().find("java.base").get().open()) {
            for (String file : reader.list().toArray(String[]::new)) {
                if (file.endsWith(".class") && !file.equals("module-info.class")) {
                    String name = file.substring(0, file.length() - ".class".length());
                    if (hasCode(Class.forName(name.replace('/', '.'), false, null))) {
                        names.append(name).append('\n');
                    }
                }
            }
        }
        System.out.print(names);
    }
}
