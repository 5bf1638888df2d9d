//! Each kind of server gets its probe, which sees the server's own code and adds no finding.

use crate::common::vault::{crashes, native_vault, vault};
use crate::common::{PYTHON, Scratch, in_repository, needs, specimen};

fn expect_probe(probe: &str, server: &[String]) {
    let run = Scratch::new().fuzz("--cases 30 --protocol 2025-11-25 --shrink-time 1ms", server);
    assert_eq!(run.report["coverage"]["probe"], probe);
    assert!(run.report["coverage"]["reached"].as_u64() > Some(0));
}

#[apply(trial)]
fn node_takes_its_probe() {
    expect_probe("node", &[needs::program("node"), vault("vault.cjs")]);
}

#[cfg(target_os = "linux")]
#[apply(trial)]
fn native_code_takes_its_probe() {
    let scratch = Scratch::new();
    expect_probe("afl", &[native_vault(&scratch)]);
}

#[apply(trial)]
fn a_server_that_takes_no_probe_is_followed_by_its_replies() {
    let run = Scratch::new().fuzz("--cases 100", &specimen("--speaks 2025-11-25"));
    assert_eq!(run.report["coverage"]["probe"], "replies");
    assert!(run.report["coverage"]["reached"].as_u64() > Some(5));
}

#[apply(trial)]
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

#[apply(trial)]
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
        "--cases 20 --protocol 2025-11-25 --shrink-time 1ms",
        &[PYTHON.clone(), "shy.py".into()],
    );
    assert!(crashes(&run).is_empty(), "{}", run.stdout);
    run.expect_words("shows only with the coverage probes");
}

#[apply(trial)]
fn a_match_of_a_pattern_in_the_source_is_tried() {
    needs::sandbox();
    let script = in_repository("tests/servers/papers.py");
    let fuzz = "fuzz --seed 1 --cases 900 --protocol 2025-11-25 --max-frame 128KiB --timeout 20s --tools cite";
    let run = Scratch::new().run(fuzz, &[PYTHON.clone(), "-B".into(), script]);
    let mut checks = run.findings().iter().map(|it| &it["check"]);
    assert!(
        checks.any(|it| it == "stdio-stdout-clean"),
        "{}",
        run.stdout
    );
}
