# Z to mu mu, in a collection of muons.
decay: Z0 -> mu+ mu-
cuts:
  mu+: PT > 20 GeV
  Z0: in_range(60 GeV, M, 120 GeV)
fit:
  range: [60 GeV, 120 GeV]
