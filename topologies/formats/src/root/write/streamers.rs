//! Describes the classes that a tree is made of. A later ROOT, whose own classes differ, reads the file by this.

use super::objects::Objects;

pub(super) const IO_FEATURES_CHECKSUM: u32 = 446_770_960;

/// Each class, its version, its checksum and its members. A member is `type:name`, and `type[count]:name` for an array
/// whose length is another member. A word without a colon is a base class.
#[rustfmt::skip]
const CLASSES: [(&str, u32, u32, &str); 21] = [
    ("TTree", 20, 1_919_213_695, "TNamed TAttLine TAttFill TAttMarker long:fEntries long:fTotBytes long:fZipBytes \
        long:fSavedBytes long:fFlushedBytes double:fWeight int:fTimerInterval int:fScanField int:fUpdate \
        int:fDefaultEntryOffsetLen count:fNClusterRange long:fMaxEntries long:fMaxEntryLoop long:fMaxVirtualSize \
        long:fAutoSave long:fAutoFlush long:fEstimate long[fNClusterRange]:fClusterRangeEnd \
        long[fNClusterRange]:fClusterSize ROOT::TIOFeatures:fIOFeatures TObjArray:fBranches TObjArray:fLeaves \
        TList*:fAliases TArrayD:fIndexValues TArrayI:fIndex TVirtualIndex*:fTreeIndex TList*:fFriends \
        TList*:fUserInfo TBranchRef*:fBranchRef"),
    ("TNamed", 1, 3_753_331_260, "TObject TString:fName TString:fTitle"),
    ("TObject", 1, 2_417_737_773, "unsigned:fUniqueID bits:fBits"),
    ("TAttLine", 2, 2_483_504_457, "short:fLineColor short:fLineStyle short:fLineWidth"),
    ("TAttFill", 2, 4_292_422_290, "short:fFillColor short:fFillStyle"),
    ("TAttMarker", 2, 689_802_220, "short:fMarkerColor short:fMarkerStyle float:fMarkerSize"),
    ("ROOT::TIOFeatures", 1, IO_FEATURES_CHECKSUM, "byte:fIOBits"),
    ("TBranch", 13, 278_366_892, "TNamed TAttFill int:fCompress int:fBasketSize int:fEntryOffsetLen int:fWriteBasket \
        long:fEntryNumber ROOT::TIOFeatures:fIOFeatures int:fOffset count:fMaxBaskets int:fSplitLevel long:fEntries \
        long:fFirstEntry long:fTotBytes long:fZipBytes TObjArray:fBranches TObjArray:fLeaves TObjArray:fBaskets \
        int[fMaxBaskets]:fBasketBytes long[fMaxBaskets]:fBasketEntry long[fMaxBaskets]:fBasketSeek TString:fFileName"),
    ("TLeaf", 2, 1_830_715_730,
        "TNamed int:fLen int:fLenType int:fOffset bool:fIsRange bool:fIsUnsigned TLeaf*:fLeafCount"),
    ("TLeafB", 1, 253_643_614, "TLeaf char:fMinimum char:fMaximum"),
    ("TLeafI", 1, 2_120_920_601, "TLeaf int:fMinimum int:fMaximum"),
    ("TLeafL", 1, 3_727_820_898, "TLeaf long:fMinimum long:fMaximum"),
    ("TLeafF", 1, 987_602_290, "TLeaf float:fMinimum float:fMaximum"),
    ("TLeafD", 1, 294_553_462, "TLeaf double:fMinimum double:fMaximum"),
    ("TList", 5, 1_774_568_379, "TSeqCollection"),
    ("TSeqCollection", 0, 4_234_951_622, "TCollection"),
    ("TCollection", 3, 1_474_546_588, "TObject TString:fName int:fSize"),
    ("TString", 2, 95_257, ""),
    ("TBranchRef", 1, 593_540_093, "TBranch TRefTable*:fRefTable"),
    ("TObjArray", 3, 2_845_730_130, "TSeqCollection int:fLowerBound int:fLast"),
    ("TObjString", 1, 2_626_570_240, "TObject TString:fString"),
];

/// Each type's word above, ROOT's name and code for it, and its size in memory.
const TYPES: [(&str, &str, u32, u32); 16] = [
    ("char", "char", 1, 1),
    ("short", "short", 2, 2),
    ("int", "int", 3, 4),
    ("float", "float", 5, 4),
    ("count", "int", 6, 4),
    ("double", "double", 8, 8),
    ("byte", "unsigned char", 11, 1),
    ("unsigned", "unsigned int", 13, 4),
    ("bits", "unsigned int", 15, 4),
    ("long", "Long64_t", 16, 8),
    ("bool", "bool", 18, 1),
    ("TObjArray", "TObjArray", OBJECT, 64),
    ("ROOT::TIOFeatures", "ROOT::TIOFeatures", ANY, 1),
    ("TArrayD", "TArrayD", ANY, 24),
    ("TArrayI", "TArrayI", ANY, 24),
    ("TString", "TString", STRING, 24),
];
/// Added to the code of a number, for an array of those.
const ARRAY: u32 = 40;
const OBJECT: u32 = 61;
const ANY: u32 = 62;
const POINTER: u32 = 64;
const STRING: u32 = 65;

/// What every description of a member starts with. A base class keeps its checksum among the unused dimensions.
fn element<'a>(
    out: &'a mut Objects,
    [name, title, type_name]: [&str; 3],
    code: u32,
    size: u32,
    checksum: u32,
) -> &'a mut Objects {
    out.class(4, |out| {
        out.named(name, title).u32(code).u32(size).raw(&[0; 12]).u32(checksum).raw(&[0; 12]).string(type_name)
    })
}

fn describe_member(out: &mut Objects, member: &str, owner: &str, owner_version: u32) {
    let Some((word, name)) = member.rsplit_once(':') else {
        let &(_, version, checksum, _) = CLASSES.iter().find(|class| class.0 == member).expect("a listed class");
        let code = [("TObject", 66), ("TNamed", 67)].into_iter().find(|base| base.0 == member).map_or(0, |base| base.1);
        out.pointer("TStreamerBase", 3, |out| element(out, [member, "", "BASE"], code, 0, checksum).u32(version));
        return;
    };
    let (word, count) = word.strip_suffix(']').and_then(|word| word.split_once('[')).unwrap_or((word, ""));
    let (_, type_name, code, size) =
        TYPES.into_iter().find(|known| known.0 == word).unwrap_or((word, word, POINTER, 8));
    if !count.is_empty() {
        let names = [name, &format!("[{count}]"), &format!("{type_name}*")];
        out.pointer("TStreamerBasicPointer", 2, |out| {
            element(out, names, ARRAY + code, size, 0).u32(owner_version).string(count).string(owner)
        });
        return;
    }
    let class = match code {
        OBJECT => "TStreamerObject",
        ANY => "TStreamerObjectAny",
        POINTER => "TStreamerObjectPointer",
        STRING => "TStreamerString",
        _ => "TStreamerBasicType",
    };
    out.pointer(class, 2, |out| element(out, [name, "", type_name], code, size, 0));
}

/// A `TList` of `TStreamerInfo`.
pub(super) fn describe_classes(key_length: usize) -> Vec<u8> {
    let mut out = Objects::new(key_length);
    out.class(5, |list| {
        list.tobject().string("").u32(CLASSES.len() as u32);
        CLASSES.iter().fold(list, |list, &(class, version, checksum, members)| {
            let members = Vec::from_iter(members.split_whitespace());
            let describe = |out: &mut Objects, member: &&str| describe_member(out, member, class, version);
            list.pointer("TStreamerInfo", 9, |info| {
                info.named(class, "")
                    .u32(checksum)
                    .u32(version)
                    .pointer("TObjArray", 3, |array| array.array_members(&members, describe))
            })
            .string("")
        })
    });
    out.bytes
}
