# B+ to J/psi K.
decay: "[B+ -> (J/psi(1S) -> mu+ mu-) K+]CC"
cuts:
  mu+: PROBNN_MU > 0.3 & PT > 500 MeV
  K+: PROBNN_K > 0.3 & PT > 500 MeV
  J/psi(1S): ADMASS('J/psi(1S)') < 60 MeV
  B+: in_range(5170 MeV, M, 5450 MeV)
fit: {}
