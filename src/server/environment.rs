//! The server's environment: a minimal base, what `--env` adds, and a canary secret.

use std::env;
use std::ffi::OsString;

use super::sandbox::Sandbox;
use crate::case::CANARY_VARIABLE;
use crate::secrets::CANARY_PREFIX;

/// Passed on when set: what programs need to find their runtime and read text. None is a credential.
const INHERITED: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TMPDIR",
    "TZ",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "LD_LIBRARY_PATH",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "PYTHONPATH",
    "NODE_PATH",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "GOPATH",
    "GOROOT",
    "JAVA_HOME",
    "DOTNET_ROOT",
    "SYSTEMROOT",
    "PATHEXT",
    "TEMP",
    "APPDATA",
    "LOCALAPPDATA",
    "USERPROFILE",
];

/// With no network, `uvx` and `npx` are to take what their caches have, or fail at once.
const OFFLINE_SWITCHES: [&str; 2] = ["UV_OFFLINE", "npm_config_offline"];
const CACHE_SETTINGS: &[&str] = &[
    "XDG_CACHE_HOME",
    "UV_CACHE_DIR",
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
    "npm_config_cache",
    "npm_config_registry",
    "NPM_CONFIG_CACHE",
    "NPM_CONFIG_REGISTRY",
];

/// Left to itself, a JVM lets gigabytes of garbage pile up, which would pass for a leak. The server's own flags win.
const JAVA_OPTIONS: &str =
    "-XX:+IgnoreUnrecognizedVMOptions -XX:MaxNewSize=32m -XX:InitialRAMPercentage=0.1";

/// The variables that a server starts with.
#[derive(Clone)]
pub struct Environment {
    given: Vec<(String, String)>,
    canary_core: String,
    canary_content: String,
}

impl Environment {
    pub fn new(given: Vec<(String, String)>) -> Self {
        Self {
            given,
            canary_core: random(),
            canary_content: random(),
        }
    }

    /// A value that stands in for a real key.
    pub fn canary_secret() -> String {
        format!("{CANARY_PREFIX}{}", random())
    }

    /// What the canary files hold, and no request ever does.
    pub fn canary_content(&self) -> &str {
        &self.canary_content
    }

    /// What the user added. Any of it may be secret.
    pub fn given(&self) -> &[(String, String)] {
        &self.given
    }

    /// The random part of the canary secret, which nothing but the environment can supply.
    pub fn canary_core(&self) -> &str {
        &self.canary_core
    }

    pub fn variables(&self, sandbox: Option<&Sandbox>) -> impl Iterator<Item = (&str, OsString)> {
        let is_offline = sandbox.is_some_and(|sandbox| sandbox.has_own_network);
        let inherited = INHERITED
            .iter()
            .filter_map(|name| Some((*name, env::var_os(name)?)));
        let canary = (
            CANARY_VARIABLE,
            format!("canary-{}", self.canary_core).into(),
        );
        let given = self
            .given
            .iter()
            .map(|(name, value)| (name.as_str(), value.into()));
        // A cache is kept by registry, so its address is needed too, unless there is a password in it.
        let of_caches = CACHE_SETTINGS
            .iter()
            .filter_map(|name| Some((*name, env::var(name).ok()?)));
        let of_caches = of_caches.filter(|(_, value)| !value.contains('@'));
        let switches = OFFLINE_SWITCHES.map(|name| (name, "true".into()));
        let offline = of_caches.chain(switches).filter(move |_| is_offline);
        let offline = offline.map(|(name, value)| (name, value.into()));
        let of_java = ("JAVA_TOOL_OPTIONS", JAVA_OPTIONS.into());
        inherited
            .chain(offline)
            .chain([of_java, canary])
            .chain(given)
    }
}

fn random() -> String {
    std::iter::repeat_with(|| fastrand::digit(36))
        .take(24)
        .collect()
}
