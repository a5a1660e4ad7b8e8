# Bs to J/psi phi, with the helicity angles of its muon and its kaon.
decay: B_s0 -> (J/psi(1S) -> mu+ mu-) (phi(1020) -> K+ K-)
cuts:
  mu+: PROBNN_MU > 0.3 & PT > 500 MeV
  K+: PROBNN_K > 0.3 & PT > 250 MeV
  J/psi(1S): ADMASS('J/psi(1S)') < 60 MeV
  phi(1020): ADMASS('phi(1020)') < 15 MeV
  B_s0: in_range(5200 MeV, M, 5550 MeV)
output:
  cosThetaMu: COSHEL('mu+')
  cosThetaK: COSHEL('K+')
fit:
  peaks: [B_s0]
