//! Counts instructions. Under `-icount shift=0`, SysTick ticks once in every 40.

use cortex_m::peripheral::{Peripherals, SYST, syst::SystClkSource};

const TICKS: u32 = 1 << 24;

pub struct Counter(());

impl Counter {
    pub fn start() -> Self {
        let mut timer = Peripherals::take().unwrap().SYST;
        timer.set_clock_source(SystClkSource::Core);
        timer.set_reload(TICKS - 1);
        timer.clear_current();
        timer.enable_counter();
        Self(())
    }

    pub fn count(&self, work: impl FnOnce()) -> u32 {
        let before = SYST::get_current();
        work();
        before.wrapping_sub(SYST::get_current()) % TICKS * 40
    }
}
