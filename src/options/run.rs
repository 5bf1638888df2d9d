//! The flags that every verb with a campaign has.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;

use super::clients::Clients;
use super::gate::GateArgs;
use super::hints::HintArgs;
use super::layered::{Options, ServerArgs};
use super::lists::or_else;
use super::parse;
use crate::protocol::revision::Revision;

#[derive(clap::Args, Default)]
pub struct RunArgs {
    /// Where the report goes, in all its formats [default: shakedown-out]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Where reproducers are kept; those already there are replayed first [default: corpus]
    #[arg(long, value_name = "DIR")]
    pub corpus: Option<PathBuf>,
    /// Print the verdict and a short record for each finding as JSON, and nothing else on stdout
    #[arg(long)]
    pub json: bool,
    /// Speak only this revision, such as 2025-06-18 [default: the newest of each era]
    #[arg(long, value_name = "REVISION")]
    pub protocol: Option<Revision>,
    /// The server's documented limit: a frame of this size must be served, a larger one must not
    #[arg(long, value_name = "SIZE", value_parser = parse::frame_size)]
    pub frame_limit: Option<usize>,
    /// How long one finding may be shrunk [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    pub shrink_time: Option<Duration>,
    /// Make a finding of what this client refuses: claude-code, anthropic, vscode, cursor, openai, gemini, typescript, python, or all; may be repeated
    #[arg(long, value_name = "NAME", value_parser = |name: &str| Clients::try_from(name.to_owned()), help_heading = "Gate")]
    pub client: Vec<Clients>,
    #[command(flatten)]
    pub hints: HintArgs,
    #[command(flatten)]
    pub gate: GateArgs,
    #[command(flatten)]
    pub server: ServerArgs,
}

impl RunArgs {
    pub fn read(&self) -> anyhow::Result<Options> {
        let mut options = self.server.read()?.with_folders(&self.out, &self.corpus);
        // Better now than after a night of fuzzing.
        ensure_writable("--out", &options.out)?;
        ensure_writable("--corpus", &options.corpus)?;
        options.prints_json = self.json;
        options.gate = self.gate.read(&options)?;
        options.hints = self.hints.read()?;
        let clients = or_else(&self.client, || options.config.gate.client.clone());
        options.clients = clients.into_iter().flat_map(|named| named.0).collect();
        let file = &mut options.config;
        file.fuzz.shrink_time = self.shrink_time.or(file.fuzz.shrink_time);
        options.protocol = self.protocol.or(file.target.protocol);
        options.frame_limit = self.frame_limit.or(file.target.frame_limit);
        Ok(options)
    }
}

pub fn ensure_writable(flag: &str, folder: &Path) -> anyhow::Result<()> {
    let existing = folder
        .ancestors()
        .find(|ancestor| ancestor.exists())
        .unwrap_or(".".as_ref());
    let probe = tempfile::tempfile_in(existing).map(drop);
    probe.with_context(|| {
        format!(
            "cannot write in {}; name another folder with {flag}",
            folder.display()
        )
    })
}
