//! A reproducer that parses prints as a text that parses to the same.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| shakedown::internals::invariants::reproducer(data));
