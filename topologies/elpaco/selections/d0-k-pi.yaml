# D0 to K pi.
decay: "[D0 -> K- pi+]CC"
cuts:
  K-: PROBNN_K > 0.3 & PT > 250 MeV
  pi+: PROBNN_PI > 0.3 & PT > 250 MeV
  D0: in_range(1800 MeV, M, 1930 MeV) & PT > 1.5 GeV
fit: {}
