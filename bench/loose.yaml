name: loose
decay: "[D0 -> K- pi+]CC"
cuts:
  K-: PROBNN_K > 0.3
  D0: in_range(1500 MeV, M, 2200 MeV)
