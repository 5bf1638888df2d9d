//! Each probe finds a crash behind a chain of comparisons that the same budget misses without it.

mod common;

use std::process::Command;

use common::{PYTHON, Run, Scratch, in_repository, reproducer, specimen};
use serde_json::{Value, json};

const BUDGET: &str = "--cases 9000 --protocol 2025-11-25 --shrink-time 3s --timeout 1s";
const CODE: &str = "Q7#z@K";

fn vault(name: &str) -> String {
    in_repository(&format!("tests/servers/vault/{name}"))
}

/// The vaults are careless of the protocol, and only their crash matters here.
fn crashes(run: &Run) -> Vec<&Value> {
    let findings = run.findings().iter();
    findings.filter(|one| one["kind"] == "crash").collect()
}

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
    assert!(blind.report["coverage"].is_null());
    guided.report["coverage"].clone()
}

#[test]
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

#[test]
fn node() {
    let coverage = expect_found_only_with("node", "", &["node".into(), vault("vault.cjs")]);
    assert_eq!(coverage["files"].as_array().unwrap().len(), 1, "{coverage}");
}

#[cfg(target_os = "linux")]
#[test]
fn native_with_a_sandbox_and_without() {
    let scratch = Scratch::new();
    let program = scratch.path("vault").to_str().unwrap().to_owned();
    let builds = |compiler: &[&str]| {
        let mut command = Command::new(compiler[0]);
        command.args(&compiler[1..]).env("AFL_DONT_OPTIMIZE", "1");
        let built = command
            .args(["-O0", "-o", &program, &vault("vault.c")])
            .output();
        built.is_ok_and(|built| built.status.success())
    };
    assert!(builds(&["afl-clang-fast"]) || builds(&["gcc", "-fsanitize-coverage=trace-pc"]));
    for flags in ["", "--no-sandbox"] {
        expect_found_only_with("afl", flags, std::slice::from_ref(&program));
    }
}

#[test]
fn a_server_that_takes_no_probe_is_followed_by_its_replies() {
    let run = Scratch::new().fuzz("--cases 500", &specimen("--speaks 2025-11-25"));
    assert_eq!(run.report["coverage"]["probe"], "replies");
    assert!(run.report["coverage"]["reached"].as_u64() > Some(5));
}

#[test]
fn an_installed_server_is_its_own_code_and_its_dependency_is_not() {
    let scratch = Scratch::new();
    let source = std::fs::read_to_string(vault("vault.py")).unwrap();
    scratch.write(
        "site-packages/safe/__main__.py",
        format!("import helper\n{source}"),
    );
    scratch.write("site-packages/helper.py", "USEFUL = True\n");
    let flags = "--cases 50 --no-sandbox --env PYTHONPATH=site-packages";
    let run = scratch.fuzz(flags, &[PYTHON.clone(), "-Bm".into(), "safe".into()]);
    let files = run.report["coverage"]["files"].as_array().unwrap();
    assert_eq!(files.len(), 1, "{files:?}");
    assert!(
        files[0]["path"]
            .as_str()
            .unwrap()
            .ends_with("safe/__main__.py")
    );
}

#[test]
fn a_crash_that_only_the_probe_causes_is_no_finding() {
    let scratch = Scratch::new();
    let source = std::fs::read_to_string(vault("vault.py")).unwrap();
    let shy = "def turn(code: str) -> None:\n    assert not IS_PROBED\n";
    let source = source.replace("def turn(code: str) -> None:\n", shy);
    scratch.write(
        "shy.py",
        format!("import os\nIS_PROBED = 'NODE_OPTIONS' in os.environ\n{source}"),
    );
    let run = scratch.fuzz(
        "--cases 60 --protocol 2025-11-25",
        &[PYTHON.clone(), "shy.py".into()],
    );
    assert!(crashes(&run).is_empty(), "{}", run.stdout);
    run.expect_words("shows only with the coverage probes");
}
