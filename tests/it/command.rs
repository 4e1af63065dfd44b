//! Runs the `convlane` binary in a folder.

use crate::files::Folder;
use serde_json::Value;
use std::process::Command;

/// What the command prints, or its error message. The arguments are split at spaces.
pub fn text(folder: &Folder, arguments: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_convlane"));
    command.current_dir(folder.path(".")).env_remove("CONVLANE_BACKEND");
    let output = command.args(arguments.split(' ')).output().unwrap();
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout).unwrap()),
        false => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

/// The objects that the command prints under `--json`, or its error message.
pub fn json(folder: &Folder, arguments: &str) -> Result<Vec<Value>, String> {
    let lines = text(folder, &format!("{arguments} --json"))?;
    Ok(lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}
