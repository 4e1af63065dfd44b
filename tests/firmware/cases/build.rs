//! Shows the linker the memory maps.

fn main() {
    for folder in ["..", "../../../firmware/riscv"] {
        println!("cargo::rustc-link-search={}/{folder}", env!("CARGO_MANIFEST_DIR"));
    }
}
