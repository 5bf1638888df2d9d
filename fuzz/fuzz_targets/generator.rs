//! The validator agrees with the label of every generated value.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| shakedown::internals::invariants::generator(data));
