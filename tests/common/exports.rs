//! Running what `shakedown export` writes, on the faulty server and on the fixed one.

use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

use super::cases::PLAY_CORPUS;
use super::warehouse::warehouse;
use super::{PYTHON, SHAKEDOWN, Scratch, needs, specimen};

pub struct Form {
    pub name: &'static str,
    pub file: &'static str,
}

pub const SCRIPT: Form = Form {
    name: "script",
    file: "repro.py",
};
pub const PYTEST: Form = Form {
    name: "pytest",
    file: "test_repro.py",
};
pub const NODE: Form = Form {
    name: "node",
    file: "repro.test.mjs",
};
pub const RUST: Form = Form {
    name: "rust",
    file: "repro.rs",
};

pub const HANDSHAKE: &str = "2025-11-25";

pub const STATELESS: &str = "2026-07-28";

pub const TARGET: &str = "--timeout 500ms --start-timeout 8s --tools *";

/// The command that runs an exported file.
pub fn program(scratch: &Scratch, file: &str) -> Command {
    let (tool, flags): (String, &[&str]) = match file {
        "repro.py" => (PYTHON.clone(), &["-IS"]),
        "test_repro.py" => (needs::program("pytest"), &["-q", "-p", "no:cacheprovider"]),
        "repro.test.mjs" => (needs::program("node"), &["--test"]),
        _ => return compiled(scratch, file),
    };
    let mut command = Command::new(tool);
    command.args(flags).arg(file);
    command
}

/// Builds a Rust test against the serde_json that this test was built with.
fn compiled(scratch: &Scratch, file: &str) -> Command {
    let libraries = env::current_exe().unwrap().with_file_name("");
    let entries = fs::read_dir(&libraries)
        .unwrap()
        .flatten()
        .map(|entry| entry.path());
    let serde_json = entries
        .filter(|path| path.extension().is_some_and(|ending| ending == "rlib"))
        .filter(|path| {
            path.file_name()
                .unwrap()
                .to_string_lossy()
                .starts_with("libserde_json-")
        })
        .max_by_key(|path| path.metadata().unwrap().modified().unwrap());
    let built = Command::new(needs::program("rustc"))
        .args(["--test", "--edition", "2021", "-D", "warnings", "-o"])
        .args([scratch.path("repro"), scratch.path(file)])
        .arg(format!("-Ldependency={}", libraries.display()))
        .arg(format!(
            "--extern=serde_json={}",
            serde_json.unwrap().display()
        ))
        .output()
        .unwrap();
    assert!(
        built.status.success(),
        "{}",
        String::from_utf8_lossy(&built.stderr)
    );
    Command::new(scratch.path("repro"))
}

/// Exports `file` with `arguments`. It must fail with these words, and pass when it is given `fixed`.
#[track_caller]
pub fn expect_telling(
    scratch: &Scratch,
    arguments: &str,
    file: &str,
    servers: [&[String]; 2],
    words: &str,
) {
    let [faulty, fixed] = servers;
    scratch
        .run(&format!("export {arguments} --force -o {file}"), faulty)
        .expect_status(0);
    let mut command = program(scratch, file);
    command
        .current_dir(scratch.path(""))
        .env("KEY", "open \"sesame\"");
    let runs_shakedown =
        scratch.read(file).contains("SHAKEDOWN\"") || scratch.read(file).contains("env.SHAKEDOWN");
    assert_eq!(runs_shakedown, words == "FAILS ", "{file} of {arguments}");
    command.env("SHAKEDOWN", SHAKEDOWN);
    let failed = scratch.finish(command.output().unwrap());
    assert_ne!(
        failed.status, 0,
        "{file} of {arguments} passes on the faulty server"
    );
    failed.expect_words(words);
    let passed = scratch.finish(command.env("MCP_SERVER", fixed.join(" ")).output().unwrap());
    assert_eq!(
        passed.status, 0,
        "{file} of {arguments}:\n{}{}",
        passed.stdout, passed.stderr
    );
}

/// Has `minimize` record what `step` shows on a specimen that breaks `rule`, and exports that.
pub fn expect_rule_told(revision: &str, rule: &str, step: Value, file: &str, words: &str) {
    let (scratch, lawful) = (Scratch::new(), format!("--speaks {revision}"));
    let faulty = specimen(&format!("{lawful} --break {rule}"));
    let case = json!({"shakedown": 1, "protocol": revision, "steps": [step]});
    scratch.write("case.json", case.to_string());
    let recorded = scratch.run(
        &format!("minimize case.json --shrink-time 1s {TARGET}"),
        &faulty,
    );
    recorded.expect_status(0);
    assert!(
        scratch
            .read("case.json")
            .contains(&format!(r#""symptom": "{rule}"#)),
        "{rule}"
    );
    expect_telling(
        &scratch,
        &format!("case.json {TARGET}"),
        file,
        [&faulty, &specimen(&lawful)],
        words,
    );
}

pub fn divide(b: u32) -> Value {
    json!({"call": "divide", "arguments": {"a": 1, "b": b}})
}

pub fn write_crash(scratch: &Scratch, symptom: &str, steps: Value) {
    let finding = json!({
        "id": "crash-1", "kind": "resource", "rule": null, "severity": "high", "symptom": symptom,
        "title": "''' \"\"\" \"# ` ${x} */ \\ \u{202e}\u{1b}[2J😀", "reproduced": {"times": 3, "of": 3},
    });
    let file =
        json!({"shakedown": 1, "finding": finding, "protocol": "2025-11-25", "steps": steps});
    scratch.write("case.json", file.to_string());
}

pub fn tells_each_kind_of_fault(form: &Form) {
    for (rule, step, words) in [
        (
            "secret-leaked",
            json!({"call": "repeat", "arguments": {"words": "\0"}}),
            "the server sent",
        ),
        ("stack-trace-leaked", divide(0), "tools.py"),
        ("stdio-stdout-clean", divide(1), "not a message"),
        (
            "server-stops-answering",
            json!({"request": "ping", "pad_to": 100_001}),
            "stopped answering",
        ),
        ("tool-input-validated", divide(10), "still sends"),
    ] {
        expect_rule_told(HANDSHAKE, rule, step, form.file, words);
    }
    expect_rule_told(
        STATELESS,
        "stdio-exit-on-eof",
        json!({"close": true}),
        form.file,
        "goes on running",
    );
}

/// Exports a fault of the warehouse with no server named, so from the report alone.
pub fn expect_told_from_report(
    tool: &str,
    flags: &str,
    form: &Form,
    words: &str,
) -> (Scratch, String) {
    let scratch = Scratch::new();
    let id = scratch.know(&format!("warehouse/{tool}"));
    scratch
        .run(
            &format!("{PLAY_CORPUS} --timeout 500ms --start-timeout 8s"),
            &warehouse(""),
        )
        .expect_status(1);
    let servers: [&[String]; 2] = [&[], &warehouse("--fix all")];
    expect_telling(
        &scratch,
        &format!("{id} {flags}"),
        form.file,
        servers,
        words,
    );
    (scratch, id)
}

pub fn tells_a_hang(form: &Form) {
    expect_told_from_report("locate", "", form, "no reply to request");
}

pub fn leaves_a_crash_to_shakedown_if_asked(form: &Form) {
    expect_told_from_report("label", "--with-shakedown", form, "FAILS ");
}

pub fn leaves_to_shakedown_what_it_cannot_see(form: &Form) {
    let (scratch, faulty) = (Scratch::new(), specimen("--break memory-cap-reached"));
    write_crash(
        &scratch,
        "memory-cap-reached",
        json!([{"call": "store", "arguments": {"slot": 9}}]),
    );
    let arguments = "case.json --memory 200MiB --tools *";
    expect_telling(
        &scratch,
        arguments,
        form.file,
        [&faulty, &specimen("")],
        "FAILS ",
    );
}

pub fn expect_told_over_http(step: Value, form: &Form, fix: &str, words: &str) {
    let (scratch, faulty) = (Scratch::new(), warehouse("--port {port}"));
    let arguments = format!("case.json --url http://127.0.0.1:{{port}}/mcp {TARGET}");
    let file = json!({"shakedown": 1, "protocol": "2025-11-25", "steps": [step]});
    scratch.write("case.json", file.to_string());
    scratch
        .run(&format!("minimize {arguments}"), &faulty)
        .expect_status(0);
    let fixed = warehouse(&format!("--port {{port}} --fix {fix}"));
    expect_telling(&scratch, &arguments, form.file, [&faulty, &fixed], words);
}

pub fn tells_a_crash_over_http(form: &Form) {
    let crash = json!({"call": "split", "arguments": {"items": 0, "boxes": 0}});
    // Only the Python runner speaks HTTP itself.
    let words = if form.name == NODE.name {
        "FAILS "
    } else {
        "the server ended"
    };
    expect_told_over_http(crash, form, "split", words);
}
