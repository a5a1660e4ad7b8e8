//! CSV as people save it gives the clean file's numbers, or a message that names the cause.

use std::io::Write;

use gale_formats::FieldKind;

use crate::check::reals;

const CLEAN: &str = "event,px,note,charge\n9007199254740993,1.5,a,1\n2,-2.25e3,b,-1\n2,,c,1\n";

fn read(bytes: &[u8]) -> Result<String, String> {
    let mut file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    file.write_all(bytes).unwrap();
    let read = || {
        let table = gale_formats::open(file.path(), None)?;
        let (fields, rows) = (&table.layout().fields, table.layout().rows as usize);
        let numeric = Vec::from_iter((0..fields.len()).filter(|&field| fields[field].kind != FieldKind::Other));
        let (mut text, mut runs) = (String::new(), Vec::new());
        for (mut cursor, &field) in table.clone().cursors(&numeric, 0)?.into_iter().zip(&numeric) {
            text += &match &fields[field].name[..] {
                "event" => cursor.runs(rows, &mut runs).map(|()| format!("{runs:?}"))?,
                name => format!("{name}{:?}", reals(&cursor.numbers(rows)?)),
            };
        }
        Ok(text)
    };
    read().map_err(|error: gale_formats::ReadError| error.to_string())
}

#[test]
fn saved_and_typed_forms_give_the_clean_files_numbers() {
    let clean = read(CLEAN.as_bytes()).unwrap();
    assert!(
        clean.contains("9007199254740993") && clean.ends_with("px[1.5, -2250.0, NaN]charge[1.0, -1.0, 1.0]"),
        "{clean}"
    );
    let (header, rows) = CLEAN.split_once('\n').unwrap();
    let forms = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\r\r\n"),
        CLEAN.replace('\n', "\n\n ,,\n"),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t").replace('.', ","),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', " , "),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace(",,", ",NA,").replace("-1", "−1").replace("1.5", "+1.5"),
        CLEAN.replace(",a,", ",\"one, \"\"two\"\"\nthree\",").replace(",b,", ",5\" disk,"),
        format!("\"{}\"", CLEAN.trim_end().replace(',', "\",\"").replace('\n', "\"\n\"")).replace('.', ","),
        format!("Tracks of 2011\n\n{CLEAN}"),
        format!("Dimuons, as saved,,\nRun,2011,,\n{CLEAN}"),
        format!("sep=,\n# made by hand, today\n{header}\n,MeV,,e\n{rows}# the end\n"),
        format!("# {CLEAN}"),
        format!("Tracks from CMS, opposite sign, GeV, no cuts, preliminary\n{CLEAN}"),
        format!("# muons, pions, kaons, protons, and more\n{CLEAN}#7,1.5,a,1\n# {header}\n"),
        CLEAN.replace("note", "0"),
        CLEAN.replace("2,,", &format!("{header}\n2,,")),
    ];
    forms.iter().for_each(|form| assert_eq!(read(form.as_bytes()).as_ref(), Ok(&clean), "{form:?}"));
    let wide =
        Vec::from_iter(format!("\u{feff}{}", CLEAN.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(read(&wide), Ok(clean.clone()));
    assert_eq!(read(&[b"M\xfcon tracks\n", CLEAN.as_bytes()].concat()), Ok(clean));
    assert!(read(b"event,px\n1999999,2e+06\n2e+06,2e+06\n2000001,2e+06\n").unwrap().contains("value: 2000000"));
    assert_eq!(read(header.as_bytes()).unwrap(), "[]px[]note[]charge[]");
}

#[test]
fn what_is_ambiguous_or_broken_is_named_with_its_line() {
    let cases = [
        (CLEAN.replace("1.5", "1,5"), "line 2: it has 5 values, but the header has 4 names"),
        (CLEAN.replace("b,-1", "b"), "line 3: it has 3 values"),
        (CLEAN.replace("-2.25e3", "\"2,250\""), "line 3: column \"px\" holds \"2,250\""),
        (
            CLEAN.replace(',', ";").replace("1.5", "1,5").replace(";;", ";0,5;"),
            "line 3: column \"px\" holds \"-2.25e3\"",
        ),
        (CLEAN.replace("-2.25e3", "2 GeV"), "line 3: column \"px\" holds \"2 GeV\""),
        (
            CLEAN.replace("9007199254740993", "9.0072E+15"),
            "line 2: column \"event\" holds \"9.0072E+15\", which a spreadsheet",
        ),
        (CLEAN.replace(",b,", ",\"b,"), "line 3 has a quote that is never closed"),
        (CLEAN.replace("2,-2", "#REF!,-2"), "line 3: column \"event\" holds \"#REF!\""),
        (format!("# {CLEAN}# event,charge,note,px\n3,1,a,2\n"), "line 5: column \"event\" holds"),
        ("event,px,py,pz,note\n1,1,1,1,\"\n2,2,2,2,x\n3,3,3,3,\"\n".to_owned(), "line 2 has a lone quote"),
        ("event,px\n1.23457e+08,1\n1.23457e+08,2\n".to_owned(), "events would merge"),
        ("1,2,3\n4,5,6\n".to_owned(), "needs a line of names"),
        ("a b\n1 2\n".to_owned(), "commas, semicolons or tabs"),
    ];
    for (text, cause) in cases {
        let outcome = read(text.as_bytes());
        assert!(outcome.as_ref().is_err_and(|error| error.contains(cause)), "{text:?}: {outcome:?}");
    }
}
