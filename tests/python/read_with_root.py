"""Prints the entries and the sum of each branch of a tree, as ROOT reads them: read_with_root.py FILE TREE"""

import json
import sys

import ROOT

# Any warning, such as one about a class's description, is a fault in the file.
ROOT.gErrorAbortLevel = ROOT.kWarning
ROOT.EnableImplicitMT(2)
path, name = sys.argv[1:]
with ROOT.TFile(path, "update") as file:
    ROOT.TNamed("later", "an object that was added to the file").Write()
with ROOT.TFile(path) as file:
    branches = [branch.GetName() for branch in file.Get(name).GetListOfBranches()]
    note = file.Get(name.split("/")[0]).Get("gale.version").GetName()
frame = ROOT.RDataFrame(name, path)
sums = {
    branch: frame.Define("total", f"ROOT::VecOps::Sum(ROOT::RVecD({branch}))").Sum("total")
    if "RVec" in frame.GetColumnType(branch)
    else frame.Define("total", f"double({branch})").Sum("total")
    for branch in branches
}
sums = {branch: total.GetValue() for branch, total in sums.items()}
print(json.dumps({"entries": frame.Count().GetValue(), "sums": sums, "note": note}))
