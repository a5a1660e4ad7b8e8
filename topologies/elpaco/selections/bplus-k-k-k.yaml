# B+ to three kaons.
decay: "[B+ -> K+ K+ K-]CC"
cuts:
  K+: PROBNN_K > 0.3
  B+: in_range(5150 MeV, M, 5450 MeV)
fit: {}
