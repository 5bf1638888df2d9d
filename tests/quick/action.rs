//! How the GitHub Action comes by its binary.
#![cfg(target_os = "linux")]

use std::process::Command;

use crate::common::{Run, Scratch, in_repository, needs};

/// Lays out a release as the workflow does, changes it with `tampering`, and has the Action fetch it.
fn download(tampering: &str) -> (Scratch, Run) {
    needs::program("curl");
    let scratch = Scratch::new();
    let release = format!(
        "owner/name/releases/download/v{}",
        env!("CARGO_PKG_VERSION")
    );
    scratch.write(&format!("{release}/shakedown"), "released");
    scratch.write("outputs", "");
    let script = format!(
        r#"set -e
        archive=shakedown-$(uname -m)-unknown-linux-gnu.tar.gz
        tar -czf $archive shakedown
        "$GITHUB_ACTION_PATH/packaging/sources" >SOURCES
        sha256sum SOURCES $archive >SHA256SUMS
        {tampering}
        exec "$GITHUB_ACTION_PATH/.github/action/download""#
    );
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &script])
        .current_dir(scratch.path(&release));
    shell.env("GITHUB_ACTION_PATH", in_repository(""));
    shell.env(
        "GITHUB_SERVER_URL",
        format!("file://{}", scratch.path("").display()),
    );
    shell.env("ACTION_REPOSITORY", "owner/name");
    shell.env("RUNNER_TEMP", scratch.path("temp"));
    shell.env("GITHUB_OUTPUT", scratch.path("outputs"));
    let run = scratch.finish(shell.output().unwrap());
    (scratch, run)
}

#[apply(trial)]
fn the_action_takes_only_a_whole_release_of_its_own_sources() {
    let (scratch, run) = download("");
    run.expect_status(0);
    assert_eq!(scratch.read("outputs"), "found=true\n");
    assert_eq!(scratch.read("temp/shakedown/bin/shakedown"), "released");

    for (tampering, status) in [
        ("rm SOURCES", 0),
        ("echo 0 >SOURCES", 0),
        ("echo >>$archive", 2),
    ] {
        let (scratch, run) = download(tampering);
        run.expect_status(status);
        assert_eq!(scratch.read("outputs"), "", "{tampering}");
        assert!(!scratch.path("temp/shakedown/bin/shakedown").exists());
    }
}
