name: words
config:
  topology.max.spout.pending: ${pending}
  topology.shellbolt.max.pending: ${unread}
  topology.producer.batch.size: ${batch}
spouts:
  - id: sentences
    className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout
    constructorArgs:
      - - &python "${python}"
        - &script "${script}"
        - sentences
        - "${sentences}"
        - "${progress}"
      - [sentence]
bolts:
  - id: split
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [[*python, *script, split], [word]]
  - id: count
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [[*python, *script, count]]
    parallelism: ${counters}
streams:
  - {from: sentences, to: split, grouping: {type: SHUFFLE}}
  - {from: split, to: count, grouping: {type: FIELDS, args: [word]}}
