package gale.bench;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/**
 * Gale's built-in topologies on a Storm LocalCluster.
 *
 * <p>Arguments: TOPOLOGY ACKERS TASKS BATCH PENDING RATE WARM_SECONDS SECONDS MESSAGES_FILE.
 * A rate of 0 is flat out. It prints the tuples a second that reach the last bolt, and the p99
 * latency. With -Dworkers=2, the spout and the bolt are in two workers that Netty joins.
 */
public final class Throughput {
  private static final LongAdder ARRIVED = new LongAdder();
  private static final long[] LATENCIES = new long[1 << 21];
  private static final AtomicInteger RECORDED = new AtomicInteger();
  private static final Set<Integer> PORTS = ConcurrentHashMap.newKeySet();
  private static volatile boolean measuring;

  private Throughput() {}

  private static final class Source extends BaseRichSpout {
    private final String file;
    private final boolean tracked;
    private final double rate;
    private transient SpoutOutputCollector out;
    private transient String[] messages;
    private long start;
    private long emitted;

    Source(String file, boolean tracked, double rate) {
      this.file = file;
      this.tracked = tracked;
      this.rate = rate;
    }

    @Override
    public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector out) {
      this.out = out;
      PORTS.add(context.getThisWorkerPort());
      try {
        messages = Files.readAllLines(Path.of(file)).toArray(String[]::new);
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }

    @Override
    public void nextTuple() {
      long id = emitted;
      if (rate > 0) {
        long now = System.nanoTime();
        id = start + (long) (emitted * 1e9 / rate);
        // What fell behind while the JVM warmed up does not count against it.
        if (start == 0 || (!measuring && now - id > 5_000_000)) {
          start = now - (long) (emitted * 1e9 / rate);
          id = now;
        }
        if (id > now) {
          return;
        }
      }
      out.emit(new Values(messages[(int) (emitted++ % messages.length)]), tracked ? id : null);
    }

    @Override
    public void ack(Object due) {
      if (rate > 0 && measuring) {
        LATENCIES[RECORDED.getAndIncrement() % LATENCIES.length] = System.nanoTime() - (Long) due;
      }
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
      declarer.declare(new Fields("text"));
    }
  }

  private enum Work {
    NULL,
    RELAY,
    SPLIT,
    COUNT
  }

  private static final class Step extends BaseRichBolt {
    private final Work work;
    private final boolean last;
    private final Map<String, long[]> counts = new HashMap<>();
    private transient OutputCollector out;
    private int arrived;

    Step(Work work, boolean last) {
      this.work = work;
      this.last = last;
    }

    @Override
    public void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector out) {
      this.out = out;
      PORTS.add(context.getThisWorkerPort());
    }

    @Override
    public void execute(Tuple tuple) {
      switch (work) {
        case RELAY -> out.emit(tuple, tuple.getValues());
        case SPLIT -> {
          for (String word : tuple.getString(0).split(" ")) {
            out.emit(tuple, new Values(word));
          }
        }
        case COUNT -> {
          String word = tuple.getString(0);
          out.emit(tuple, new Values(word, ++counts.computeIfAbsent(word, key -> new long[1])[0]));
        }
        default -> {}
      }
      out.ack(tuple);
      if (last && ++arrived % 1024 == 0) {
        ARRIVED.add(1024);
      }
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
      declarer.declare(new Fields(work == Work.COUNT ? List.of("text", "count") : List.of("text")));
    }
  }

  /** See the class. */
  public static void main(String[] args) throws Exception {
    final String name = args[0];
    final int ackers = Integer.parseInt(args[1]);
    final int tasks = Integer.parseInt(args[2]);
    final double rate = Double.parseDouble(args[5]);
    TopologyBuilder builder = new TopologyBuilder();
    builder.setSpout("a", new Source(args[8], ackers > 0, rate), rate > 0 ? 1 : tasks);
    switch (name) {
      case "wordcount" -> {
        builder.setBolt("b", new Step(Work.SPLIT, false), tasks).shuffleGrouping("a");
        builder.setBolt("c", new Step(Work.COUNT, true), tasks)
            .fieldsGrouping("b", new Fields("text"));
      }
      case "const-id-null" -> {
        builder.setBolt("b", new Step(Work.RELAY, false), tasks).localOrShuffleGrouping("a");
        builder.setBolt("c", new Step(Work.NULL, true), tasks).localOrShuffleGrouping("b");
      }
      case "sol" -> builder.setBolt("b", new Step(Work.RELAY, true), tasks).shuffleGrouping("a");
      default -> builder.setBolt("b", new Step(Work.NULL, true), tasks).localOrShuffleGrouping("a");
    }
    Config config = new Config();
    config.setNumAckers(ackers);
    config.setNumEventLoggers(0);
    config.setStatsSampleRate(0.0005);
    config.put(Config.TOPOLOGY_PRODUCER_BATCH_SIZE, Integer.parseInt(args[3]));
    config.put(Config.TOPOLOGY_DISABLE_LOADAWARE_MESSAGING, true);
    if (!args[4].equals("0")) {
      config.setMaxSpoutPending(Integer.parseInt(args[4]));
    }
    final int workers = Integer.getInteger("workers", 1);
    config.setNumWorkers(workers);
    if (workers > 1) {
      config.put(Config.TOPOLOGY_TRANSFER_BATCH_SIZE, Integer.parseInt(args[3]));
      config.put(Config.TOPOLOGY_TRANSFER_BUFFER_SIZE, 32768);
    }
    new LocalCluster.Builder().withDaemonConf(Config.STORM_LOCAL_MODE_ZMQ, workers > 1).build()
        .submitTopology("bench", config, builder.createTopology());
    while (ARRIVED.sum() == 0) {
      Thread.sleep(20);
    }
    Thread.sleep((long) (1000 * Double.parseDouble(args[6])));
    if (PORTS.size() != workers) {
      System.err.println("the components are on the ports " + PORTS);
      Runtime.getRuntime().halt(1);
    }
    final long before = ARRIVED.sum();
    final long start = System.nanoTime();
    measuring = true;
    Thread.sleep((long) (1000 * Double.parseDouble(args[7])));
    double perSecond = (ARRIVED.sum() - before) * 1e9 / (System.nanoTime() - start);
    long[] latencies = Arrays.copyOf(LATENCIES, Math.min(RECORDED.get(), LATENCIES.length));
    Arrays.sort(latencies);
    long p99 = latencies.length == 0 ? 0 : latencies[(int) (0.99 * latencies.length)] / 1000;
    System.out.println("{\"per_second\": " + perSecond + ", \"p99_us\": " + p99 + "}");
    Runtime.getRuntime().halt(0);
  }
}
