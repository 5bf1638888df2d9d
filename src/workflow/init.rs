//! Writes a commented `shakedown.toml`, with what the checkout gives away filled in.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context as _, ensure};

use super::example_property;
use crate::options::file::FILE_NAME;
use crate::qa::Project;
use crate::report::terminal::say;

const TEMPLATE: &str = include_str!("init.toml");

pub fn run(server: Option<String>, command: Vec<String>) -> anyhow::Result<()> {
    ensure!(
        !Path::new(FILE_NAME).exists(),
        "{FILE_NAME} is already there; edit it, or move it away first"
    );
    let project = Project::at(".".as_ref());
    let given = Some(command).filter(|command| !command.is_empty());
    let command = given
        .or(project.start_command())
        .filter(|_| server.is_none());
    let example = command.as_deref().and_then(example_property::for_server);
    let has_target = command.is_some() || server.is_some();
    // An install command stays a comment: the user confirms it by taking the `#` away.
    let known = [
        ("command", "", command.map(toml::Value::from)),
        ("server", "", server.map(Into::into)),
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
    let mut text: String = TEMPLATE.lines().map(fill_in).collect();
    let example = example.unwrap_or_else(|| example_property::GENERAL.into());
    text.extend(example.lines().map(|line| format!("# {line}\n")));
    let written = File::create_new(FILE_NAME).and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {FILE_NAME} in this folder"))?;
    let next = if has_target {
        "Check its [target]"
    } else {
        "Set the command under [target]"
    };
    say(format_args!(
        "Wrote {FILE_NAME}. {next}, then run `shakedown fuzz` or `shakedown qa`."
    ));
    Ok(())
}
