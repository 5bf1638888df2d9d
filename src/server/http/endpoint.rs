//! Where an HTTP server is, how to address it, and what a run has learned about it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use hyper::HeaderMap;
use hyper::header::AUTHORIZATION;
use tokio::time::Instant;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use url::{Host, Origin, Url};

use crate::protocol::catalog::Tool;
use crate::protocol::headers::{self, HeaderArgument, Mirror};
use crate::protocol::transport::Access;
use crate::server::shell::ShellCommand;

/// Stands for a free port, in the URL and in the server's command and variables.
pub const PORT_PLACEHOLDER: &str = "{port}";

/// Shared by every connection to one server.
pub struct Endpoint {
    url: Url,
    /// Each start of the server gets a port of its own.
    pub needs_port: bool,
    /// Sent with every request to the server. The values must never reach a report or a reproducer.
    pub headers: HeaderMap,
    /// That of a second user.
    pub other_token: Option<String>,
    pub foreign_token: Option<String>,
    pub weak_token: Option<String>,
    /// Other origins from which authorization metadata may be read.
    pub auth_origins: Vec<Origin>,
    /// The least time between two requests.
    pub gap: Duration,
    /// Brings back a server that we did not launch.
    pub restart: Option<ShellCommand>,
    /// Trusted beside the system's.
    pub authorities: Vec<CertificateDer<'static>>,
    tls: OnceLock<TlsConnector>,
    learned: Mutex<Learned>,
}

#[derive(Default)]
struct Learned {
    is_legacy: bool,
    /// Where a redirect within the origin led.
    moved_to: Option<Url>,
    /// By tool; none where they are invalid.
    marks: HashMap<String, Option<Vec<HeaderArgument>>>,
    next_turn: Option<Instant>,
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

impl Endpoint {
    pub fn new(template: &str) -> Result<Self, String> {
        let needs_port = template.contains(&format!(":{PORT_PLACEHOLDER}"));
        let url = Url::parse(&template.replacen(&format!(":{PORT_PLACEHOLDER}"), ":1", 1));
        let url = url
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("write it as http://127.0.0.1:8000/mcp")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("give credentials with --header or --bearer-env, not in the URL".into());
        }
        Ok(Self {
            url,
            needs_port,
            headers: HeaderMap::new(),
            other_token: None,
            foreign_token: None,
            weak_token: None,
            auth_origins: Vec::new(),
            gap: Duration::ZERO,
            restart: None,
            authorities: Vec::new(),
            tls: OnceLock::new(),
            learned: Mutex::default(),
        })
    }

    /// The URL as the user gave it, for a server on this port.
    pub fn given_url(&self, port: u16) -> Url {
        with_port(self.url.clone(), port)
    }

    /// Where requests go.
    pub fn url(&self, port: u16) -> Url {
        with_port(
            self.learned()
                .moved_to
                .as_ref()
                .unwrap_or(&self.url)
                .clone(),
            port,
        )
    }

    pub fn given_port(&self) -> u16 {
        self.url.port_or_known_default().unwrap_or(80)
    }

    pub fn access(&self) -> Access {
        Access {
            is_loopback: is_loopback(&self.url),
            has_headers: !self.headers.is_empty(),
            has_authorization: self.headers.contains_key(AUTHORIZATION),
            has_other_user: self.other_token.is_some(),
            has_foreign_token: self.foreign_token.is_some(),
            has_weak_token: self.weak_token.is_some(),
        }
    }

    /// The headers, the tokens and the URL, each with a name. Any of them may hold a secret.
    pub fn secrets(&self) -> Vec<(String, String)> {
        let headers = self.headers.iter().flat_map(|(name, value)| {
            let value = String::from_utf8_lossy(value.as_bytes());
            let credential = value
                .split_once(' ')
                .filter(|_| name == AUTHORIZATION)
                .map(|(_, credential)| credential);
            [(name.to_string(), credential.unwrap_or(&value).to_owned())]
        });
        let tokens = [&self.other_token, &self.foreign_token, &self.weak_token]
            .into_iter()
            .flatten();
        headers
            .chain(tokens.map(|token| ("token".into(), token.clone())))
            .chain([("url".into(), self.url.to_string())])
            .collect()
    }

    /// Whether the server speaks HTTP+SSE.
    pub fn is_legacy(&self) -> bool {
        self.learned().is_legacy
    }

    pub fn set_legacy(&self, is_legacy: bool) {
        self.learned().is_legacy = is_legacy;
    }

    pub(super) fn note_move(&self, to: Url) {
        self.learned().moved_to = Some(to);
    }

    pub fn learn_marks(&self, tools: &[Tool]) {
        let marks = tools.iter().rev().map(|tool| {
            (
                tool.name.clone(),
                headers::marks(&tool.listing["inputSchema"]).ok(),
            )
        });
        self.learned().marks = marks.collect();
    }

    pub fn mirror(&self, message: &serde_json::Value) -> Mirror {
        let learned = self.learned();
        let tool = message["params"]["name"]
            .as_str()
            .filter(|_| message["method"] == "tools/call");
        let marks = tool.and_then(|tool| learned.marks.get(tool));
        Mirror::of(message, marks.map_or(Some(&[]), Option::as_deref))
    }

    /// How long it is until another request may be sent.
    pub fn until_next_turn(&self) -> Duration {
        self.learned().next_turn.map_or(Duration::ZERO, |turn| {
            turn.saturating_duration_since(Instant::now())
        })
    }

    /// Takes the next turn, and says how long it is until then.
    pub(super) fn take_turn(&self) -> Duration {
        let (mut learned, now) = (self.learned(), Instant::now());
        let turn = learned.next_turn.map_or(now, |turn| turn.max(now));
        learned.next_turn = Some(turn + self.gap);
        turn - now
    }

    /// Sends nothing for this long, as a 429 asks.
    pub fn hold_back(&self, length: Duration) {
        let mut learned = self.learned();
        learned.next_turn = learned.next_turn.max(Some(Instant::now() + length));
    }

    pub(super) fn tls(&self) -> &TlsConnector {
        self.tls.get_or_init(|| {
            let mut roots = RootCertStore::empty();
            let system = rustls_native_certs::load_native_certs().certs;
            roots.add_parsable_certificates(system.into_iter().chain(self.authorities.clone()));
            let builder = ClientConfig::builder_with_provider(tls_provider())
                .with_safe_default_protocol_versions()
                .expect("ring has suites for TLS 1.2 and 1.3");
            Arc::new(builder.with_root_certificates(roots).with_no_client_auth()).into()
        })
    }

    fn learned(&self) -> MutexGuard<'_, Learned> {
        self.learned.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn with_port(mut url: Url, port: u16) -> Url {
    // Every http and https URL can have a port.
    let _ = url.set_port(Some(port));
    url
}

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but the other provider takes minutes to compile"
)]
pub fn tls_provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}
