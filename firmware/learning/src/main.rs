//! Learns on the device which way a line runs, and hands the model back as a file.
#![no_std]
#![no_main]

use core::array::from_fn;
use model::{INPUT_LEN, Sgd, Trainer};
use semihosting::io::Write;
use semihosting::{fs::File, println};

const SIDE: u32 = 12;
const BATCH: usize = 8;

/// Stands in for a sensor: a line in noise, and its direction.
fn observe(state: &mut u32) -> ([f32; INPUT_LEN], u32) {
    let mut random = |below: u32| {
        *state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (*state >> 16) % below
    };
    let (class, shift) = (random(4), random(SIDE));
    let picture = from_fn(|at| {
        let (row, col) = (at as u32 / SIDE, at as u32 % SIDE);
        let across = [row, col, row + col, row + SIDE - col][class as usize] % SIDE;
        f32::from(across == shift) + random(100) as f32 / 250.0 - 0.2
    });
    (picture, class)
}

#[cortex_m_rt::entry]
fn main() -> ! {
    // `entry` turns this into a `&'static mut`, which keeps the trainer off the stack.
    static mut TRAINER: Trainer = Trainer::new();
    let (optimizer, mut state) = (Sgd { rate: 0.05, momentum: 0.9, weight_decay: 0.0 }, 1);

    for step in 1..=100 {
        let (mut samples, mut classes) = ([[0.0; INPUT_LEN]; BATCH], [0; BATCH]);
        for (sample, class) in samples.iter_mut().zip(&mut classes) {
            (*sample, *class) = observe(&mut state);
        }
        let loss = TRAINER.train(&samples, &classes, optimizer).unwrap();
        if step % 20 == 0 {
            println!("step {step}: loss {loss:.3}");
        }
    }

    let fresh = (0..100).map(|_| observe(&mut state));
    let right = fresh.filter(|(sample, class)| {
        model::class(TRAINER.predict(sample).unwrap()) == *class as usize
    });
    println!("{} of 100 fresh lines are right", right.count());

    let mut file = File::create(c"learnt.safetensors").unwrap();
    TRAINER.save(|bytes| file.write_all(bytes).unwrap());
    semihosting::process::exit(0)
}
