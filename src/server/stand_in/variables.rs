//! The variables that lead a server's clients to the stand-in, and have them trust it.

use std::ffi::OsStr;
use std::process::Command;

use crate::server::coverage::put_in_front;
use crate::server::shared_folders::{AUTHORITY, JAVA_TRUST_STORE};

/// Where clients look for the roots to trust. OpenSSL, httpx, aiohttp and Go read the first.
const TRUST_SETTINGS: [&str; 7] = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "CURL_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "HTTPLIB2_CA_CERTS",
    "DENO_CERT",
];
const PROXY_SETTINGS: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];
const JAVA_OPTIONS: &str = "JAVA_TOOL_OPTIONS";

/// `folder` is where the server finds the authority's files.
pub fn add_trust(command: &mut Command, folder: &str) {
    command.envs(TRUST_SETTINGS.map(|name| (name, format!("{folder}/{AUTHORITY}"))));
    let store = format!("'-Djavax.net.ssl.trustStore={folder}/{JAVA_TRUST_STORE}'");
    put_in_front(command, JAVA_OPTIONS, &store, " ");
}

/// In the sandbox, a proxy that the user has named is out of reach. Any name leads to the stand-in.
pub fn replace_proxies(command: &mut Command) {
    let is_proxy = |name: &&OsStr| {
        PROXY_SETTINGS
            .iter()
            .any(|it| name.eq_ignore_ascii_case(it))
    };
    let named = command.get_envs().map(|(name, _)| name).filter(is_proxy);
    for name in Vec::from_iter(named.map(OsStr::to_owned)) {
        command.env(name, "http://proxy.invalid:8080");
    }
}

/// With no sandbox. The probes for Node and Python read the last variable, and reach the clients that heed no other.
pub fn add_proxy(command: &mut Command, port: u16) {
    let address = format!("http://127.0.0.1:{port}");
    let settings = PROXY_SETTINGS.map(|name| (name, &*address)).into_iter();
    for (name, value) in settings.chain([("NO_PROXY", "localhost,127.0.0.1,::1")]) {
        command.env(name, value).env(name.to_lowercase(), value);
    }
    for scheme in ["http", "https"] {
        let options = format!("-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}");
        put_in_front(command, JAVA_OPTIONS, &options, " ");
    }
    command.env("SHAKEDOWN_STAND_IN", port.to_string());
}
