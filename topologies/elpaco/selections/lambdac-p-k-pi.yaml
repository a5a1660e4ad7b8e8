# Lambda_c+ to p K pi, without the D+ and Ds whose pion or kaon passed for a proton.
decay: "[Lambda_c+ -> p+ K- pi+]CC"
cuts:
  p+: PROBNN_P > 0.3 & PT > 500 MeV
  K-: PROBNN_K > 0.3 & PT > 250 MeV
  pi+: PROBNN_PI > 0.3 & PT > 250 MeV
  Lambda_c+: >
    in_range(2220 MeV, M, 2350 MeV) & PT > 2 GeV
    & (CHILD(1, PROBNN_P) > 0.8 | abs(WITH(1, 'pi+', DMASS('D+'))) > 20 MeV & abs(WITH(1, 'K+', DMASS('D_s+'))) > 20 MeV)
fit: {}
