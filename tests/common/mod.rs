//! What the tests share: running the real binary in a scratch folder, and reading what it wrote.

// Each test file is a crate of its own, and uses its own part of this.
#![allow(dead_code)]

pub mod notes;
pub mod warehouse;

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

/// Whether this machine can make a sandbox. Where `CI` is set it must, so that no test is skipped there.
pub fn has_sandbox() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| {
        let run = Scratch::new().run("fuzz --require-sandbox", &["true".into()]);
        assert!(
            run.status != 2 || std::env::var_os("CI").is_none(),
            "{}",
            run.stderr
        );
        run.status != 2
    });
    if !*ANSWER {
        eprintln!("skipped: this machine has no sandbox");
    }
    *ANSWER
}
