# The three Upsilons to mu mu, in a collection of muons.
decay: Upsilon(1S) -> mu+ mu-
cuts:
  mu+: PT > 1 GeV
  Upsilon(1S): in_range(8.6 GeV, M, 11.4 GeV)
fit:
  peaks: [Upsilon(1S), Upsilon(2S), Upsilon(3S)]
  background: quadratic
