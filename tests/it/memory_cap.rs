//! Files that claim or unpack to a gigabyte, given to a command that may map only 256 MB.

use crate::files::{Folder, fixture, gzip, idx};
use flate2::{Compression, write::ZlibEncoder};
use serde_json::json;
use std::io::Write;
use std::process::Command;

/// The exit code of a command that ends with the file's name, and its messages.
fn run_capped(command: &str, name: &str, file: Vec<u8>) -> (Option<i32>, String) {
    let folder = Folder::new();
    folder.write(name, file);
    let script = format!("ulimit -v 262144 && exec \"$0\" --threads 1 {command} {name}");
    let output = Command::new("sh")
        .args(["-c", &script, env!("CARGO_BIN_EXE_convlane")])
        .current_dir(folder.path("."))
        .output()
        .unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn lying_headers_and_bombs_are_refused_before_memory_is_taken() {
    let bomb = |sides| [gzip(&idx(sides, &[])), gzip(&[0; 1 << 20]).repeat(1 << 10)].concat();
    let tensor = json!({"w": {"dtype": "F32", "shape": [1 << 28], "data_offsets": [0, 1 << 30]}});
    let model = |header: String| [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat();
    for (command, name, file, cause) in [
        ("train --data", "lie.idx", idx(&[1 << 15; 2], &[0; 9]), "cut short"),
        ("train --data", "bomb.idx.gz", bomb(&[1 << 15; 2]), "200 to 1"),
        ("train --data", "tail.idx.gz", bomb(&[2; 2]), "more data"),
        ("inspect", "lie.safetensors", model(tensor.to_string()), "cut short"),
    ] {
        let (code, message) = run_capped(command, name, file);
        assert!(code == Some(1) && message.contains(cause), "{name}: {code:?}, {message}");
    }
}

#[test]
fn a_bomb_in_a_colour_profile_is_passed_over() {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&[0; 1 << 20]).and_then(|()| encoder.flush()).unwrap();
    let (zlib_header, megabyte) = encoder.get_ref().split_at(2);
    let chunk = [b"iCCPname\0\0", zlib_header, &megabyte.repeat(1 << 10)].concat();
    let [len, checksum] = [chunk.len() as u32 - 4, crc32fast::hash(&chunk)].map(u32::to_be_bytes);
    let png = std::fs::read(fixture("alpha.png")).unwrap();
    let (header, rest) = png.split_at(33);
    let file = [header, &len, &chunk, &checksum, rest].concat();
    let (code, message) = run_capped("filter --kernel box -o out.png", "bomb.png", file);
    assert_eq!(code, Some(0), "{message}");
}
