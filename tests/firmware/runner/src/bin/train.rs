//! Writes the loss of each batch, the output for the last batch's first sample, and the model's file.
#![no_std]
#![no_main]

use model::{INPUT_LEN, MAX_BATCH, Sgd, Target, Trainer};
use runner::{Files, entry};

fn run(trainer: &mut Trainer) -> Option<()> {
    let mut files = Files::open()?;
    let (mut samples, mut targets) =
        ([[0u8; INPUT_LEN]; MAX_BATCH], [Target::default(); MAX_BATCH]);
    let optimizer = Sgd { rate: 0.005, momentum: 0.9, weight_decay: 1e-4 };
    while files.read(&mut samples) && files.read(&mut targets) {
        files.write(&[trainer.train(&samples, &targets, optimizer).ok()?])?;
    }
    files.write(trainer.predict(&samples[0]).ok()?)?;
    trainer.save(|bytes| files.write(bytes).unwrap());
    Some(())
}

#[entry]
fn main() -> ! {
    static mut TRAINER: Trainer = Trainer::new();
    runner::finish(run(TRAINER))
}
