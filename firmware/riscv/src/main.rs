//! Classifies a picture with an exported model, on RISC-V.
#![no_std]
#![no_main]

use semihosting::println;

/// Stands in for a camera. The file ends in its pixels.
const PICTURE: &[u8; model::INPUT_LEN] = include_bytes!("../../boot.pgm").last_chunk().unwrap();

#[riscv_rt::entry]
fn main() -> ! {
    let mut arena = model::Arena::new();
    println!("self-test passed on {}", model::self_test(&mut arena).unwrap());

    arena.set_input(PICTURE);
    let class = model::class(model::predict(&mut arena).unwrap());
    println!("class {class}: {}", model::LABELS[class]);
    semihosting::process::exit(0)
}
