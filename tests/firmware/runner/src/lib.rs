//! What the programs that run an exported model share. They format nothing, so that their size is
//! nearly the model's.
#![no_std]

#[cfg(target_arch = "arm")]
#[path = "../../counter.rs"]
pub mod counter;

#[cfg(target_arch = "arm")]
pub use cortex_m_rt::entry;
#[cfg(target_arch = "riscv32")]
pub use riscv_rt::entry;

use bytemuck::{Pod, bytes_of_mut, cast_slice};
use semihosting::fs::File;
use semihosting::io::{Read, Write};

/// The files `inputs` and `outputs` of the emulator's folder.
pub struct Files(File, File);

impl Files {
    pub fn open() -> Option<Self> {
        Some(Self(File::open(c"inputs").ok()?, File::create(c"outputs").ok()?))
    }

    pub fn read(&mut self, value: &mut impl Pod) -> bool {
        self.0.read_exact(bytes_of_mut(value)).is_ok()
    }

    pub fn write(&mut self, values: &[impl Pod]) -> Option<()> {
        self.1.write_all(cast_slice(values)).ok()
    }
}

pub fn finish(outcome: Option<()>) -> ! {
    semihosting::process::exit(outcome.is_none().into())
}

#[panic_handler]
fn fail(_: &core::panic::PanicInfo) -> ! {
    semihosting::process::exit(101)
}
