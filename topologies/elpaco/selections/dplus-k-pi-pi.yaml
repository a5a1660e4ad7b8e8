# D+ to K pi pi.
decay: "[D+ -> K- pi+ pi+]CC"
cuts:
  K-: PROBNN_K > 0.3 & PT > 250 MeV
  pi+: PROBNN_PI > 0.3 & PT > 250 MeV
  D+: in_range(1800 MeV, M, 1940 MeV) & PT > 2.5 GeV
fit: {}
