use gale_physics::Decay;

use crate::fixture::compiled;

#[test]
fn descriptors_stand_for_these_decays() {
    let cases: [(&str, &[&str]); 9] = [
        ("[D0 -> K- pi+]CC", &["D0 -> K- pi+", "D~0 -> K+ pi-"]),
        ("[phi(1020) -> K+ K-]cc", &["phi(1020) -> K+ K-"]),
        ("[D0 -> K- K+]cc", &["D0 -> K- K+", "D~0 -> K+ K-"]),
        ("[B0]cc -> pi+ pi-", &["B0 -> pi+ pi-", "B~0 -> pi+ pi-"]),
        ("J/psi->mu+ ^mu-", &["J/psi(1S) -> mu+ mu-"]),
        ("B-->K-(J/psi(1S) => e+ e-)", &["B- -> K- (J/psi(1S) -> e+ e-)"]),
        ("Lambda(c)+ → p K- pi+", &["Lambda_c+ -> p+ K- pi+"]),
        ("KS0 -> [pi+]cc [pi+]cc", &["KS0 -> pi+ pi+", "KS0 -> pi+ pi-", "KS0 -> pi- pi-"]),
        (
            "[B0 -> (D*(2010)- -> ^(D~0 -> K+ pi-) pi-) pi-]CC",
            &["B0 -> (D*(2010)- -> (D~0 -> K+ pi-) pi-) pi-", "B~0 -> (D*(2010)+ -> (D0 -> K- pi+) pi+) pi+"],
        ),
    ];
    for (descriptor, expected) in cases {
        assert_eq!(Vec::from_iter(Decay::parse(descriptor).unwrap().iter().map(Decay::to_string)), expected);
    }
}

#[test]
fn a_broken_descriptor_is_pointed_at() {
    let deep = format!("D0 -> {}", "(".repeat(100_000));
    let cases = [
        ("[Dss+ -> K+ K- pi+]CC", "»Dss+«", "did you mean D_s+?"),
        ("D0 -> k- pi+", "»k-«", "did you mean K-?"),
        ("D0 -> K-pi+", "»K-pi+«", "unknown particle"),
        ("[D_s+ -> phi(1020) pi+]cc", "»phi(1020)«", "leaves no track"),
        ("D_s+ -> (phi -> K+ K- pi+", "»(«", "never closed"),
        ("[D0 -> K- pi+]", "]»«", "CC or cc"),
        ("D0 -> K- pi+ -> pi+", "»->«", "round brackets"),
        ("D0 --> K- pi+", "»-->«", "write ->"),
        ("D0 -> K-", "K-»«", "at least two"),
        ("D0", "»D0«", "needs an arrow"),
        ("D0 -> ${a}K- ${a}pi+", "»${a}«", "is taken"),
        ("D0 -> ${=a}K- pi+", "»$«", "letters, digits"),
        ("", "»«", "a particle"),
        ("(D0 -> K- pi+) || (D0 -> K+ pi-)", "»||«", "alternatives"),
        (&deep, "»(", "levels of brackets"),
    ];
    for (descriptor, place, cause) in cases {
        let message = Decay::parse(descriptor).unwrap_err().to_string();
        assert!(message.contains(place) && message.contains(cause) && message.len() < 400, "{message}");
    }
}

#[test]
fn combiners_and_columns_are_named_from_the_decay() {
    let names = |descriptor| {
        let selection = compiled(descriptor, &[]);
        let ids = selection.ntuple_columns().into_iter().filter(|column| column.is_integer).map(|column| column.name);
        Vec::from_iter(selection.steps().iter().map(|step| step.name.clone()).chain(ids)).join(" ")
    };
    assert_eq!(
        names("[D_s+ -> (phi(1020) -> K+ K-) pi+]CC"),
        "CombineKaons AddPions D_splus_ID phi_1020_ID Kplus_ID Kminus_ID piplus_ID"
    );
    assert_eq!(
        names("D*(2010)- -> (D~0 -> K+ pi-) pi-"),
        "CombineKaonPions AddPions Dst_2010_minus_ID Dbar0_ID Kplus_ID piminus_ID piminus0_ID"
    );
    assert!(
        names("D*+ -> ${D}(D0 -> ${K}K- pi+) ${slow} ^pi+").ends_with("Dst_2010_plus_ID D_ID K_ID piplus_ID slow_ID")
    );
    assert!(names("B_s0 -> (phi -> K+ K-) (phi -> K- K+)").starts_with("CombineKaons MakeB_s0 B_s0_ID"));
}
