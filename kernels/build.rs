//! Says what the target has, where stable Rust's own `cfg` values cannot.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(arm_dsp, portable_vectors)");
    let setting = |name| var(name).unwrap_or_default();
    let target = setting("TARGET");
    // Stable Rust hides `target_feature = "dsp"`. The extension is optional on ARMv8-M, and the
    // variable is for the few chips that leave it out.
    println!("cargo::rerun-if-env-changed=CONVLANE_NO_DSP");
    let has_dsp = target.starts_with("thumbv7em-") || target.starts_with("thumbv8m.main-");
    if has_dsp && setting("CONVLANE_NO_DSP").is_empty() {
        println!("cargo::rustc-cfg=arm_dsp");
    }
    // The same condition as the dependency on `wide`.
    if setting("CARGO_CFG_TARGET_OS") != "none" || setting("CARGO_CFG_TARGET_ARCH") == "aarch64" {
        println!("cargo::rustc-cfg=portable_vectors");
    }
}
