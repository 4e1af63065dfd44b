//! Classifies a picture with an exported model, and smooths a stream of samples.
#![no_std]
#![no_main]

use model::kernels::fir::{Algorithm, Stream};
use model::kernels::{Backend, Result};
use semihosting::println;

/// Stands in for a camera. The file ends in its pixels.
const PICTURE: &[u8; model::INPUT_LEN] = include_bytes!("../../boot.pgm").last_chunk().unwrap();

const TAPS: [f32; 3] = [0.25, 0.5, 0.25];
const BLOCK: usize = 4;

#[cortex_m_rt::entry]
fn main() -> ! {
    let mut arena = model::Arena::new();
    println!("self-test passed on {}", model::self_test(&mut arena).unwrap());

    arena.set_input(PICTURE);
    let class = model::class(model::predict(&mut arena).unwrap());
    println!("class {class}: {}", model::LABELS[class]);

    smooth().unwrap();
    semihosting::process::exit(0)
}

fn smooth() -> Result<()> {
    let filter = Stream::new(Backend::detect(), TAPS.len(), BLOCK, Algorithm::Direct)?;
    let (mut packed, mut state) = ([0.0; TAPS.len()], [0.0; TAPS.len() - 1 + BLOCK]);
    filter.block_plan().pack(&TAPS, &mut packed)?;
    // Stands in for a converter's buffers.
    for samples in [[0.0, 0.0, 8.0, 8.0], [8.0, 8.0, 0.0, 0.0]] {
        let mut smoothed = [0.0; BLOCK];
        filter.process(&packed, &mut state, &samples, &mut smoothed, &mut [])?;
        println!("smoothed {smoothed:?}");
    }
    Ok(())
}
