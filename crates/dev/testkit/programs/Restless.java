import java.lang.invoke.MethodHandles;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.LongSupplier;
import java.util.zip.Deflater;

/** Keeps the JVM in its stubs and its transitions. The arguments are a mode, and milliseconds of CPU time. */
public class Restless {
    static volatile long sink;

    static void dispatch() {
        List<LongSupplier> all = List.of(() -> 1, () -> 2, () -> 3, () -> sink);
        long sum = 0;
        for (int turn = 0; turn < 20_000; turn++) sum += all.get(turn & 3).getAsLong();
        sink = sum;
    }

    static int fail(int depth) {
        if (depth == 0) throw new IllegalStateException();
        return fail(depth - 1) + 1;
    }

    static void exceptions() {
        for (int turn = 0; turn < 20; turn++) {
            try {
                fail(10);
            } catch (IllegalStateException expected) {
                sink++;
            }
        }
    }

    static void intrinsics() throws Exception {
        byte[] bytes = new byte[20_000];
        for (int turn = 0; turn < 50; turn++) System.arraycopy(bytes, 0, bytes, 64, 19_000);
        for (int turn = 0; turn < 2000; turn++) sink += (long) Math.sin(turn + sink);
        sink += MessageDigest.getInstance("SHA-256").digest(bytes)[0];
    }

    static void compress() {
        Deflater deflater = new Deflater();
        deflater.setInput(new byte[20_000]);
        deflater.finish();
        sink += deflater.deflate(new byte[1000]);
        deflater.end();
    }

    /** Its copies have other names of the same length, so each fits the memory of one that was unloaded. */
    public static class Plugin implements Runnable {
        public void run() {
            workOfAAAA();
        }

        void workOfAAAA() {
            for (int turn = 0; turn < 300_000; turn++) sink += turn;
        }
    }

    static void plugin(String name) throws Exception {
        byte[] file = Restless.class.getResourceAsStream("Restless$Plugin.class").readAllBytes();
        String renamed = new String(file, StandardCharsets.ISO_8859_1).replace("workOfAAAA", name);
        Class<?> copy = MethodHandles.lookup().defineHiddenClass(renamed.getBytes(StandardCharsets.ISO_8859_1), true).lookupClass();
        ((Runnable) copy.getConstructor().newInstance()).run();
        // A profiler reads the class a little after each sample.
        Thread.sleep(20);
    }

    /** A profiler trusts no sample until it has noticed that a class is gone, and looks only while it gets samples. */
    static void unload(boolean isBusy) throws Exception {
        System.gc();
        long end = System.nanoTime() + 15_000_000;
        if (!isBusy) Thread.sleep(15);
        while (System.nanoTime() < end) sink++;
    }

    static void even() throws Exception {
        plugin("workOfEven");
    }

    static void odd() throws Exception {
        plugin("workOfOdds");
    }

    static void yielding(int depth) {
        if (depth > 0) yielding(depth - 1);
        else Thread.yield();
        for (int turn = 0; turn < 2000; turn++) sink += turn;
    }

    static void virtual() throws Exception {
        var threads = (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        var tasks = new ArrayList<java.util.concurrent.Future<?>>();
        for (int task = 0; task < 50; task++) tasks.add(threads.submit(() -> yielding(10)));
        for (var task : tasks) task.get();
    }

    static class Shape {
        int corners() {
            return 0;
        }
    }

    static class Square extends Shape {
        int corners() {
            return 4;
        }
    }

    /** Loading `Square` disproves what the compiler has assumed in the caller, whose frame is then deoptimized. */
    static void disprove(boolean now) throws Exception {
        if (!now) return;
        Class.forName("Restless$Square").getDeclaredConstructor().newInstance();
        for (int turn = 0; turn < 50_000_000; turn++) sink += turn;
    }

    static void inlined(boolean now) throws Exception {
        disprove(now);
    }

    static void assume(Shape shape, boolean now) throws Exception {
        inlined(now);
        sink += shape.corners();
    }

    static void turn(String mode) throws Exception {
        switch (mode) {
            case "stubs" -> {
                dispatch();
                exceptions();
                intrinsics();
                compress();
            }
            case "unloading", "unloading-busily" -> {
                boolean isBusy = mode.endsWith("busily");
                even();
                unload(isBusy);
                odd();
                unload(isBusy);
            }
            case "deoptimizing" -> {
                for (int turn = 100_000; turn >= 0; turn--) assume(new Shape(), turn == 0);
            }
            default -> virtual();
        }
    }

    public static void main(String[] words) throws Exception {
        var system = (com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        long end = system.getProcessCpuTime() + Long.parseLong(words[1]) * 1_000_000;
        do turn(words[0]);
        while (system.getProcessCpuTime() < end);
    }
}
