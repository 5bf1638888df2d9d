//! A server's last words, URI templates and patterns may be any text.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| shakedown::internals::invariants::texts(data));
