package gale.bench;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.atomic.LongAdder;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.util.Collector;

/**
 * The word count in Flink, with object reuse.
 *
 * <p>Arguments: TASKS WARM_SECONDS SECONDS SENTENCES_FILE. It prints the words counted a second.
 */
public final class WordCount {
  private static final LongAdder COUNTED = new LongAdder();
  private static String[] sentences;

  private WordCount() {}

  private static final class Split implements FlatMapFunction<Long, Tuple2<String, Long>> {
    private final Tuple2<String, Long> pair = Tuple2.of("", 1L);

    @Override
    public void flatMap(Long number, Collector<Tuple2<String, Long>> out) {
      for (String word : sentences[(int) (number % sentences.length)].split(" ")) {
        pair.f0 = word;
        out.collect(pair);
      }
    }
  }

  private static final class Tally implements FlatMapFunction<Tuple2<String, Long>, Long> {
    private int seen;

    @Override
    public void flatMap(Tuple2<String, Long> count, Collector<Long> out) {
      if (++seen % 1024 == 0) {
        COUNTED.add(1024);
      }
    }
  }

  /** See the class. */
  public static void main(String[] args) throws Exception {
    sentences = Files.readAllLines(Path.of(args[3])).toArray(String[]::new);
    StreamExecutionEnvironment flink =
        StreamExecutionEnvironment.createLocalEnvironment(Integer.parseInt(args[0]));
    flink.getConfig().enableObjectReuse();
    flink.fromSequence(0, 1L << 50)
        .flatMap(new Split())
        .keyBy(pair -> pair.f0)
        .reduce((sum, more) -> Tuple2.of(sum.f0, sum.f1 + more.f1))
        .flatMap(new Tally())
        .sinkTo(new DiscardingSink<>());
    flink.executeAsync();
    while (COUNTED.sum() == 0) {
      Thread.sleep(20);
    }
    Thread.sleep((long) (1000 * Double.parseDouble(args[1])));
    final long before = COUNTED.sum();
    final long start = System.nanoTime();
    Thread.sleep((long) (1000 * Double.parseDouble(args[2])));
    double perSecond = (COUNTED.sum() - before) * 1e9 / (System.nanoTime() - start);
    System.out.println("{\"per_second\": " + perSecond + "}");
    Runtime.getRuntime().halt(0);
  }
}
