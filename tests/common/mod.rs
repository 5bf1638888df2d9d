//! What the tests share: running the real binary in a scratch folder, and reading what it wrote.

// Each of the two suites uses its own part of this.
#![allow(dead_code)]

#[macro_use]
pub mod runner;

pub mod restrictions;

pub mod cases;
pub mod exports;
pub mod groups;
#[macro_use]
pub mod hostile;
pub mod installs;
pub mod ledger;
pub mod misleading;
pub mod needs;
pub mod notebook;
pub mod notes;
pub mod seeds;
pub mod stored;
pub mod thermometer;
pub mod typed;
pub mod upstream;
pub mod vault;
pub mod warehouse;
pub mod workshop;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

pub const SHAKEDOWN: &str = env!("CARGO_BIN_EXE_shakedown");

/// The interpreter itself, with the servers compiled: a version manager's shim would slow every restart.
pub static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let asked = Command::new("python3")
        .args(["-c", "import compileall, sys; compileall.compile_dir(sys.argv[1], quiet=2); print(sys.executable)"]).arg(in_repository("tests/servers"))
        .output();
    String::from_utf8(asked.expect("the tests need python3").stdout)
        .unwrap()
        .trim()
        .to_owned()
});

pub fn in_repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// The command of the specimen server, with these flags. It is lawful until `--break` says otherwise.
pub fn specimen(flags: &str) -> Vec<String> {
    let mut command = vec![
        PYTHON.clone(),
        "-SB".into(),
        in_repository("tests/servers/specimen"),
    ];
    command.extend(flags.split_whitespace().map(String::from));
    command
}

/// A working folder for runs of the binary.
pub struct Scratch(TempDir);

/// A finished run.
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    /// `report.json` of the default folder; null if there is none.
    pub report: Value,
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// `shakedown ARGUMENTS -- SERVER`, not yet started. The arguments are split at spaces.
    pub fn command(&self, arguments: &str, server: &[String]) -> Command {
        let mut command = Command::new(SHAKEDOWN);
        command
            .current_dir(self.0.path())
            .args(arguments.split_whitespace());
        command.env_remove("GITHUB_STEP_SUMMARY");
        if !server.is_empty() {
            command.arg("--").args(server);
        }
        command
    }

    pub fn run(&self, arguments: &str, server: &[String]) -> Run {
        self.finish(self.command(arguments, server).output().unwrap())
    }

    /// A short seeded run that calls every tool, with or without a sandbox.
    pub fn fuzz(&self, arguments: &str, server: &[String]) -> Run {
        self.run(
            &format!("fuzz --seed 1 --tools * --max-frame 128KiB {arguments}"),
            server,
        )
    }

    pub fn finish(&self, output: Output) -> Run {
        let report = fs::read(self.path("shakedown-out/report.json")).ok();
        Run {
            status: output.status.code().expect("shakedown was killed"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
            report: report.map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap()),
        }
    }
}

impl Run {
    #[track_caller]
    pub fn expect_status(&self, status: i32) -> &Self {
        assert_eq!(self.status, status, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn expect_words(&self, words: &str) -> &Self {
        let said = format!("{}\n{}", self.stdout, self.stderr);
        assert!(said.contains(words), "{words:?} is not in:\n{said}");
        self
    }

    pub fn findings(&self) -> &[Value] {
        self.report["findings"]
            .as_array()
            .unwrap_or_else(|| panic!("no report:\n{}", self.stderr))
    }

    pub fn bench_rows(&self, tool: &str) -> Vec<&Value> {
        let rows = self.report["benchmark"]["rows"].as_array().unwrap();
        rows.iter().filter(|row| row["tool"] == tool).collect()
    }

    /// The rules that have a note.
    pub fn noted(&self) -> BTreeSet<&str> {
        let notes = self.report["notes"].as_array().expect(&self.stderr);
        notes
            .iter()
            .map(|note| note["check"].as_str().unwrap())
            .collect()
    }

    /// The rules that the run put to the test, and that gave no finding.
    pub fn passed(&self) -> BTreeSet<&str> {
        let lists =
            ["passed", "partly_tested", "noted"].map(|list| self.report["rules"][list].as_array());
        let ids = lists.into_iter().flat_map(|ids| ids.expect(&self.stderr));
        ids.map(|id| id.as_str().unwrap()).collect()
    }

    /// Silence proves something only if the rule was put to the test.
    #[track_caller]
    pub fn expect_passed(&self, rule: &str) -> &Self {
        assert!(self.findings().is_empty(), "{}", self.stdout);
        assert!(
            self.passed().contains(rule),
            "{rule} was not put to the test:\n{}",
            self.stdout
        );
        self
    }

    #[track_caller]
    pub fn expect_called(&self, tool: &str) -> &Self {
        let calls = self.report["stats"]["tools"][tool]["calls"].as_u64();
        assert!(calls > Some(0), "{tool} was not called:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn only_finding(&self) -> &Value {
        assert_eq!(self.findings().len(), 1, "\n{}", self.stdout);
        &self.findings()[0]
    }
}

/// The reproducer of a finding.
pub fn reproducer(finding: &Value) -> Value {
    serde_json::from_slice(&fs::read(finding["reproducer"].as_str().unwrap()).unwrap()).unwrap()
}
