//! `shakedown init`: a commented `shakedown.toml`, with what the checkout gives away filled in.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, bail};

use super::config::FILE_NAME;
use crate::qa::Project;
use crate::report::terminal::say;

const TEMPLATE: &str = include_str!("init.toml");

/// Write a commented shakedown.toml in this folder. An existing one is left alone.
#[derive(clap::Args)]
pub struct Args {
    /// Take the server from your MCP config
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    server: Option<String>,
    /// The command that starts the server [default: the package's program]
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let project = Project::at(".".as_ref());
    let given = Some(args.command).filter(|command| !command.is_empty());
    let command = given
        .or(project.start_command())
        .filter(|_| args.server.is_none());
    let has_target = command.is_some() || args.server.is_some();
    // An install command stays a comment: the user confirms it by taking the `#` away.
    let known = [
        ("command", "", command.map(toml::Value::from)),
        ("server", "", args.server.map(Into::into)),
        ("build", "", project.build().map(Into::into)),
        (
            "install",
            "# ",
            project
                .packages
                .first()
                .map(|package| package.install.into()),
        ),
    ];
    let fill_in = |line: &str| {
        let found = known
            .iter()
            .find(|(key, ..)| line.starts_with(&format!("# {key} = ")));
        let filled = found
            .and_then(|(key, mark, value)| Some(format!("{mark}{key} = {}\n", value.as_ref()?)));
        filled.unwrap_or_else(|| format!("{line}\n"))
    };
    let text: String = TEMPLATE.lines().map(fill_in).collect();
    match File::create_new(FILE_NAME).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{FILE_NAME} is already there; edit it, or move it away first")
        }
        written => written.with_context(|| format!("cannot write {FILE_NAME} in this folder"))?,
    }
    let next = if has_target {
        "Check its [target]"
    } else {
        "Set the command under [target]"
    };
    say(format_args!(
        "Wrote {FILE_NAME}. {next}, then run `shakedown fuzz` or `shakedown qa`."
    ));
    Ok(ExitCode::SUCCESS)
}
