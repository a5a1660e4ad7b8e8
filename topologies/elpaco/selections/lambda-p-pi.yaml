# Lambda to p pi, without the KS whose pion passed for a proton.
decay: "[Lambda0 -> p+ pi-]CC"
cuts:
  p+: PROBNN_P > 0.3 & PT > 250 MeV
  pi-: PT > 100 MeV
  Lambda0: in_range(1095 MeV, M, 1140 MeV) & WITH(1, 'pi+', ADMASS('KS0')) > 12 MeV
fit:
  background: quadratic
