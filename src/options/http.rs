//! The flags for a server that is reached over HTTP.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use hyper::header::{AUTHORIZATION, HeaderName, HeaderValue};
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use url::Url;

use super::file::TargetTable;
use super::lists::add_unless_named;
use super::parse;
use crate::server::http::{Endpoint, PORT_PLACEHOLDER};
use crate::server::shell::ShellCommand;

/// Requests a second to a server on another machine, unless --rate says otherwise.
const REMOTE_RATE: f64 = 20.0;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "HTTP")]
pub struct HttpArgs {
    /// Speak HTTP to this URL. With a command, {port} here and there becomes a free port; with none, attach to a running server
    #[arg(long, value_name = "URL")]
    pub url: Option<String>,
    /// Send this header with every request; may be repeated
    #[arg(long, value_name = "NAME: VALUE")]
    pub header: Vec<String>,
    /// Send the bearer token that this variable holds
    #[arg(long, value_name = "NAME")]
    pub bearer_env: Option<String>,
    /// A variable with the token of a second user, who must not reach the first one's data
    #[arg(long, value_name = "NAME")]
    pub other_bearer_env: Option<String>,
    /// Also trust the certificate authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    pub ca_cert: Option<PathBuf>,
    /// Allow a URL that is not loopback. The server must be your own
    #[arg(long)]
    pub allow_remote: bool,
    /// Send at most so many requests a second [default: 20 to a remote server, else no limit]
    #[arg(long, value_name = "N", value_parser = parse::rate)]
    pub rate: Option<f64>,
    /// Run this with sh to bring back an attached server that has died; it must return
    #[arg(long, value_name = "COMMAND")]
    pub restart_command: Option<String>,
    /// A variable with a valid token for another resource, which the server must refuse
    #[arg(long, value_name = "NAME")]
    pub foreign_token_env: Option<String>,
    /// A variable with a valid token that has too few scopes
    #[arg(long, value_name = "NAME")]
    pub weak_token_env: Option<String>,
    /// Allow authorization metadata to be read from this origin; may be repeated
    #[arg(long, value_name = "URL")]
    pub auth_origin: Vec<String>,
    /// Where the restart command runs.
    #[arg(skip)]
    pub folder: Option<PathBuf>,
}

impl HttpArgs {
    /// The endpoint, if there is a URL.
    pub fn endpoint(&self, has_command: bool) -> anyhow::Result<Option<Endpoint>> {
        let Some(url) = &self.url else {
            return self.to_words().first().map_or(Ok(None), |flag| {
                bail!("{flag} is for HTTP; add --url, or leave it out")
            });
        };
        let mut endpoint =
            Endpoint::new(url).map_err(|advice| anyhow!("--url cannot be used; {advice}"))?;
        let is_local = endpoint.access().is_loopback;
        ensure!(
            is_local || !has_command,
            "a server that Shakedown launches is reached on loopback; write --url http://127.0.0.1:{PORT_PLACEHOLDER}/mcp"
        );
        ensure!(
            is_local || self.allow_remote,
            "--url is not loopback. Fuzzing can crash a server and change its data; if it is your own, add --allow-remote"
        );
        ensure!(
            has_command || !endpoint.needs_port,
            "{PORT_PLACEHOLDER} in --url needs a command to pass the port to; give one after `--`, or write the port"
        );
        ensure!(
            !has_command || self.restart_command.is_none(),
            "--restart-command is for a server that is already running; Shakedown restarts one that it launches"
        );
        for text in &self.header {
            let (name, value) = header(text)?;
            endpoint.headers.append(name, value);
        }
        if let Some(token) = token("--bearer-env", &self.bearer_env)? {
            endpoint.headers.insert(
                AUTHORIZATION,
                HeaderValue::try_from(format!("Bearer {token}"))?,
            );
        }
        endpoint.other_token = token("--other-bearer-env", &self.other_bearer_env)?;
        if let Some(other) = &endpoint.other_token {
            let first = endpoint.headers.get(AUTHORIZATION);
            let first = first.context(
                "--other-bearer-env is the second user; give the first with --bearer-env",
            )?;
            ensure!(
                *first != format!("Bearer {other}"),
                "--other-bearer-env has the same token as the first user; give it that of another"
            );
        }
        endpoint.foreign_token = token("--foreign-token-env", &self.foreign_token_env)?;
        endpoint.weak_token = token("--weak-token-env", &self.weak_token_env)?;
        for origin in &self.auth_origin {
            let url = Url::parse(origin)
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https"));
            endpoint.auth_origins.push(
                url.context("write --auth-origin as https://login.example.com")?
                    .origin(),
            );
        }
        endpoint.authorities = self
            .ca_cert
            .as_deref()
            .map(authorities)
            .transpose()?
            .unwrap_or_default();
        let rate = self.rate.or((!is_local).then_some(REMOTE_RATE));
        endpoint.gap = rate.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(1.0 / rate));
        let folder = self.folder.as_deref().unwrap_or(".".as_ref());
        endpoint.restart = self
            .restart_command
            .as_deref()
            .map(|line| ShellCommand::new(line, folder));
        Ok(Some(endpoint))
    }

    /// Takes from the settings what no flag gave.
    pub fn fill_in(&mut self, file: &TargetTable, ca_cert: Option<PathBuf>, folder: &Path) {
        self.folder = Some(folder.into()).filter(|_| self.restart_command.is_none());
        for (flag, configured) in [
            (&mut self.url, &file.url),
            (&mut self.bearer_env, &file.bearer_env),
            (&mut self.other_bearer_env, &file.other_bearer_env),
            (&mut self.restart_command, &file.restart_command),
            (&mut self.foreign_token_env, &file.foreign_token_env),
            (&mut self.weak_token_env, &file.weak_token_env),
        ] {
            *flag = flag.take().or(configured.clone());
        }
        add_unless_named(&mut self.header, &file.header, ':');
        self.ca_cert = self.ca_cert.take().or(ca_cert);
        self.allow_remote |= file.allow_remote;
        self.rate = self.rate.or(file.rate);
        self.auth_origin.extend(file.auth_origin.iter().cloned());
    }

    /// These flags again. `--header` loses its values.
    pub fn to_words(&self) -> Vec<String> {
        let flags = [
            ("--url", self.url.clone()),
            ("--bearer-env", self.bearer_env.clone()),
            ("--other-bearer-env", self.other_bearer_env.clone()),
            (
                "--ca-cert",
                self.ca_cert
                    .as_ref()
                    .map(|file| file.to_string_lossy().into()),
            ),
            ("--rate", self.rate.map(|rate| rate.to_string())),
            ("--restart-command", self.restart_command.clone()),
            ("--foreign-token-env", self.foreign_token_env.clone()),
            ("--weak-token-env", self.weak_token_env.clone()),
        ];
        let origins = self
            .auth_origin
            .iter()
            .map(|origin| ("--auth-origin", Some(origin.clone())));
        let headers = self
            .header
            .iter()
            .map(|text| ("--header", Some(without_value(text))));
        let given = flags
            .into_iter()
            .chain(origins)
            .chain(headers)
            .filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        given
            .flatten()
            .chain(self.allow_remote.then(|| "--allow-remote".into()))
            .collect()
    }
}

/// A header with a stand-in for its value.
pub fn without_value(header: &str) -> String {
    format!(
        "{}: VALUE",
        header.split_once(':').map_or("NAME", |(name, _)| name)
    )
}

fn header(text: &str) -> anyhow::Result<(HeaderName, HeaderValue)> {
    let parsed = text
        .split_once(':')
        .and_then(|(name, value)| Some((name.trim().parse().ok()?, value.trim().parse().ok()?)));
    parsed.context("write --header as 'Name: value', on one line")
}

fn token(flag: &str, variable: &Option<String>) -> anyhow::Result<Option<String>> {
    let Some(name) = variable else {
        return Ok(None);
    };
    // The name is not repeated: it may be the token itself, given by mistake.
    let value = env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty());
    let value = value.with_context(|| {
        format!(
            "the variable that {flag} names is not set; export it, and give its name, not the token"
        )
    })?;
    ensure!(
        value.bytes().all(|byte| byte.is_ascii_graphic()),
        "the variable that {flag} names must hold the token alone, without \"Bearer \""
    );
    Ok(Some(value))
}

fn authorities(file: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let text = crate::text_file::read_text(file)?;
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text.as_bytes()).collect();
    found
        .ok()
        .filter(|found| !found.is_empty())
        .with_context(|| {
            format!(
                "--ca-cert {}: no certificate in it; give a PEM file",
                file.display()
            )
        })
}
