//! A shrunk case is never larger, and its arguments are still valid.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| shakedown::internals::invariants::shrinker(data));
