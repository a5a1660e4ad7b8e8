spouts:
  - {id: lines, className: ReadLines, constructorArgs: ["-"]}
bolts:
  - {id: shout, className: Shout, constructorArgs: ["!"]}
  - {id: print, className: WriteLines, constructorArgs: ["-"]}
streams:
  - {from: lines, to: shout, grouping: {type: SHUFFLE}}
  - {from: shout, to: print, grouping: {type: SHUFFLE}}
