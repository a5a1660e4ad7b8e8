"""Has ROOT itself write trees and RNTuples in every way that Gale reads: write_with_root.py FOLDER"""

import sys

import ROOT

ROOT.gInterpreter.Declare("""
struct Hit { float x; int layer; };
struct Row {
  TRandom3 random{7};
  bool flag; char tiny; unsigned short small; int n; unsigned run; ULong64_t event; float single; double real;
  float fixed[3], px[40]; int charge[40]; char text[8] = "words";
  std::vector<float> singles; std::vector<double> reals; std::vector<int> integers; std::vector<bool> flags;
  std::vector<std::vector<float>> deep{{1}}; ROOT::RVecF rvec; std::vector<Hit> hits;
  void next(int entry) {
    flag = random.Rndm() < 0.3; tiny = random.Integer(200) - 100; small = random.Integer(65000);
    n = random.Rndm() < 0.1 ? 0 : random.Integer(40); run = 3000000000u + entry / 1000; event = (1ull << 40) + entry;
    single = random.Gaus(0, 1000); real = random.Gaus(0, 1000);
    for (auto &x : fixed) x = random.Gaus();
    for (int i = 0; i < n; ++i) { px[i] = random.Gaus(0, 1000); charge[i] = random.Rndm() < 0.5 ? -1 : 1; }
    singles.assign(px, px + n); reals.assign(px, px + n); integers.assign(charge, charge + n);
    rvec = ROOT::RVecF(singles.begin(), singles.end());
    flags.clear(); hits.clear();
    for (int i = 0; i < n; ++i) { flags.push_back(charge[i] > 0); hits.push_back({px[i], charge[i]}); }
  }
};
void writeTree(const char *path, int compression, int flush, bool embed) {
  TFile file(path, "recreate", "", compression);
  file.mkdir("Tuple")->cd();
  auto tree = new TTree("DecayTree", "");
  Row r; Hit hit;
  tree->SetAutoFlush(flush);
  tree->Branch("flag", &r.flag, "flag/O"); tree->Branch("tiny", &r.tiny, "tiny/B");
  tree->Branch("small", &r.small, "small/s"); tree->Branch("n", &r.n, "n/I"); tree->Branch("run", &r.run, "run/i");
  tree->Branch("event", &r.event, "event/l"); tree->Branch("single", &r.single, "single/F", 1000);
  tree->Branch("real", &r.real, "real/D"); tree->Branch("fixed", r.fixed, "fixed[3]/F");
  tree->Branch("px", r.px, "px[n]/F", 4000); tree->Branch("charge", r.charge, "charge[n]/I");
  tree->Branch("text", r.text, "text/C"); tree->Branch("singles", &r.singles); tree->Branch("reals", &r.reals);
  tree->Branch("integers", &r.integers); tree->Branch("flags", &r.flags); tree->Branch("rvec", &r.rvec);
  TClonesArray markers("TMarker"); tree->Branch("Marker", &markers);
  tree->Branch("hit.", &hit); tree->Branch("hits", &r.hits);
  for (int entry = 0; entry < 3000; ++entry) {
    r.next(entry); markers.Clear(); hit = {r.single, entry};
    for (int i = 0; i < r.n; ++i) new (markers[i]) TMarker(r.px[i], r.charge[i], 1);
    tree->Fill();
    if (entry == 1500) tree->AutoSave();
  }
  // Writing the tree as any other object leaves its last baskets inside it.
  if (embed) gDirectory->WriteTObject(tree); else tree->Write();
}
void writeNtuple(const char *path, int compression) {
  auto model = ROOT::RNTupleModel::Create();
  auto flag = model->MakeField<bool>("flag"); auto tiny = model->MakeField<std::int8_t>("tiny");
  auto small = model->MakeField<std::uint16_t>("small"); auto event = model->MakeField<std::uint64_t>("event");
  auto real = model->MakeField<double>("real"); auto text = model->MakeField<std::string>("text");
  auto fixed = model->MakeField<std::array<float, 3>>("fixed"); auto rvec = model->MakeField<ROOT::RVecF>("rvec");
  auto integers = model->MakeField<std::vector<int>>("integers");
  auto flags = model->MakeField<std::vector<bool>>("flags"); auto hits = model->MakeField<std::vector<Hit>>("hits");
  auto deep = model->MakeField<std::vector<std::vector<float>>>("deep");
  auto packed = [&](const char *name, auto pack) {
    auto field = std::make_unique<ROOT::RField<float>>(name); pack(*field); model->AddField(std::move(field));
    return model->GetDefaultEntry().GetPtr<float>(name); };
  auto half = packed("half", [](auto &f) { f.SetHalfPrecision(); });
  auto cut = packed("truncated", [](auto &f) { f.SetTruncated(19); });
  auto steps = packed("quantised", [](auto &f) { f.SetQuantized(11, {-8192., 8184.}); });
  ROOT::RNTupleWriteOptions options; options.SetCompression(compression); options.SetMaxUnzippedPageSize(2048);
  auto writer = ROOT::RNTupleWriter::Recreate(std::move(model), "Events", path, options);
  Row r;
  for (int entry = 0; entry < 3000; ++entry) {
    r.next(entry);
    *flag = r.flag; *tiny = r.tiny; *small = r.small; *event = r.event; *real = r.real; *text = r.text;
    std::copy(r.fixed, r.fixed + 3, fixed->begin()); *rvec = r.rvec; *integers = r.integers; *flags = r.flags;
    *hits = r.hits; *deep = r.deep; *half = *cut = *steps = r.single;
    writer->Fill();
    if (entry % 1100 == 1099) writer->CommitCluster(entry > 2000);
  }
}
""")
for name, setting in {"none": 0, "zlib": 101, "lzma": 201, "lz4": 404, "zstd": 505}.items():
    ROOT.writeTree(f"{sys.argv[1]}/tree-{name}.root", setting, 700, False)
    ROOT.writeNtuple(f"{sys.argv[1]}/ntuple-{name}.root", setting)
ROOT.writeTree(f"{sys.argv[1]}/tree-embedded.root", 101, 0, True)
