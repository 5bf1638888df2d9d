//! `shakedown qa`: the release check, from a checkout to a verdict.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;

use crate::options::file::CommandWords;
use crate::options::{BaseArgs, Options, RunArgs, or_else};
use crate::qa::ReleasePlan;
use crate::server::shell::ShellCommand;
use crate::workflow;

/// Check a release: a whole session, failure paths, parity with source, metadata and docs, and the install.
#[derive(clap::Args)]
pub struct QaArgs {
    /// A file or folder of the server's source; may be repeated [default: the checkout]
    #[arg(long, value_name = "PATH")]
    source: Vec<PathBuf>,
    /// server.json, an MCPB manifest.json or saved list results; may be repeated [default: those of the checkout]
    #[arg(long, value_name = "PATH")]
    metadata: Vec<PathBuf>,
    /// A Markdown file, or a folder of them; may be repeated [default: README.md and docs]
    #[arg(long, value_name = "PATH")]
    docs: Vec<PathBuf>,
    /// Run this install command in a temporary folder, and try what it installs
    #[arg(long, value_name = "COMMAND")]
    install: Option<String>,
    /// How to start what was installed [default: the package's program, with the server's arguments]
    #[arg(long, value_name = "COMMAND", value_parser = |line: &str| CommandWords::try_from(serde_json::Value::from(line)))]
    installed: Option<CommandWords>,
    /// Run this before the server is started
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// A smoke or test command of the repository, which must succeed; may be repeated
    #[arg(long, value_name = "COMMAND")]
    test: Vec<String>,
    /// The command that regenerates derived files, which must then be as they were
    #[arg(long, value_name = "COMMAND")]
    regenerate: Option<String>,
    #[command(flatten)]
    base: BaseArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: QaArgs) -> anyhow::Result<ExitCode> {
    let (options, _lock) = workflow::claim(args.run.read(), args.run.out.as_deref())?;
    let plan = args.plan(&options)?;
    Ok(workflow::release::run(options, plan, &args.base)?
        .exit_status
        .into())
}

impl QaArgs {
    fn plan(&self, options: &Options) -> anyhow::Result<ReleasePlan> {
        let file = &options.config.qa;
        let has_build = self.build.is_some() || file.build.is_some();
        let paths = |flag: &str, given: &[PathBuf], in_file: &[PathBuf]| {
            let paths = or_else(given, || options.paths(in_file));
            for path in &paths {
                // The build may make it; if not, the report says that it was not read.
                ensure!(
                    path.exists() || has_build,
                    "{flag} {}: there is no such file or folder; check the path",
                    path.display()
                );
            }
            Ok(paths)
        };
        let here = |line: &String| ShellCommand::new(line, ".".as_ref());
        Ok(ReleasePlan {
            sources: paths("--source", &self.source, &file.source)?,
            metadata: paths("--metadata", &self.metadata, &file.metadata)?,
            docs: paths("--docs", &self.docs, &file.docs)?,
            build: options.command_of(&self.build, &file.build),
            tests: or_else(&self.test.iter().map(here).collect::<Vec<_>>(), || {
                file.test.iter().map(|line| options.shell(line)).collect()
            }),
            regenerate: options.command_of(&self.regenerate, &file.regenerate),
            install: self.install.clone().or(file.install.clone()),
            installed: self
                .installed
                .clone()
                .or(file.installed.clone())
                .map(|words| words.0),
            revisions: file.revisions.clone(),
        })
    }
}
