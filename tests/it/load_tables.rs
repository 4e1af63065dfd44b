//! Data sets from CSV, clean and as spreadsheets save them.

use crate::files::{Folder, assert_refused};
use convlane::Result;
use convlane::data::{self, Dataset, Options, Preprocessing, Samples, Targets, Task};

const CLEAN: &str = "size,city,price\n88.5,Rome,1500.5\n1200.25,Zürich,230\n-3,Rome,99\n";
const VALUES: [f32; 9] = [88.5, 1.0, 0.0, 1200.25, 0.0, 1.0, -3.0, 1.0, 0.0];

fn parse(text: &str) -> Result<Dataset> {
    data::parse_csv(text.as_bytes(), &Options::default())
}

fn floats(data: &Dataset) -> &[f32] {
    let Samples::Floats(floats) = data.samples() else { panic!("a table is held as floats") };
    floats
}

#[test]
fn spreadsheet_forms_give_the_clean_result() {
    let european = CLEAN.replace(',', ";").replace('.', ",");
    let texts = [
        CLEAN.into(),
        format!("\u{feff}{}", european.replace('\n', "\r\n")),
        format!("sep=;\n{}", european.replace("1200", "1.200")),
        format!("Houses sold,,\n,,\n{},,\n\n", CLEAN.replace("\n-3", "\n,,\n \n-3")),
        format!("Exported:,2024\n\n{CLEAN}"),
        CLEAN.replace("size,city", "SIZE , City").replacen("Rome", " ROME.", 1),
        CLEAN.replace('ü', "u\u{308}").replace(',', "\t"),
        CLEAN.replace('\n', ",\r"),
    ];
    let utf16 = "\u{feff}".encode_utf16().chain(CLEAN.encode_utf16()).flat_map(u16::to_le_bytes);
    let latin = CLEAN.chars().map(|letter| letter as u8);
    let (folder, clean) = (Folder::new(), parse(CLEAN).unwrap());
    assert_eq!(clean.schema().feature_names(), ["size", "city=Rome", "city=Zürich"]);
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16.collect(), latin.collect()])
    {
        let (path, options) = (folder.write("houses.csv", &bytes), Options::default());
        for data in [data::parse_csv(&bytes, &options), clean.schema().load_test(path, &options)] {
            let text = String::from_utf8_lossy(&bytes);
            let data = data.unwrap_or_else(|error| panic!("{text:?}: {error}"));
            assert_eq!(floats(&data), VALUES, "{text:?}");
            assert_eq!(data.targets(), &Targets::Values(vec![1500.5, 230.0, 99.0]), "{text:?}");
        }
    }
}

#[test]
fn unreadable_values_name_their_file_line_and_column() {
    let folder = Folder::new();
    for (from, to, words) in [
        ("-3", "", ["line 4, column \"size\"", "missing"]),
        ("-3", "NaN", ["line 4, column \"size\"", "missing"]),
        ("-3", "about 3", ["line 4, column \"size\"", "not a number"]),
        ("-3", "1e39", ["line 4, column \"size\"", "too large"]),
        ("Zürich", "N/A", ["line 3, column \"city\"", "missing"]),
        ("230", "#DIV/0!", ["line 3, column \"price\"", "missing"]),
        (",230", "", ["line 3", "2 values"]),
        ("city", "size", ["two columns", "size"]),
    ] {
        let path = folder.write("houses.csv", CLEAN.replace(from, to));
        assert_refused(data::load(path, &Options::default()), &["houses.csv", words[0], words[1]]);
    }
    assert_refused(parse("a,b\n5 kg,x\n6 kg,y\n"), &["line 2", "5 kg"]);
    assert_refused(parse("a,b\n"), &["no rows"]);
}

#[test]
fn an_ambiguous_decimal_mark_must_be_stated() {
    let text = "a;b\n1,250;x\n3;y\n";
    assert_refused(parse(text), &["line 2", "1250 or 1.25"]);
    let options = Options { decimal_comma: Some(true), ..Options::default() };
    assert_eq!(floats(&data::parse_csv(text.as_bytes(), &options).unwrap()), [1.25, 3.0]);
}

#[test]
fn labels_are_classes_or_quantities() {
    let table = |labels: &[&str]| format!("x,y\n0.5,{}\n", labels.join("\n0.5,"));
    let classes =
        |labels| parse(&table(labels)).unwrap().schema().classes().map(|all| all.join("|"));
    assert_eq!(classes(&["yes", "No", "YES"]).unwrap(), "No|yes");
    assert_eq!(classes(&["a", "A", "b"]).unwrap(), "A|a|b");
    assert_eq!(classes(&["10", "-1", "10.0"]).unwrap(), "-1|10");
    assert_eq!(classes(&["0", "1", "2", "2", "1", "0"]).unwrap(), "0|1|2");
    assert_eq!(classes(&["151", "75", "141", "75"]), None);
    let options = Options { task: Some(Task::Regression), ..Options::default() };
    let data = data::parse_csv(table(&["0", "1", "1"]).as_bytes(), &options).unwrap();
    assert_eq!(data.targets(), &Targets::Values(vec![0.0, 1.0, 1.0]));
    assert_refused(parse(&table(&["a", "a"])), &["same class"]);
}

#[test]
fn identifiers_are_left_out_and_options_override() {
    let rows = (0..12).map(|at| format!("{at},name {at},{},{at}.5,{}\n", at % 2, at % 3));
    let text = format!("Id,name,label,size,zone\n{}", rows.collect::<String>());
    let data = parse(&text).unwrap();
    assert_eq!(data.schema().feature_names(), ["size", "zone"]);
    assert_eq!((data.schema().target.column(), data.notes().len()), (Some("label"), 3));
    let options = Options {
        label: Some("4".into()),
        ignore: vec!["LABEL".into()],
        categorical: vec!["zone".into()],
        ..Options::default()
    };
    let data = data::parse_csv(text.as_bytes(), &options).unwrap();
    assert_eq!(data.schema().feature_names(), ["zone=0", "zone=1", "zone=2"]);
    assert_eq!(data.schema().target.column(), Some("size"));
}

#[test]
fn saved_preprocessing_matches_columns_by_name() {
    let fitted = Preprocessing::fit(&parse(CLEAN).unwrap()).unwrap();
    let saved: Preprocessing = serde_json::from_value(serde_json::json!(fitted)).unwrap();
    assert_eq!(saved, fitted);
    let folder = Folder::new();
    let inputs =
        |text| saved.schema.load_inputs(folder.write("new.csv", text), &Options::default());
    for text in ["City,note,Size\nzürich,,7\n", "7,Zürich", "price,size,city\n,7,Zürich\n"] {
        assert_eq!(floats(&inputs(text).unwrap()), [7.0, 0.0, 1.0], "{text:?}");
    }
    assert_refused(inputs("size,city\n7,Oslo\n"), &["line 2", "Oslo", "Rome"]);
    assert_refused(inputs("size,town\n7,Rome\n"), &["new.csv", "no column \"city\""]);
    assert_refused(inputs("7,Rome,5\n"), &["no column \"price\""]);
}

#[test]
fn a_single_column_may_have_titles_and_unquoted_decimal_commas() {
    let (folder, trained) = (Folder::new(), parse("size,price\n1,2.5\n2,3.5\n").unwrap());
    for (text, decimal_comma) in [
        ("Houses\n\"\"\nsize\n1.5\n2\n", None),
        ("size\r\n1,5\r\n2\r\n", Some(true)),
        ("1,5\n2,00\n", Some(true)),
        ("size,rooms\n1.5,3\n2,4\n", Some(true)),
    ] {
        let options = Options { decimal_comma, ..Options::default() };
        let inputs = trained.schema().load_inputs(folder.write("new.csv", text), &options);
        assert_eq!(floats(&inputs.unwrap()), [1.5, 2.0], "{text:?}");
    }
}

#[test]
fn rows_of_pixels_without_a_header_take_a_shape() {
    let folder = Folder::new();
    folder.write("digits_train.csv", "7,0,9,9,0\n3,9,0,0,255\n7,1,8,8,1\n");
    folder.write("digits_test.csv", "7,1,2,3,4\n");
    let options =
        Options { label: Some("1".into()), shape: Some(vec![1, 2, 2]), ..Options::default() };
    let (train, test) = data::load(folder.path(""), &options).unwrap().split(0.5, 0).unwrap();
    assert_eq!((train.len(), test.shape()), (3, &[1, 2, 2][..]));
    assert_eq!(test.targets(), &Targets::Classes(vec![1]));
    for text in ["1,2,3,4", "3,1,2,3,4"] {
        let inputs = train.schema().load_inputs(folder.write("new.csv", text), &Options::default());
        assert_eq!(floats(&inputs.unwrap()), [1.0, 2.0, 3.0, 4.0]);
    }
}

#[test]
fn wide_tables_of_pixels_are_bytes_with_one_scale() {
    let data = parse(&format!("{0}0,a\n{0}0,b\n", "0,".repeat(127) + &"4,".repeat(128))).unwrap();
    assert!(matches!(data.samples(), Samples::Bytes(_)));
    assert_eq!(Preprocessing::fit(&data).unwrap().inputs.scale, [0.5; 256]);
}

#[test]
fn categories_are_only_centred() {
    let fitted = Preprocessing::fit(&parse("a,b\nx,1.5\nx,2\nx,3\ny,4\n").unwrap()).unwrap();
    assert_eq!((fitted.inputs.scale, fitted.inputs.offset), (vec![1.0; 2], vec![-0.75, -0.25]));
}

#[test]
fn a_column_of_endless_categories_is_refused() {
    let rows: String = (0..4000).map(|at| format!("town {},{at}\n", at / 2)).collect();
    assert_refused(parse(&format!("town,y\n{rows}")), &["\"town\"", "more than 1000"]);
}
