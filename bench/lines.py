"""Fifty charm and beauty lines. As in LHCb's stripping, they draw on a few common lists of displaced tracks."""

import re
from typing import Any

TRACKS = {
    "K+": "ipChi2 > 4 & PT > 250 MeV & PROBNN_K > 0.3",
    "pi+": "ipChi2 > 4 & PT > 250 MeV & PROBNN_PI > 0.3",
    "p+": "ipChi2 > 4 & PT > 250 MeV & PROBNN_P > 0.3 & P > 10 GeV",
    "mu+": "PROBNN_MU > 0.3 & PT > 500 MeV",
}
# Lines with four tracks at one vertex ask for more.
TIGHT = " & ipChi2 > 9 & PT > 400 MeV"
INTERMEDIATES = {
    "phi(1020)": "ADMASS('phi(1020)') < 15 MeV",
    "K*(892)0": "ADMASS('K*(892)0') < 100 MeV & PT > 1 GeV",
    "KS0": "ADMASS('KS0') < 30 MeV",
    "Lambda0": "ADMASS('Lambda0') < 15 MeV",
    "J/psi(1S)": "ADMASS('J/psi(1S)') < 80 MeV",
    "psi(2S)": "ADMASS('psi(2S)') < 80 MeV",
    **{name: f"ADMASS('{name}') < 60 MeV & PT > 1 GeV" for name in ["D0", "D+", "D_s+", "Lambda_c+"]},
    "D*(2010)+": "M - CHILD(1, M) < 160 MeV",
}
D0, KK, PIPI = "(D0 -> K- pi+)", "(D0 -> K- K+)", "(D0 -> pi- pi+)"
PHI, KSTAR, KS = "(phi(1020) -> K+ K-)", "(K*(892)0 -> K+ pi-)", "(KS0 -> pi+ pi-)"
JPSI, LAMBDA, SLOW = "(J/psi(1S) -> mu+ mu-)", "(Lambda0 -> p+ pi-)", "${slow}pi+"
DPLUS, DS, LAMBDAC = "(D+ -> K- pi+ pi+)", "(D_s+ -> K+ K- pi+)", "(Lambda_c+ -> p+ K- pi+)"
DECAYS = f"""
D0 -> K- pi+; D0 -> K- K+; D0 -> pi- pi+; D0 -> K- pi+ pi+ pi-; D0 -> K- K+ pi+ pi-; D0 -> {KS} pi+ pi-;
D0 -> {KS} K+ K-; D+ -> K- pi+ pi+; D+ -> pi- pi+ pi+; D+ -> {KS} pi+; D+ -> {KS} K+; D_s+ -> K+ K- pi+;
D_s+ -> {PHI} pi+; D_s+ -> {PHI} K+; D_s+ -> K+ pi- pi+; D*(2010)+ -> {D0} {SLOW}; D*(2010)+ -> {KK} {SLOW};
D*(2010)+ -> {PIPI} {SLOW}; Lambda_c+ -> p+ K- pi+; Lambda_c+ -> p+ K- K+; Lambda_c+ -> p+ {KS};
Lambda_c+ -> {LAMBDA} pi+; Xi_c+ -> p+ K- pi+; Xi_c0 -> p+ K- K- pi+; Sigma_c++ -> {LAMBDAC} {SLOW};
B+ -> {JPSI} K+; B+ -> {JPSI} pi+; B+ -> (psi(2S) -> mu+ mu-) K+; B0 -> {JPSI} {KSTAR}; B0 -> {JPSI} {KS};
B_s0 -> {JPSI} {PHI}; B_s0 -> {JPSI} pi+ pi-; Lambda_b0 -> {JPSI} p+ K-; Lambda_b0 -> {JPSI} {LAMBDA};
B_c+ -> {JPSI} pi+; B_s0 -> mu+ mu-; B0 -> {KSTAR} mu+ mu-; B0 -> K+ pi-; B0 -> pi+ pi-; B_s0 -> K+ K-;
Lambda_b0 -> p+ K-; B+ -> K+ K+ K-; B+ -> K+ pi+ pi-; B_s0 -> {PHI} {PHI}; B- -> {D0} pi-; B- -> {D0} K-;
B~0 -> {DPLUS} pi-; B_s~0 -> {DS} pi-; Lambda_b0 -> {LAMBDAC} pi-; B~0 -> (D*(2010)+ -> {D0} {SLOW}) pi-
"""


def line(number: int, decay: str) -> dict[str, Any]:
    head, body = decay.split(" -> ", 1)
    words = re.sub(r"(?<=[+-])\)+| \(", " ", f" {body}").split()
    is_wide = "(" not in body and len(words) >= 4
    cuts = {name: cut + TIGHT * is_wide for name, cut in TRACKS.items() if {name, f"{name[:-1]}-"} & set(words)}
    cuts |= {name: cut for name, cut in INTERMEDIATES.items() if name in words}
    if "slow" in body:
        cuts["slow"] = "PT > 100 MeV & PROBNN_PI > 0.1"
    if head.startswith(("D*", "Sigma")):
        cuts[head] = f"M - CHILD(1, M) < {160 if head[0] == 'D' else 200} MeV"
    else:
        is_beauty = head.startswith(("B", "Lambda_b"))
        cuts[head] = INTERMEDIATES.get(head, f"ADMASS('{head}') < {300 if is_beauty else 80} MeV & PT > 2 GeV")
    # With CC, a final state that is its own conjugate would be counted twice.
    charges = sorted(word for word in words if word[-1] in "+-" and word != "->")
    is_symmetric = charges == sorted(word[:-1] + "+-"[word[-1] == "+"] for word in charges)
    return {"name": f"line-{number}", "decay": decay if is_symmetric else f"[{decay}]CC", "cuts": cuts}


LINES = [line(number, decay.strip()) for number, decay in enumerate(DECAYS.split(";"), 1)]
