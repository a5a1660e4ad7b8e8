# D*+ to D0 and a slow pion, fitted in the difference of their masses.
decay: "[D*(2010)+ -> (D0 -> K- pi+) ${slow}pi+]CC"
cuts:
  K-: PROBNN_K > 0.3 & PT > 250 MeV
  pi+: PROBNN_PI > 0.3 & PT > 250 MeV
  slow: PT > 100 MeV
  D0: ADMASS('D0') < 25 MeV
  D*(2010)+: in_range(1975 MeV, M, 2055 MeV) & M - CHILD(1, M) < 160 MeV
output:
  deltaM: M - CHILD(1, M)
fit:
  of: M - CHILD(1, M)
  range: [139.57 MeV, 160 MeV]
  peaks: [{name: D*(2010)+, mass: 145.43 MeV}]
  background: threshold
