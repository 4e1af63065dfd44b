//! Passes the self-test, then writes the size of the arena, the instructions of a prediction, and
//! the output for each input.
#![no_std]
#![no_main]

use model::Arena;
use runner::{Files, entry};

fn run() -> Option<()> {
    let (mut files, arena) = (Files::open()?, &mut Arena::new());
    model::self_test(arena).ok()?;
    #[cfg(target_arch = "arm")]
    let instructions = runner::counter::Counter::start().count(|| _ = model::predict(arena));
    #[cfg(not(target_arch = "arm"))]
    let instructions = 0;
    files.write(&[size_of::<Arena>() as u32, instructions])?;
    while files.read(arena.input()) {
        files.write(model::predict(arena).ok()?)?;
    }
    Some(())
}

#[entry]
fn main() -> ! {
    runner::finish(run())
}
