//! The command line: a file for each verb, which parses its flags and calls down.

mod bench;
mod completions;
mod convert;
mod corpus;
mod demo;
mod diff;
mod export;
mod fuzz;
mod init;
#[cfg(feature = "internals")]
pub mod invariants;
mod merge;
mod minimize;
mod qa;
mod replay;
mod rules;
mod triage;
mod values;

use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};

use crate::demo_server;
use crate::report::TROUBLE;
use crate::report::terminal::mention;
use crate::text::one_line;

/// A fuzzing and property-testing lab for Model Context Protocol servers.
///
/// Exit status: 0 for a pass, 1 for a failure, 2 when Shakedown could not do its job.
#[derive(Parser)]
#[command(name = "shakedown", version)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    Fuzz(fuzz::FuzzArgs),
    Diff(diff::DiffArgs),
    Qa(qa::QaArgs),
    Bench(bench::BenchArgs),
    Replay(replay::ReplayArgs),
    Minimize(minimize::MinimizeArgs),
    Triage(Box<triage::TriageArgs>),
    Export(export::ExportArgs),
    Merge(merge::MergeArgs),
    Corpus(corpus::CorpusArgs),
    Convert(convert::ConvertArgs),
    Gen(values::GenArgs),
    Rules(rules::RulesArgs),
    Init(init::InitArgs),
    Completions(completions::CompletionsArgs),
    Demo(demo::DemoArgs),
    /// Be the deliberately faulty server that `demo` fuzzes, on stdio.
    DemoServer,
}

/// Runs the command line and gives its exit status.
pub fn main() -> ExitCode {
    let outcome = match Cli::try_parse()
        .unwrap_or_else(|error| with_tip(error).exit())
        .verb
    {
        Verb::Fuzz(args) => fuzz::run(args),
        Verb::Diff(args) => diff::run(args),
        Verb::Qa(args) => qa::run(args),
        Verb::Bench(args) => bench::run(args),
        Verb::Replay(args) => replay::run(args),
        Verb::Minimize(args) => minimize::run(args),
        Verb::Triage(args) => triage::run(*args),
        Verb::Export(args) => export::run(args),
        Verb::Merge(args) => merge::run(args),
        Verb::Corpus(args) => corpus::run(args),
        Verb::Convert(args) => convert::run(args),
        Verb::Gen(args) => values::run(args),
        Verb::Rules(args) => rules::run(args),
        Verb::Init(args) => init::run(args),
        Verb::Completions(args) => completions::run(args, Cli::command()),
        Verb::Demo(args) => demo::run(args),
        Verb::DemoServer => demo_server::run(),
    };
    outcome.unwrap_or_else(|error| {
        let lines: Vec<_> = format!("error: {error:#}").lines().map(one_line).collect();
        mention(lines.join("\n"));
        TROUBLE.into()
    })
}

/// A stray word is most often a server's command with no `--` before it.
fn with_tip(mut error: clap::Error) -> clap::Error {
    let stray = error.get(ContextKind::InvalidArg).map(ToString::to_string);
    let usage = error.get(ContextKind::Usage).map(ToString::to_string);
    if error.kind() == ErrorKind::UnknownArgument
        && stray.is_some_and(|word| !word.starts_with('-'))
        && usage.is_some_and(|usage| usage.contains("[-- "))
    {
        let tip = "the server's command goes after `--`, as in: -- python -m my_server";
        error.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(vec![tip.into()]),
        );
    }
    error
}
