import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Keeps direct buffers from a method that stays interpreted, and from one that is compiled and inlined. */
public class Keep {
    static final List<ByteBuffer> kept = new ArrayList<>();

    static void keepOnce() {
        kept.add(ByteBuffer.allocateDirect(8 << 20));
    }

    static void keepOften() {
        kept.add(ByteBuffer.allocateDirect(1032));
    }

    static void handle() {
        keepOften();
    }

    public static void main(String[] arguments) throws Exception {
        keepOnce();
        for (int i = 0; i < 20000; i++)
            handle();
        System.out.println(System.getProperty("own"));
        if (arguments.length > 0)
            System.in.read();
    }
}
