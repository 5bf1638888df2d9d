//! Each probe finds a crash behind a chain of comparisons that the same budget misses without it.

use serde_json::{Value, json};

use crate::common::vault::{crashes, native_vault, vault};
use crate::common::{PYTHON, Scratch, needs, reproducer};

/// It has nothing that a shell acts on, which a server with no sandbox is never sent.
const CODE: &str = "Q7+z@K";

const BUDGET: &str = "--cases 15000 --protocol 2025-11-25 --shrink-time 3s --timeout 1s";

fn expect_found_only_with(probe: &str, flags: &str, server: &[String]) -> Value {
    let scratch = Scratch::new();
    let guided = scratch.fuzz(&format!("{BUDGET} {flags}"), server);
    assert_eq!(guided.report["coverage"]["probe"], probe);
    let [crash] = crashes(&guided)[..] else {
        panic!("not one crash:\n{}", guided.stdout);
    };
    // The vaults ignore the name of the tool, so that is shrunk away.
    assert_eq!(
        reproducer(crash)["steps"][0]["params"],
        json!({"arguments": {"code": CODE}})
    );
    let blind = Scratch::new().fuzz(&format!("{BUDGET} {flags} --coverage off"), server);
    assert!(crashes(&blind).is_empty(), "{}", blind.stdout);
    assert!(blind.report["stats"]["cases"].as_u64() >= Some(15_000));
    assert!(blind.report["coverage"].is_null());
    guided.report["coverage"].clone()
}

#[apply(trial)]
fn python() {
    // Versions from 3.12 on have the other half of the probe.
    let others = std::env::var("SHAKEDOWN_TEST_PYTHONS").unwrap_or_default();
    for python in others.split_whitespace().chain([PYTHON.as_str()]) {
        let coverage = expect_found_only_with("python", "", &[python.into(), vault("vault.py")]);
        let files = coverage["files"].as_array().unwrap();
        assert_eq!(files.len(), 1, "{coverage}");
        assert_eq!(files[0]["path"], vault("vault.py"));
    }
}

#[apply(trial)]
fn node() {
    let coverage =
        expect_found_only_with("node", "", &[needs::program("node"), vault("vault.cjs")]);
    assert_eq!(coverage["files"].as_array().unwrap().len(), 1, "{coverage}");
}

#[cfg(target_os = "linux")]
#[apply(trial)]
fn native_with_a_sandbox() {
    needs::sandbox();
    let scratch = Scratch::new();
    expect_found_only_with("afl", "", &[native_vault(&scratch)]);
}

#[cfg(target_os = "linux")]
#[apply(trial)]
fn native_without_a_sandbox() {
    let scratch = Scratch::new();
    expect_found_only_with("afl", "--no-sandbox", &[native_vault(&scratch)]);
}
