//! The flags that name a server and say what may be done to it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, anyhow, bail, ensure};

use super::http::HttpArgs;
use super::{parse, upstream};
use crate::finding::Gap;
use crate::report::shell_word;
use crate::report::terminal::mention;
use crate::secrets::Redactor;
use crate::server::environment::Environment;
use crate::server::sandbox::{Policy, Sandbox, Services};
use crate::server::{Authority, DEFAULT_MEMORY_CAP, Launch, Target};
use crate::session::Timing;
use crate::settings::Settings;
use crate::settings::ToolFilter;
use crate::source::Checkout;
use crate::text::last_lines;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// How long one reply may take; a request counts as hung after three times this [default: 2s]
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    pub timeout: Option<Duration>,
    /// How long the first reply of a process may take [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = parse::duration)]
    pub start_timeout: Option<Duration>,
    /// Call only the tools that match, such as 'get_*' or '{add,remove}'; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub tools: Vec<String>,
    /// Give the server this variable, or with no value pass yours on; may be repeated
    #[arg(long, value_name = "NAME[=VALUE]")]
    pub env: Vec<String>,
    /// Give this variable a canary value, for a server that needs a key; it must never come back; may be repeated
    #[arg(long, value_name = "NAME", value_parser = TargetArgs::secret_name)]
    pub secret: Vec<String>,
    /// Let writes in this folder reach the real disk; may be repeated
    #[arg(long, value_name = "DIR")]
    pub allow_write: Vec<PathBuf>,
    /// Let the server read this credential file or folder, such as ~/.aws, which the sandbox hides; may be repeated
    #[arg(long, value_name = "PATH")]
    pub allow_read: Vec<PathBuf>,
    /// Let the server use this machine's network
    #[arg(long)]
    pub allow_net: bool,
    /// Run this shell command, such as a database, in the sandbox before the server, and reset it with the server; may be repeated
    #[arg(long, value_name = "COMMAND")]
    pub service: Vec<String>,
    /// Start the server once a service listens on this port of loopback; may be repeated
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub service_port: Vec<u16>,
    /// Who answers the APIs that the server calls: `auto` is a stand-in, `off` nobody. An OpenAPI or HAR file gives the stand-in successes; may be repeated [default: auto]
    #[arg(long, value_name = "auto|off|FILE")]
    pub upstream: Vec<PathBuf>,
    /// Run the server unconfined, and call only read-only tools unless --tools names others
    #[arg(long, conflicts_with = "require_sandbox")]
    pub no_sandbox: bool,
    /// Fail if no sandbox can be made
    #[arg(long)]
    pub require_sandbox: bool,
    /// The most resident memory that the server's processes may have together; its writes get half as much [default: 2GiB]
    #[arg(long, value_name = "SIZE", value_parser = parse::size)]
    pub memory: Option<usize>,
    #[command(flatten)]
    pub http: HttpArgs,
    /// The command that starts the server
    #[arg(last = true, value_name = "COMMAND", help_heading = "Target")]
    pub command: Vec<OsString>,
    /// Folders that the sandbox hides, for the install smoke test.
    #[arg(skip)]
    pub hidden: Vec<PathBuf>,
    /// The version that the sandbox shows, for `diff`.
    #[arg(skip)]
    pub checkout: Option<Checkout>,
}

impl TargetArgs {
    pub fn secret_name(text: &str) -> Result<String, String> {
        match text.is_empty() || text.contains('=') {
            true => Err("give only the variable's name; --env NAME=VALUE gives it a value".into()),
            false => Ok(text.into()),
        }
    }

    pub fn resolve(&self) -> anyhow::Result<Settings> {
        let endpoint = self.http.endpoint(!self.command.is_empty())?.map(Arc::new);
        let Some((program, arguments)) = self.command.split_first() else {
            let endpoint = endpoint.context(
                "no server was named; put its command after `--`, as in: -- python -m my_server",
            )?;
            ensure!(
                !self.require_sandbox,
                "--require-sandbox was given, but a server that is already running cannot be confined; give its command after `--`"
            );
            ensure!(
                self.service.is_empty(),
                "--service runs beside a server that Shakedown starts; give its command after `--`"
            );
            return self.resolved(
                Target::Attached(endpoint),
                Some("it was not launched by Shakedown".into()),
            );
        };
        let environment = Environment::new(
            self.env
                .iter()
                .filter(|text| {
                    !self
                        .secret
                        .iter()
                        .any(|name| text.split('=').next() == Some(name))
                })
                .map(|text| variable(text))
                .chain(
                    self.secret
                        .iter()
                        .map(|name| Ok((name.clone(), Environment::canary_secret()))),
                )
                .collect::<Result<_, _>>()?,
        );
        let sandbox = self.sandbox(&environment)?;
        if self.allow_net && sandbox.is_ok() && self.tools.is_empty() {
            mention(
                "warning: with --allow-net, every tool is called and can reach the network; --tools narrows that",
            );
        }
        if let Some(trouble) = sandbox.iter().find_map(|one| one.stand_in_trouble.as_ref()) {
            mention(format_args!(
                "warning: no stand-in answers the APIs that the server calls, as {trouble}"
            ));
        }
        let unconfined = sandbox.as_ref().err().cloned();
        let is_redirected = sandbox.is_err() && !self.allow_net;
        let proxy_authority = is_redirected.then(Authority::new).transpose();
        let launch = Launch {
            proxy_authority: proxy_authority
                .context("cannot make the stand-in's certificate")?
                .map(Arc::new),
            memory_cap: self.memory_cap(),
            endpoint,
            ..Launch::new(program, arguments, environment, sandbox.ok())
        };
        self.resolved(Target::Command(Arc::new(launch)), unconfined)
    }

    /// `unconfined` says why there is no sandbox, if there is none.
    fn resolved(&self, target: Target, unconfined: Option<String>) -> anyhow::Result<Settings> {
        let tools = ToolFilter::new(&self.tools, unconfined.is_none())
            .context("--tools takes a pattern such as 'get_*'")?;
        let is_beyond_reach = unconfined.is_some() && !self.allow_net && self.starts_it_elsewhere();
        if is_beyond_reach {
            mention(format_args!(
                "warning: no tool is called: {}",
                ToolFilter::BEYOND_REACH
            ));
        }
        let tools = if is_beyond_reach {
            ToolFilter::BeyondReach
        } else {
            tools
        };
        let gap = unconfined.map(|reason| Gap::NoSandbox {
            reason,
            are_tools_named: !self.tools.is_empty(),
        });
        gap.iter()
            .for_each(|gap| mention(format_args!("warning: {gap}")));
        let description = upstream::description(&self.upstream, &target.words())?;
        if !description.is_empty() && !target.has_stand_in() {
            mention(
                "warning: the file of --upstream is not used: only a server that Shakedown launches, with no --allow-net, has a stand-in",
            );
        }
        Ok(Settings {
            description: description.into(),
            tools,
            sandbox_gap: gap,
            ..Settings::new(target, self.timing())
        })
    }

    /// Whether the command has the server run in a container or on another machine, which our variables do not reach.
    fn starts_it_elsewhere(&self) -> bool {
        let launchers = ["docker", "podman", "nerdctl", "kubectl", "ssh", "wsl"];
        let names = self
            .command
            .iter()
            .filter_map(|word| Path::new(word).file_stem());
        names
            .take(3)
            .any(|name| launchers.iter().any(|it| name == *it))
    }

    pub fn timing(&self) -> Timing {
        Timing::new(
            self.timeout.unwrap_or(Timing::DEFAULT_REPLY),
            self.start_timeout.unwrap_or(Timing::DEFAULT_START),
        )
    }

    fn memory_cap(&self) -> u64 {
        self.memory.map_or(DEFAULT_MEMORY_CAP, |bytes| bytes as u64)
    }

    /// The sandbox, or why there is none. Its services get the server's `environment`, and have been seen to start.
    pub fn sandbox(&self, environment: &Environment) -> anyhow::Result<Result<Sandbox, String>> {
        let services = self.services(environment)?;
        let sandbox = self.sandbox_with(services)?;
        match &sandbox {
            _ if self.service.is_empty() => {}
            Err(why) => bail!("--service needs the sandbox, and {why}"),
            Ok(sandbox) => sandbox.try_services().map_err(|output| {
                let output = Redactor::new(environment.given()).text(&last_lines(&output, 20));
                anyhow!(
                    "a service ended, or did not listen on its port in time; correct --service so that it stays in the foreground, or --service-port, or raise --start-timeout\n{output}"
                )
            })?,
        }
        Ok(sandbox)
    }

    fn services(&self, environment: &Environment) -> anyhow::Result<Option<Services>> {
        ensure!(
            self.service.is_empty() == self.service_port.is_empty(),
            "--service and --service-port go together: give the command, and the port that it listens on"
        );
        ensure!(
            self.service.is_empty() || !self.allow_net,
            "--service runs in the sandbox's own network; leave out --allow-net"
        );
        ensure!(
            self.service.len() <= Services::MOST,
            "there can be at most {} services",
            Services::MOST
        );
        let variables = environment.variables(None).map(|(name, value)| {
            OsString::from_iter(
                [name.into(), "=".into(), value]
                    .iter()
                    .map(OsString::as_os_str),
            )
        });
        Ok((!self.service.is_empty()).then(|| Services {
            commands: self.service.clone(),
            variables: variables.collect(),
            ports: self.service_port.clone(),
            patience: self.timing().start,
        }))
    }

    pub fn sandbox_with(
        &self,
        services: Option<Services>,
    ) -> anyhow::Result<Result<Sandbox, String>> {
        let folder = |path: &PathBuf| {
            let found = fs::canonicalize(path).ok().filter(|found| found.is_dir());
            found.with_context(|| {
                format!(
                    "--allow-write {}: no such folder; create it first",
                    path.display()
                )
            })
        };
        let writable = self
            .allow_write
            .iter()
            .map(folder)
            .collect::<Result<_, _>>()?;
        if self.no_sandbox {
            return Ok(Err("--no-sandbox was given".into()));
        }
        let readable = self
            .allow_read
            .iter()
            .map(|path| readable(path))
            .collect::<Result<_, _>>()?;
        let workplaces = self.command.iter().map(PathBuf::from).collect();
        match Sandbox::prepare(&Policy {
            allow_net: self.allow_net,
            without_stand_in: upstream::is_off(&self.upstream),
            memory_cap: self.memory_cap(),
            writable,
            readable,
            workplaces,
            hidden: self.hidden.clone(),
            checkout: self.checkout.clone(),
            services,
        }) {
            Err(why) if self.require_sandbox => bail!("--require-sandbox was given, but {why}"),
            prepared => Ok(prepared.map_err(|why| why.to_string())),
        }
    }

    /// These flags again, for a command that the user can paste. `--env` loses its values.
    pub fn to_words(&self) -> String {
        let mut words = self.http.to_words();
        let mut flag = |name: &str, value: Option<String>| {
            words.extend(value.into_iter().flat_map(|value| [name.to_owned(), value]))
        };
        let spelled = |length: Duration| humantime::format_duration(length).to_string();
        flag("--timeout", self.timeout.map(spelled));
        flag("--start-timeout", self.start_timeout.map(spelled));
        flag("--memory", self.memory.map(|bytes| bytes.to_string()));
        self.tools
            .iter()
            .for_each(|pattern| flag("--tools", Some(pattern.clone())));
        self.env
            .iter()
            .for_each(|variable| flag("--env", variable.split('=').next().map(String::from)));
        self.secret
            .iter()
            .for_each(|name| flag("--secret", Some(name.clone())));
        self.allow_write
            .iter()
            .for_each(|folder| flag("--allow-write", Some(folder.to_string_lossy().into())));
        self.allow_read
            .iter()
            .for_each(|path| flag("--allow-read", Some(path.to_string_lossy().into())));
        self.upstream
            .iter()
            .for_each(|value| flag("--upstream", Some(value.to_string_lossy().into())));
        (self.service.iter()).for_each(|line| flag("--service", Some(line.clone())));
        (self.service_port.iter()).for_each(|port| flag("--service-port", Some(port.to_string())));
        let switches = [
            ("--allow-net", self.allow_net),
            ("--no-sandbox", self.no_sandbox),
            ("--require-sandbox", self.require_sandbox),
            ("--", true),
        ];
        words.extend(
            switches
                .into_iter()
                .filter(|(_, is_on)| *is_on)
                .map(|(name, _)| name.to_owned()),
        );
        words.extend(
            self.command
                .iter()
                .map(|word| word.to_string_lossy().into_owned()),
        );
        words
            .iter()
            .map(|word| shell_word(word))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// No shell has expanded the `~` of a path in `shakedown.toml`.
fn readable(path: &Path) -> anyhow::Result<PathBuf> {
    let in_home = path.strip_prefix("~").ok().zip(env::home_dir());
    let whole = in_home.map_or(path.into(), |(rest, home)| home.join(rest));
    whole.canonicalize().with_context(|| {
        format!(
            "--allow-read {}: cannot find it; correct the path, or leave it out",
            path.display()
        )
    })
}

fn variable(text: &str) -> anyhow::Result<(String, String)> {
    match text.split_once('=') {
        Some(("", _)) => bail!("--env needs a name before the `=`"),
        Some((name, value)) => Ok((name.into(), value.into())),
        None => match env::var(text) {
            Ok(value) => Ok((text.into(), value)),
            Err(_) => bail!(
                "--env {text}: that variable is not set; export it, or write --env {text}=VALUE"
            ),
        },
    }
}
