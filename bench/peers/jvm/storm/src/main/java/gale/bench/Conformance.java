package gale.bench;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.topology.base.BaseWindowedBolt;
import org.apache.storm.topology.base.BaseWindowedBolt.Duration;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;
import org.apache.storm.windowing.TupleWindow;

/** Runs a scenario that Gale runs too (probes/src/conformance.rs), and prints what was observed. */
public final class Conformance {
  private static final Map<String, List<String>> LOG = new TreeMap<>();

  private Conformance() {}

  private static synchronized void note(String observer, String line) {
    LOG.computeIfAbsent(observer, key -> new ArrayList<>()).add(line);
  }

  private static synchronized String observed() throws Exception {
    return new ObjectMapper().writeValueAsString(LOG);
  }

  private static final class Numbers extends BaseRichSpout {
    private final long[] numbers;
    private transient SpoutOutputCollector out;
    private String name;
    private int next;

    Numbers(JsonNode numbers) {
      this.numbers = new ObjectMapper().convertValue(numbers, long[].class);
    }

    @Override
    public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector out) {
      this.out = out;
      name = context.getThisComponentId();
    }

    @Override
    public void nextTuple() {
      if (next < numbers.length) {
        out.emit(new Values((long) next, numbers[next]), next++);
      }
    }

    @Override
    public void ack(Object id) {
      note(name, "ack " + id);
    }

    @Override
    public void fail(Object id) {
      note(name, "fail " + id);
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
      declarer.declare(new Fields("id", "number"));
    }
  }

  private static final class Observer extends BaseWindowedBolt {
    private final String name;

    Observer(String name, JsonNode spec) {
      this.name = name;
      Map<String, String> keys =
          Map.of("length", "topology.bolts.window.length.",
              "slide", "topology.bolts.window.sliding.interval.");
      keys.forEach((extent, key) -> {
        boolean counts = spec.get(extent).has("tuples");
        int size = spec.get(extent).get(counts ? "tuples" : "millis").asInt();
        windowConfiguration.put(key + (counts ? "count" : "duration.ms"), size);
      });
      if (spec.has("lag")) {
        withTimestampField("number").withLag(Duration.of(spec.get("lag").asInt()));
        withWatermarkInterval(Duration.of(100));
      }
    }

    private static List<Long> ids(List<Tuple> tuples) {
      return tuples.stream().map(tuple -> tuple.getLong(0)).sorted().toList();
    }

    @Override
    public void execute(TupleWindow window) {
      Long start = window.getStartTimestamp();
      String bounds = start == null ? "" : start + ".." + window.getEndTimestamp() + " ";
      note(name, bounds + ids(window.get()) + " new " + ids(window.getNew())
          + " expired " + ids(window.getExpired()));
    }
  }

  private static final class Step extends BaseRichBolt {
    private transient OutputCollector out;
    private transient Tuple first;
    private String name;

    @Override
    public void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector out) {
      this.out = out;
      name = context.getThisComponentId();
    }

    @Override
    public void execute(Tuple tuple) {
      long number = tuple.getLong(1);
      if (name.equals("fan")) {
        for (long child = number / 4; child < number / 4 + number % 4; child++) {
          out.emit(child % 5 == 0 ? List.<Tuple>of() : List.of(tuple), new Values(0L, child));
        }
        out.ack(tuple);
      } else if (name.equals("pair") && first == null) {
        first = tuple;
      } else if (name.equals("pair")) {
        out.emit(List.of(first, tuple), new Values(0L, first.getLong(1) + number));
        out.ack(first);
        out.ack(tuple);
        first = null;
      } else if (number % 13 == 0) {
        out.fail(tuple);
      } else if (number % 13 != 1) {
        out.ack(tuple);
      }
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
      declarer.declare(new Fields("id", "number"));
    }
  }

  /** The argument is the scenario's file. */
  public static void main(String[] args) throws Exception {
    JsonNode scenario = new ObjectMapper().readTree(new File(args[0]));
    TopologyBuilder trees = new TopologyBuilder();
    trees.setSpout("trees", new Numbers(scenario.get("trees")));
    trees.setBolt("fan", new Step()).shuffleGrouping("trees");
    trees.setBolt("pair", new Step()).globalGrouping("fan");
    trees.setBolt("judge", new Step(), 3).fieldsGrouping("pair", new Fields("number"));
    TopologyBuilder windows = new TopologyBuilder();
    for (int index = 0; index < scenario.get("windows").size(); index++) {
      JsonNode spec = scenario.get("windows").get(index);
      windows.setSpout("source" + index, new Numbers(spec.get("times")));
      windows.setBolt("window" + index, new Observer("window" + index, spec))
          .shuffleGrouping("source" + index);
    }
    Config hasty = new Config();
    hasty.setMessageTimeoutSecs(scenario.get("timeout_secs").asInt());
    Config patient = new Config();
    patient.setMessageTimeoutSecs(600);
    LocalCluster cluster = new LocalCluster();
    cluster.submitTopology("windows", patient, windows.createTopology());
    cluster.submitTopology("trees", hasty, trees.createTopology());
    String before;
    do {
      before = observed();
      Thread.sleep(2500L * scenario.get("timeout_secs").asInt());
    } while (!before.contains("trees") || !before.contains("window") || !before.equals(observed()));
    System.out.println(before);
    Runtime.getRuntime().halt(0);
  }
}
