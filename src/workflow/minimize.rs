//! Shrinks reproducers in place, and keeps each file as it was beside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context as _;

use super::start_advice::explained;
use crate::corpus::{self, Reproducer};
use crate::error::RunError;
use crate::options::Options;
use crate::report::TROUBLE;
use crate::report::terminal::{say, say_indented};
use crate::signals;
use crate::text::{counted, one_line};
use crate::triage::{Replayed, Replayer, on_several_servers};

pub fn run(options: &Options, reproducers: &[(PathBuf, Reproducer)]) -> anyhow::Result<ExitCode> {
    let (settings, mut status) = (options.resolve()?, ExitCode::SUCCESS);
    let means = (&settings, &signals::interrupt()?);
    on_several_servers(means, reproducers, shrunk, |(path, reproducer), small| {
        match small.map_err(|error| explained(error, &options.target, &settings))? {
            Ok(small) => return replace(path, reproducer, &small),
            Err(other) => super::replay::print(path, &other.masked(&settings.redactor())),
        }
        say_indented("it does not fail here, so there is nothing to shrink; the file is unchanged");
        status = TROUBLE.into();
        Ok(())
    })?;
    Ok(status)
}

/// Or else what its replay showed, if that was no failure.
fn shrunk(
    replayer: &mut Replayer,
    (_, reproducer): &(PathBuf, Reproducer),
) -> Result<Result<Reproducer, Replayed>, RunError> {
    let violation = match replayer.replay(reproducer)? {
        Replayed::Fails { violation, .. } => *violation,
        // A case written by hand records no failure, so any that it shows is the one meant.
        Replayed::Passes(mut others) if reproducer.finding.is_none() && !others.is_empty() => {
            others.remove(0)
        }
        other => return Ok(Err(other)),
    };
    replayer.minimize(reproducer, violation).map(Ok)
}

fn replace(path: &Path, reproducer: &Reproducer, small: &Reproducer) -> anyhow::Result<()> {
    if small.case == reproducer.case && reproducer.finding.is_some() {
        say(one_line(&format!(
            "{}: already as small as it gets",
            path.display()
        )));
        return Ok(());
    }
    let numbered = (1..).map(|copy| {
        if copy == 1 {
            "orig".into()
        } else {
            format!("orig{copy}")
        }
    });
    let mut backups = numbered.map(|ending| path.with_added_extension(ending));
    let backup = backups.find(|backup| !backup.exists()).unwrap_or_default();
    fs::copy(path, &backup)
        .with_context(|| format!("cannot keep a copy as {}", backup.display()))?;
    corpus::write_atomically(path, &small.to_text())?;
    let size = |(steps, bytes)| {
        format!(
            "{} of about {}",
            counted(steps, "step"),
            counted(bytes, "byte")
        )
    };
    say(one_line(&format!(
        "{}: from {} to {}",
        path.display(),
        size(reproducer.case.size()),
        size(small.case.size())
    )));
    small
        .case
        .to_lines()
        .take(8)
        .for_each(|line| say_indented(&line));
    Ok(())
}
