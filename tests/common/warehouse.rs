//! The warehouse server, and runs of the binary that a test watches while they last.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Child, Command, Stdio};
use std::thread::{JoinHandle, sleep, spawn};
use std::time::Duration;

use serde_json::Value;

use super::{PYTHON, Run, Scratch, in_repository};

/// Keeps the hang short, and calls every tool with or without a sandbox.
pub const QUICK: &str = "--timeout 500ms --start-timeout 8s --max-frame 128KiB --tools *";

pub const REPORT: &str = "shakedown-out/report.json";

/// It crashes in `split`, `label` and `weigh`, and hangs in `locate`, until `--fix` says otherwise.
pub fn warehouse(flags: &str) -> Vec<String> {
    let command = [
        PYTHON.clone(),
        "-SB".into(),
        in_repository("tests/servers/warehouse.py"),
    ];
    command
        .into_iter()
        .chain(flags.split_whitespace().map(String::from))
        .collect()
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let has_held = (0..15_000).any(|_| holds() || (sleep(Duration::from_millis(20)), false).1);
    assert!(has_held, "waited in vain until {what}");
}

pub fn ids(findings: &Value) -> BTreeSet<String> {
    let all = findings.as_array().into_iter().flatten();
    all.map(|finding| finding["id"].as_str().unwrap().into())
        .collect()
}

/// Whether any process has `mark` on its command line.
pub fn is_any_process_marked(mark: &str) -> bool {
    let mut processes = fs::read_dir("/proc").unwrap().flatten();
    processes.any(|one| {
        fs::read_to_string(one.path().join("cmdline")).is_ok_and(|line| line.contains(mark))
    })
}

/// A run that is killed if the test does not see it out.
pub struct Started(Option<Child>);

impl Started {
    pub fn signal(&self, signal: &str) {
        let line = format!("kill -{signal} {}", self.0.as_ref().unwrap().id());
        assert!(
            Command::new("sh")
                .args(["-c", &line])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Follows the run to its end, and then gives the most memory that it held, in MiB.
    pub fn watch_memory(&self) -> JoinHandle<u64> {
        let path = format!("/proc/{}/status", self.0.as_ref().unwrap().id());
        let kibibytes = move || -> Option<u64> {
            sleep(Duration::from_millis(10));
            let status = fs::read_to_string(&path).ok()?;
            let line = status.lines().find(|line| line.starts_with("VmHWM"))?;
            line.split_whitespace().nth(1)?.parse().ok()
        };
        spawn(|| std::iter::from_fn(kibibytes).max().unwrap() >> 10)
    }

    pub fn finish(mut self, scratch: &Scratch) -> Run {
        scratch.finish(self.0.take().unwrap().wait_with_output().unwrap())
    }

    /// Gives what it had written on stderr.
    pub fn kill(mut self) -> String {
        let mut child = self.0.take().unwrap();
        child.kill().unwrap();
        String::from_utf8_lossy(&child.wait_with_output().unwrap().stderr).into()
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

impl Scratch {
    pub fn start(&self, arguments: &str, server: &[String]) -> Started {
        let mut command = self.command(arguments, server);
        Started(Some(
            command
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        ))
    }

    /// Null if there is no such file.
    pub fn json(&self, name: &str) -> Value {
        fs::read(self.path(name))
            .map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap())
    }

    /// Waits until a run has a reproducer of this kind in its corpus.
    pub fn first_saved(&self, kind: &str) -> Value {
        let mut saved = Value::Null;
        eventually(&format!("a finding of the kind {kind} is saved"), || {
            let mut stems = self.stems("corpus").into_iter();
            if let Some(stem) = stems.find(|stem| stem.starts_with(kind)) {
                saved = self.json(&format!("corpus/{stem}.json"));
            }
            !saved.is_null()
        });
        saved
    }

    /// The names of the JSON files in a folder, without their ending.
    pub fn stems(&self, folder: &str) -> BTreeSet<String> {
        let entries = fs::read_dir(self.path(folder))
            .into_iter()
            .flatten()
            .flatten();
        entries
            .filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".json")?.into()))
            .collect()
    }
}

impl Run {
    /// The id of the finding in this tool.
    #[track_caller]
    pub fn id_in(&self, tool: &str) -> &str {
        let found = self
            .findings()
            .iter()
            .find(|finding| finding["tool"] == tool);
        found.unwrap_or_else(|| panic!("nothing in {tool}:\n{}", self.stdout))["id"]
            .as_str()
            .unwrap()
    }
}

/// The tool of each finding, sorted.
pub fn tools(findings: &Value) -> Vec<&str> {
    let all = findings.as_array().unwrap().iter();
    let mut tools: Vec<_> = all
        .map(|finding| finding["tool"].as_str().unwrap())
        .collect();
    tools.sort_unstable();
    tools
}
