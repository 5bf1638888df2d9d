//! Runs a command line that the user wrote, with the user's own environment.

use std::ffi::OsString;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use super::exit::exit_of;
use super::process_tree;
use super::sandbox::Sandbox;
use crate::case::transcript::Exit;
use crate::interrupt::Interrupt;
use crate::text;

const KEPT_LINES: usize = 30;
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

#[derive(Clone, Debug)]
pub struct ShellCommand {
    pub line: String,
    pub folder: PathBuf,
}

pub struct Finished {
    pub exit: Exit,
    /// The end of stdout and stderr together.
    pub output: String,
}

impl ShellCommand {
    pub fn new(line: &str, folder: &Path) -> Self {
        Self {
            line: line.into(),
            folder: folder.into(),
        }
    }

    pub fn run(&self) -> io::Result<Finished> {
        self.run_with(|_| {})
    }

    /// Ends the command, and all that it has started, when `interrupt` is raised.
    pub fn run_until(&self, interrupt: &Interrupt) -> io::Result<Finished> {
        run_and_wait(self.command(), |child| wait_until(child, interrupt))
    }

    /// The same, in a sandbox.
    pub fn run_confined(&self, sandbox: &Sandbox, interrupt: &Interrupt) -> io::Result<Finished> {
        // A sandbox starts in our working folder, whatever the command's is.
        let words = in_folder(
            &self.folder,
            ["sh", "-c", &self.line].map(OsString::from).into(),
        );
        let mut command = Command::new(&words[0]);
        let _init_channel = sandbox.confine_unattended(command.args(&words[1..]))?;
        run_and_wait(command, |child| wait_until(child, interrupt))
    }

    pub fn run_with(&self, adjust: impl FnOnce(&mut Command)) -> io::Result<Finished> {
        let mut command = self.command();
        adjust(&mut command);
        run_and_wait(command, Child::wait)
    }

    fn command(&self) -> Command {
        let mut command = Command::new("sh");
        command.arg("-c").arg(&self.line).current_dir(&self.folder);
        command
    }
}

fn wait_until(child: &mut Child, interrupt: &Interrupt) -> io::Result<ExitStatus> {
    let mut pause = Duration::from_micros(500);
    while child.try_wait()?.is_none() && !interrupt.is_raised() {
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
    if child.try_wait()?.is_none() {
        process_tree::kill(process_tree::members(child.id()));
        let _ = child.kill();
    }
    child.wait()
}

fn run_and_wait(
    mut command: Command,
    wait: impl FnOnce(&mut Child) -> io::Result<ExitStatus>,
) -> io::Result<Finished> {
    // A file, since a pipe would stay open as long as anything that the command left running.
    let mut log = tempfile::tempfile()?;
    command
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?);
    let exit = exit_of(wait(&mut command.spawn()?)?);
    let mut end = Vec::new();
    log.seek(io::SeekFrom::Start(
        log.metadata()?.len().saturating_sub(64 << 10),
    ))?;
    log.read_to_end(&mut end)?;
    let output = text::last_lines(&String::from_utf8_lossy(&end), KEPT_LINES);
    Ok(Finished { exit, output })
}

impl Finished {
    pub fn has_succeeded(&self) -> bool {
        self.exit == Exit::Status(0)
    }
}

/// A command that becomes `command`, in another working folder.
pub fn in_folder(folder: &Path, command: Vec<OsString>) -> Vec<OsString> {
    let lead = [
        "sh".into(),
        "-c".into(),
        r#"cd -- "$0" && exec "$@""#.into(),
        folder.into(),
    ];
    lead.into_iter().chain(command).collect()
}
