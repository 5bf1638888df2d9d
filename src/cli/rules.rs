//! `shakedown rules`: the registry, as a list, as one entry, or as the manual's page.

use std::process::ExitCode;

use crate::report::registry;

/// List everything that is checked, or explain one rule.
#[derive(clap::Args)]
pub struct RulesArgs {
    /// A rule's id, as a finding or a note gives it
    id: Option<String>,
    /// Print the page docs/reference/rules.md
    #[arg(long, conflicts_with = "id")]
    markdown: bool,
}

pub fn run(args: RulesArgs) -> anyhow::Result<ExitCode> {
    match args.id {
        Some(id) => registry::show(&id)?,
        None if args.markdown => registry::page(),
        None => registry::list(),
    }
    Ok(ExitCode::SUCCESS)
}
