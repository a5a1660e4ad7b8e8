# phi to K K.
decay: phi(1020) -> K+ K-
cuts:
  K+: PROBNN_K > 0.3 & PT > 250 MeV
  phi(1020): in_range(995 MeV, M, 1060 MeV)
fit:
  background: quadratic
