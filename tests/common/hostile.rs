//! Runs on servers that set out to exhaust us.

use super::warehouse::{eventually, is_any_process_marked};
use super::{PYTHON, Scratch, in_repository};

const BUDGET: &str = "fuzz --seed 1 --cases 30 --tools * --timeout 400ms --start-timeout 8s --shrink-time 200ms --max-frame 128KiB";
pub const HTTP: &str = "--url http://127.0.0.1:{port}/mcp";

/// The run must say `words`, in bounded memory, and leave no process behind.
pub fn expect_withstood(flags: &str, misdeed: &str, words: &str) {
    let scratch = Scratch::new();
    let mark = scratch.path("mark").display().to_string();
    let script = if flags == HTTP {
        "hostile_http"
    } else {
        "hostile"
    };
    let script = in_repository(&format!("tests/servers/{script}.py"));
    let mut server = vec![
        PYTHON.clone(),
        "-SB".into(),
        script,
        misdeed.into(),
        mark.clone(),
    ];
    server.extend((flags == HTTP).then(|| "{port}".into()));
    let started = scratch.start(&format!("{BUDGET} {flags}"), &server);
    let watch = started.watch_memory();
    let run = started.finish(&scratch);
    let peak = watch.join().unwrap();
    let said = run.stdout + &run.stderr + &scratch.read("shakedown-out/report.md");
    assert!(said.contains(words) && !said.contains("panicked"), "{said}");
    assert!(!said.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{said:?}");
    // The code of an unoptimised binary counts too.
    assert!(peak < 256 + 48, "{peak} MiB");
    eventually("no server is left", || !is_any_process_marked(&mark));
}

macro_rules! misdeeds {
    ($($name:ident: $flags:expr, $misdeed:literal, $words:literal;)*) => {
        $(#[apply(trial)] fn $name() { $crate::common::hostile::expect_withstood($flags, $misdeed, $words) })*
    };
}
