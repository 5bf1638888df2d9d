//! Coverage-guided fuzzing of an MCP server in this process. Copy it, and put your server in.

#![no_main]

#[path = "../../examples/coupons/server.rs"]
mod server;

use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use rmcp::ServiceExt;
use shakedown::{Harness, Script, Server};

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    Harness::in_memory(|stream| server::Shop.serve(stream))
        .open()
        .unwrap()
});

fuzz_target!(|script: Script| SERVER.fuzz(&script));

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    Script::mutate(data, size, max_size, seed, fuzzer_mutate)
});
