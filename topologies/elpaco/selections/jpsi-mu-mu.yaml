# J/psi to mu mu, in a collection of muons.
decay: J/psi(1S) -> mu+ mu-
cuts:
  J/psi(1S): in_range(2.85 GeV, M, 3.35 GeV)
fit:
  shape: double-gaussian
