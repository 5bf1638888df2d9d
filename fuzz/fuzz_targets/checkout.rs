//! The readers of source, docs, metadata and settings take any file.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| shakedown::cli::invariants::checkout(data));
