# All of the protocol in one topology, which Storm runs too. Its children note what happens to them.
name: tour
config:
  topology.max.spout.pending: 40
  tour.notes: "${notes}"
  tour.crash: ${crash}
  tour.direct: ${direct}
spouts:
  - id: source
    className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout
    constructorArgs:
      - &command
        - "${command[0]}"
        - "${command[1]}"
      - [number, attempt, text, large]
bolts:
  - id: split
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [*command]
    configMethods:
      - {name: setDefaultStream, args: [[number, attempt, word, large]]}
      - {name: setNamedStream, args: [odd, [number, attempt]]}
      - {name: setNamedStream, args: [picked, [number, attempt]]}
    parallelism: 2
  - id: words
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [*command]
    parallelism: 3
  - id: batch
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [*command]
    configMethods:
      - {name: addComponentConfig, args: [topology.tick.tuple.freq.secs, 1]}
  - id: every
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [*command]
    parallelism: 2
  - id: first
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [*command]
    parallelism: 2
  - id: chosen
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [*command]
    parallelism: 3
  - id: log
    className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt
streams:
  - {from: source, to: split, grouping: {type: SHUFFLE}}
  - {from: split, to: words, grouping: {type: FIELDS, args: [word]}}
  - {from: split, to: batch, grouping: {type: LOCAL_OR_SHUFFLE, streamId: odd}}
  - {from: split, to: every, grouping: {type: ALL, streamId: odd}}
  - {from: split, to: first, grouping: {type: GLOBAL, streamId: odd}}
  - {from: split, to: chosen, grouping: {type: DIRECT, streamId: picked}}
  - {from: source, to: log, grouping: {type: NONE}}
