//! Writes a commented `shakedown.toml`, with what the checkout gives away filled in.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context as _, ensure};

use super::example_property::{self, NotStarted};
use crate::options::TargetArgs;
use crate::options::file::FILE_NAME;
use crate::qa::Project;
use crate::report::terminal::say;
use crate::secrets::Redactor;

const TEMPLATE: &str = include_str!("init.toml");

pub fn run(server: Option<String>, command: Vec<String>, target: TargetArgs) -> anyhow::Result<()> {
    ensure!(
        !Path::new(FILE_NAME).exists(),
        "{FILE_NAME} is already there; edit it, or move it away first"
    );
    let project = Project::at(".".as_ref());
    let given = Some(command).filter(|command| !command.is_empty());
    let url = target.http.url.clone();
    ensure!(
        !url.as_deref().is_some_and(|url| has_credential("url", url)),
        "the URL holds a credential, and {FILE_NAME} is for committing; leave it out, and set `bearer-env` or `header` under [target]"
    );
    let is_named = server.is_some() || url.is_some();
    let command = given.or(project.start_command().filter(|_| !is_named));
    let example = command
        .as_deref()
        .map(|command| example_property::for_server(command, &target));
    let has_target = command.is_some() || is_named;
    let env = Vec::from_iter(target.env.iter().map(|entry| without_credential(entry)));
    // An install command stays a comment: the user confirms it by taking the `#` away.
    let known = [
        ("command", "", command.map(toml::Value::from)),
        ("server", "", server.map(Into::into)),
        ("url", "", url.map(Into::into)),
        ("env", "", list(env)),
        ("secret", "", list(target.secret)),
        ("service", "", list(target.service)),
        (
            "service-port",
            "",
            list(Vec::from_iter(
                target.service_port.into_iter().map(u32::from),
            )),
        ),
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
    let has_not_started = matches!(example, Some(Err(NotStarted)));
    let example = example.and_then(Result::ok).flatten();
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
    if has_not_started {
        say(
            "The server did not start in the sandbox, so the example property is not made of its tools. `shakedown fuzz` says why.",
        );
    }
    Ok(())
}

fn list<T: Into<toml::Value>>(items: Vec<T>) -> Option<toml::Value> {
    (!items.is_empty()).then(|| items.into())
}

fn has_credential(name: &str, value: &str) -> bool {
    Redactor::new(&[(name.into(), value.into())]).text(value) != value
}

/// The name alone passes the user's own value on.
fn without_credential(entry: &str) -> &str {
    match entry.split_once('=') {
        Some((name, value)) if has_credential(name, value) => name,
        _ => entry,
    }
}
