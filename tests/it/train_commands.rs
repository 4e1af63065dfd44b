//! `train`, `eval`, `predict` and `inspect`, as a user runs them.

use crate::command::{json, text};
use crate::files::Folder;
use crate::fit::scatter;
use convlane::formats::array;
use convlane::ndarray::array;
use serde_json::Value;

const HOUSES: &str = "train --model linear --data houses.csv --label price";

/// price = 2.5 * size + 40 in Rome + 10
fn houses() -> String {
    let row = |at: usize| {
        let (size, is_rome) = ((200.0 * scatter(at)).round() / 2.0, at.is_multiple_of(3));
        let (city, extra) = if is_rome { ("Rome", 40.0) } else { ("Oslo", 0.0) };
        format!("{size},{city},{}\n", 2.5 * size + extra + 10.0)
    };
    (0..60).fold("size,city,price\n".into(), |table: String, at| table + &row(at))
}

/// Three classes along `x`, with these names.
fn classes(names: [&str; 3]) -> String {
    let row = |at: usize| {
        format!("{},{},{}\n", (at % 3) as f32 + 0.5 * scatter(at), scatter(at + 99), names[at % 3])
    };
    (0..90).fold("x,y,label\n".into(), |table: String, at| table + &row(at))
}

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("houses.csv", houses());
    folder.write("abc.csv", classes(["a", "b", "c"]));
    folder
}

fn last(folder: &Folder, arguments: &str) -> Value {
    json(folder, arguments).unwrap().pop().unwrap()
}

fn read(folder: &Folder, name: &str) -> Vec<u8> {
    std::fs::read(folder.path(name)).unwrap()
}

#[track_caller]
fn assert_near(found: &Value, expected: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() < 0.01, "{found} is not {expected}");
}

#[test]
fn lenet_learns_the_embedded_sample() {
    let folder = Folder::new();
    let epochs = json(&folder, "train --epochs 3 -o m --report r.html").unwrap();
    assert_eq!(epochs[2]["epoch"], 3);
    assert!(epochs[2]["test_accuracy"].as_f64().unwrap() > 0.65);
    assert_eq!(last(&folder, "eval m")["accuracy"], epochs[2]["test_accuracy"]);
    let facts = last(&folder, "inspect m");
    assert_eq!([&facts["weight_bytes"], &facts["multiply_adds"]], [4 * 61_706, 416_520]);
    let page = String::from_utf8(read(&folder, "r.html")).unwrap();
    for part in ["<svg", "Confusion matrix", "filter 5", "channel 15", "taken for"] {
        assert!(page.contains(part), "{part}");
    }
}

#[test]
fn a_table_gives_coefficients_and_predictions_in_its_own_units() {
    let folder = folder();
    let result = last(&folder, &format!("{HOUSES} -o m --report r.html"));
    assert_near(&result["coefficients"]["size"], 2.5);
    assert_near(&result["test_rmse"], 0.0);
    assert_near(&last(&folder, "eval m --data houses.csv")["r2"], 1.0);
    folder.write("new.csv", "note,City,size\nx,Rome,100\n");
    assert_near(&last(&folder, "predict m new.csv")["value"], 300.0);
    text(&folder, "predict m new.csv new.csv -o out.npy").unwrap();
    assert_eq!(
        array::read(folder.path("out.npy")).unwrap().round(),
        array![[300.0], [300.0]].into_dyn()
    );
}

#[test]
fn the_linear_model_takes_numbers_for_values_and_words_for_classes() {
    let (folder, train) = (folder(), "train --model linear --data");
    folder.write("012.csv", classes(["0", "1", "2"]));
    assert!(last(&folder, &format!("{train} 012.csv"))["test_rmse"].is_f64());
    assert_eq!(last(&folder, &format!("{train} abc.csv"))["test_accuracy"], 1.0);
    let error = text(&folder, &format!("{train} abc.csv --task regression")).unwrap_err();
    assert!(error.contains("not a number"), "{error}");
}

#[test]
fn an_array_of_floats_is_the_networks_input_unless_it_is_called_raw() {
    let folder = folder();
    text(&folder, "train --data abc.csv -o m").unwrap();
    // Standardised, 0 is the middle class; raw, it is the first.
    array::write(folder.path("x.npy"), array![[0.0, 0.0]].into_dyn().view()).unwrap();
    assert_eq!(last(&folder, "predict m x.npy")["label"], "b");
    assert_eq!(last(&folder, "predict m x.npy --raw")["label"], "a");
}

#[test]
fn tables_as_spreadsheets_save_them_train_to_the_same_bytes() {
    let (folder, clean) = (folder(), houses());
    let train = format!("{HOUSES} --epochs 3 -o m");
    text(&folder, &train).unwrap();
    let expected = read(&folder, "m");
    let european = clean.replace(',', ";").replace('.', ",");
    for table in [
        european.clone(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\n,,\n\n"),
        format!("\u{feff}Sales this year;;\r\n;;\r\n{}", european.replace('\n', "\r\n")),
    ] {
        folder.write("houses.csv", &table);
        text(&folder, &train).unwrap();
        assert!(read(&folder, "m") == expected, "{table}");
    }
    folder.write("houses.csv", clean.replacen("size,city,price", "SIZE,City,Price", 1));
    let before = last(&folder, "eval m --data houses.csv")["rmse"].clone();
    text(&folder, &train).unwrap();
    assert_eq!(last(&folder, "eval m --data houses.csv")["rmse"], before);
}

#[test]
fn test_data_never_steers_training() {
    let folder = Folder::new();
    folder.write("set/train.csv", classes(["a", "b", "c"]));
    let models = ["x,y,label\n0,0,a\n", "x,y,label\n900,-7,b\n1,1,c\n"].map(|test| {
        folder.write("set/test.csv", test);
        text(&folder, "train --data set --epochs 20 --patience 2 -o m").unwrap();
        read(&folder, "m")
    });
    assert!(models[0] == models[1]);
}

#[test]
fn a_finished_run_takes_more_epochs_but_no_other_change() {
    let (folder, train) = (folder(), "train --data abc.csv --optimizer adam --batch-size 8");
    text(&folder, &format!("{train} --epochs 5 -o whole")).unwrap();
    text(&folder, &format!("{train} --epochs 2 -o m")).unwrap();
    for (flags, words) in [
        ("--lr 0.5", "keeps its settings"),
        ("--freeze 0", "keeps its settings"),
        ("--model linear", "not the model"),
        ("--split-seed 1", "same test split"),
    ] {
        assert!(text(&folder, &format!("{train} --resume m {flags}")).unwrap_err().contains(words));
    }
    assert_eq!(json(&folder, "train --data abc.csv --resume m --epochs 5").unwrap()[0]["epoch"], 3);
    assert!(read(&folder, "m") == read(&folder, "whole"));
    std::fs::remove_file(folder.path("m.checkpoint")).unwrap();
    assert!(text(&folder, &format!("{train} --resume m")).unwrap_err().contains("--model"));
}

#[test]
fn a_killed_run_resumes_to_the_same_bytes() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};
    let (folder, train) = (folder(), "train --data abc.csv --epochs 1500 --schedule cosine");
    text(&folder, &format!("{train} -o whole")).unwrap();
    let mut child = Command::new(env!("CARGO_BIN_EXE_convlane"));
    child.current_dir(folder.path(".")).env_remove("CONVLANE_BACKEND").stderr(Stdio::null());
    let mut child = child
        .args(format!("{train} -o m --json").split(' '))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.nth(50).unwrap().unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    text(&folder, "inspect m").unwrap();
    text(&folder, &format!("{train} --resume m --threads 3")).unwrap();
    assert!(read(&folder, "m") == read(&folder, "whole"));
}

#[test]
fn divergence_is_an_error_that_leaves_a_model() {
    let folder = folder();
    let error = text(&folder, &format!("{HOUSES} --lr 50 -o m")).unwrap_err();
    assert!(
        error.contains("no longer finite") && error.contains("m holds the model of"),
        "{error}"
    );
    assert!(last(&folder, "eval m --data houses.csv")["rmse"].is_f64());
    text(&folder, &format!("{HOUSES} -o m")).unwrap();
    let earlier = read(&folder, "m");
    text(&folder, &format!("{HOUSES} --lr 1e38 --batch-size 4 -o m")).unwrap_err();
    assert!(read(&folder, "m") == earlier);
}

#[test]
fn fine_tuning_trains_only_a_new_head() {
    let folder = folder();
    folder.write("other.csv", classes(["low", "high", "high"]));
    text(&folder, "train --data abc.csv -o m").unwrap();
    let result = last(&folder, "train --model m --data other.csv --new-head --head-only -o tuned");
    assert_eq!(result["test_accuracy"], 1.0);
    let [first, tuned] =
        ["m", "tuned"].map(|name| convlane::formats::model::read(folder.path(name)).unwrap());
    assert_eq!(
        first.network().weights("0.weight").unwrap(),
        tuned.network().weights("0.weight").unwrap()
    );
    assert_eq!(tuned.schema().classes().unwrap(), ["high", "low"]);
}

#[test]
fn names_stay_text_in_the_report() {
    let folder = folder();
    folder.write("odd.csv", classes(["<script>x</script>", "a&b", "<i>"]));
    folder.write("net.toml", "layers = [{ type = 'dense', name = '<img src=x>' }]");
    text(&folder, "train --data odd.csv --model net.toml --epochs 1 --report r.html").unwrap();
    let page = String::from_utf8(read(&folder, "r.html")).unwrap();
    assert!(page.contains("&lt;script&gt;x") && page.contains("a&amp;b"));
    assert!(!["<script", "<i>", "<img src=x"].iter().any(|tag| page.contains(tag)));
}

#[test]
fn mistaken_commands_say_why_and_lose_nothing() {
    let folder = folder();
    folder.write("wide.toml", "layers = [{ type = 'dense', outputs = 5, name = 'head' }]");
    for (flags, words) in [
        ("-o abc.csv", "will not replace"),
        ("-o m --report m", "will not replace"),
        ("-o missing/m", "missing/m"),
        ("--model lenet", "lenet5-classic"),
        ("--model wide.toml", "\"head\" (dense) gives 5 outputs, but the data has 3 classes"),
        ("--model houses.csv", "not a safetensors model"),
        ("--optimizer adam --momentum 0.5", "--momentum"),
        ("--step-every 2", "--schedule step"),
        ("--lr nan", "learning rate"),
        ("--freeze nope", "nope"),
        ("--new-head", "saved model"),
    ] {
        let error = text(&folder, &format!("train --data abc.csv {flags}")).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
    assert_eq!(read(&folder, "abc.csv"), classes(["a", "b", "c"]).as_bytes());
}

#[test]
fn bench_times_inference_and_a_step() {
    for form in ["model mlp --batch-size 3", "train mlp"] {
        let row = last(&Folder::new(), &format!("bench {form} --backend auto --seconds 0.001"));
        assert!(
            row["shape"].as_str().unwrap().starts_with("mlp, batch") && row["seconds"].is_f64()
        );
    }
}
