//! The SSE parser agrees with the standard, however the bytes arrive.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| shakedown::internals::invariants::events(data));
