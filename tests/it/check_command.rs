//! `convlane check`.

use convlane::Backend;
use serde_json::{Value, json};
use std::process::{Command, Output};

fn check(arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_convlane"));
    command.env_remove("CONVLANE_BACKEND").arg("check").args(arguments.split(' '));
    command.output().unwrap()
}

fn rows(output: &Output) -> Vec<Value> {
    assert!(output.status.success(), "{output:?}");
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

#[test]
fn each_chosen_family_runs_on_every_backend() {
    let rows = rows(&check("vector --seconds 0 --seed 7 --json"));
    let (total, families) = rows.split_last().unwrap();
    let all = convlane_check::families::ALL.iter().map(|family| family.name);
    let chosen = all.filter(|name| name.starts_with("vector"));
    assert!(families.iter().map(|row| row["family"].as_str().unwrap()).eq(chosen));
    assert!(families.iter().all(|row| row["passed"] == true && row["cases"].as_u64() > Some(0)));
    let backends: Vec<_> = Backend::available().map(Backend::name).collect();
    assert_eq!((&total["backends"], &total["seed"]), (&json!(backends), &json!(7)));
}

#[test]
fn a_named_backend_runs_alone() {
    let rows = rows(&check("layer_activation --seconds 0 --backend portable --json"));
    assert_eq!(rows[0]["backends"], json!(["portable"]));
}

#[test]
fn bad_arguments_are_named() {
    for (arguments, cause) in [("gemn", "choose from gemm"), ("--seconds nan", "--seconds")] {
        let output = check(arguments);
        assert!(!output.status.success());
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
}
