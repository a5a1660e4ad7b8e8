# peers/many_body_peers.py applies the same cuts.
decay: "[D0 -> K- pi+ pi+ pi-]CC"
cuts:
  K-: PROBNN_K > 0.5 & PT > 500 MeV
  pi+: PROBNN_PI > 0.5 & PT > 400 MeV
  D0: in_range(1800 MeV, M, 1940 MeV) & PT > 3 GeV
