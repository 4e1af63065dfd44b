//! TFLite files. What parses, and is small, must also run.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = convlane::formats::tflite::parse(bytes).map(|graph| convlane_fuzz::run_graph(&graph));
});
