//! What a test needs of the machine. Each function skips the test, with the reason, if that is missing.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::runner::skip;
use super::{Scratch, in_repository};

/// Where `.ci/test-tools` installs.
fn in_tools(path: &str) -> String {
    in_repository(&format!("target/ci-tools/{path}"))
}

#[track_caller]
pub fn sandbox() {
    static REFUSAL: LazyLock<Option<String>> = LazyLock::new(|| {
        let run = Scratch::new().run("fuzz --require-sandbox", &["true".into()]);
        (run.status == 2).then_some(run.stderr)
    });
    if let Some(refusal) = &*REFUSAL {
        skip(&format!("no sandbox: {}", refusal.trim()));
    }
}

/// A kernel of this major and minor version, or a later one.
#[cfg(target_os = "linux")]
#[track_caller]
pub fn linux(oldest: (u32, u32)) {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let mut numbers = release
        .split(['.', '-'])
        .map(|part| part.parse().unwrap_or(0));
    if numbers.next().zip(numbers.next()) < Some(oldest) {
        skip(&format!("Linux {} is too old", release.trim()));
    }
}

/// The path of a program, on `PATH` or among the tools of CI.
#[track_caller]
pub fn program(name: &str) -> String {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::iter::once(in_tools("bin").into()).chain(std::env::split_paths(&path));
    let mut files = folders.map(|folder| folder.join(name));
    match files.find(|file| file.is_file()) {
        Some(file) => file.display().to_string(),
        None => skip(&format!("no {name}")),
    }
}

/// The interpreter that can import the official Python SDK, `mcp`.
#[track_caller]
pub fn python_sdk() -> String {
    let python = in_tools("bin/python");
    let found = Command::new(&python)
        .args(["-c", "import importlib.metadata as m; m.version('mcp')"])
        .output();
    if !found.is_ok_and(|found| found.status.success()) {
        skip("no Python SDK; .ci/test-tools installs it");
    }
    python
}

/// One of the versions of Node that `.ci/quality` installs, such as `node22`.
#[track_caller]
pub fn node(version: &str) -> String {
    let program = in_tools(&format!("{version}/bin/node"));
    if !Path::new(&program).is_file() {
        skip(&format!("no {version}; .ci/quality installs it"));
    }
    program
}

/// The `node_modules` with the official TypeScript SDK and zod. Link it beside the server's script.
#[track_caller]
pub fn node_sdk() -> PathBuf {
    program("node");
    let modules = in_tools("node/node_modules");
    let has = |package| Path::new(&modules).join(package).is_dir();
    if !has("@modelcontextprotocol/sdk") || !has("zod") {
        skip("no TypeScript SDK; .ci/test-tools installs it");
    }
    modules.into()
}
