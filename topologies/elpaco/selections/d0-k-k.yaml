# D0 to K K. It equals its conjugate, so there is no CC.
decay: D0 -> K- K+
cuts:
  K-: PROBNN_K > 0.3 & PT > 250 MeV
  D0: in_range(1800 MeV, M, 1930 MeV) & PT > 1.5 GeV
fit: {}
