package shop;

import java.lang.management.ManagementFactory;
import java.lang.reflect.Method;
import java.util.function.LongUnaryOperator;

/**
 * Spends 75% of its time under `heavy` and 25% under `light`, for as many milliseconds of CPU time as its argument says.
 * Tests know the numbers of its lines.
 */
public class Split {
    static volatile long sink;

    static long spin(long rounds) {
        long state = sink;
        for (long round = 0; round < rounds; round++) state = state * 6364136223846793005L + (state >>> 29);
        return state;
    }

    static long heavy(long rounds) {
        return spin(rounds);
    }

    static long light(long rounds) {
        return spin(rounds);
    }

    static void round(LongUnaryOperator lighter, long rounds) {
        for (int turn = 0; turn < 3; turn++) sink = heavy(rounds);
        sink = lighter.applyAsLong(rounds);
    }

    public static void work(long milliseconds) {
        var threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + milliseconds * 1_000_000;
        LongUnaryOperator lighter = rounds -> light(rounds);
        System.out.println("ready");
        // The length of a round varies, so that it cannot keep step with the samples.
        while (threads.getCurrentThreadCpuTime() < end) round(lighter, 20_000 + (sink & 0x3fff));
    }

    public static void main(String[] words) throws Exception {
        // The first calls through reflection go through native code in Java 17, and through method handles in 21.
        Method work = Split.class.getMethod("work", long.class);
        work.invoke(null, Long.parseLong(words[0]));
    }
}
