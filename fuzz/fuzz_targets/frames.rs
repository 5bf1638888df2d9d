//! The frame reader, the session and the oracles take any bytes from a server.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| shakedown::internals::invariants::frames(data));
