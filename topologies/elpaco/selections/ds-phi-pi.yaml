# Ds and D+ to phi pi, which share a window.
decay: "[D_s+ -> (phi(1020) -> K+ K-) pi+]CC"
cuts:
  K+: PROBNN_K > 0.3 & PT > 250 MeV
  pi+: PROBNN_PI > 0.3 & PT > 250 MeV
  phi(1020): in_range(1007.5 MeV, M, 1031.5 MeV)
  D_s+: in_range(1820 MeV, M, 2050 MeV)
fit:
  peaks: [D_s+, D+]
  background: quadratic
