//! Whole random networks: the compiled program and its gradients against the loops.
#![no_main]

#[path = "../../tests/it/random_network.rs"]
mod random_network;

use convlane_check::Case;
use convlane_fuzz::described;
use random_network::RandomNetwork;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| described::<Case<RandomNetwork>>(bytes).assert());
