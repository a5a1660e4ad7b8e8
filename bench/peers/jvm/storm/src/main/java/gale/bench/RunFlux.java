package gale.bench;

import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.flux.FluxBuilder;
import org.apache.storm.flux.model.ExecutionContext;
import org.apache.storm.flux.model.TopologyDef;
import org.apache.storm.flux.parser.FluxParser;

/**
 * A Flux file on a Storm LocalCluster, until standard input ends.
 *
 * <p>Arguments: FILE PROPERTIES_FILE.
 */
public final class RunFlux {
  private RunFlux() {}

  /** See the class. */
  public static void main(String[] args) throws Exception {
    try {
      TopologyDef file =
          FluxParser.parseFile(
              args[0], false, true, FluxParser.parseProperties(args[1], false), true);
      Config config = FluxBuilder.buildConfig(file);
      new LocalCluster()
          .submitTopology(
              file.getName(),
              config,
              FluxBuilder.buildTopology(new ExecutionContext(file, config)));
      System.in.readAllBytes();
    } catch (Throwable error) {
      error.printStackTrace();
    } finally {
      ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
      Runtime.getRuntime().halt(0);
    }
  }
}
