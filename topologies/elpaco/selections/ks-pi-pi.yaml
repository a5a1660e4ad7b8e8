# KS to pi pi, without the Lambdas whose proton passed for a pion.
decay: KS0 -> pi+ pi-
cuts:
  pi+: PROBNN_PI > 0.3 & PT > 250 MeV
  KS0: >
    in_range(460 MeV, M, 535 MeV)
    & WITH(1, 'p+', ADMASS('Lambda0')) > 8 MeV & WITH(2, 'p+', ADMASS('Lambda0')) > 8 MeV
fit:
  background: quadratic
