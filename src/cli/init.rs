//! `shakedown init`: a commented `shakedown.toml`, with what the checkout gives away filled in.

use std::process::ExitCode;

use crate::options::TargetArgs;
use crate::workflow;

/// Write a commented shakedown.toml in this folder. An existing one is left alone.
#[derive(clap::Args)]
pub struct InitArgs {
    /// Take the server from your MCP config
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    server: Option<String>,
    /// Give the server this variable, or with no value pass yours on; a credential's value is not written; may be repeated
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Give this variable a canary value, for a server that needs a key; may be repeated
    #[arg(long, value_name = "NAME", value_parser = TargetArgs::secret_name)]
    secret: Vec<String>,
    /// Run this shell command in the sandbox before the server; may be repeated
    #[arg(long, value_name = "COMMAND", requires = "service_port")]
    service: Vec<String>,
    /// Start the server once a service listens on this port; may be repeated
    #[arg(long, value_name = "N", requires = "service", value_parser = clap::value_parser!(u16).range(1..))]
    service_port: Vec<u16>,
    /// Speak HTTP to this URL
    #[arg(long, value_name = "URL", conflicts_with = "server")]
    url: Option<String>,
    /// The command that starts the server [default: the package's program]
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub fn run(args: InitArgs) -> anyhow::Result<ExitCode> {
    let mut target = TargetArgs {
        env: args.env,
        secret: args.secret,
        service: args.service,
        service_port: args.service_port,
        ..TargetArgs::default()
    };
    target.http.url = args.url;
    workflow::init::run(args.server, args.command, target)?;
    Ok(ExitCode::SUCCESS)
}
