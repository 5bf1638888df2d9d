//! Reads the last words of a server that did not start, and names the flag that would help.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::missing_variables;
use crate::error::RunError;
use crate::exec::survey::Refusal;
use crate::finding::Gap;
use crate::options::TargetArgs;
use crate::report::shell_word;
use crate::secrets::is_secret_name;
use crate::server::sandbox::Sandbox;
use crate::settings::Settings;

/// Commands that fetch what they run.
const FETCHERS: &[&str] = &["npx", "bunx", "pnpx", "uvx", "pipx", "dnx"];
const MOST_FILES: usize = 4;

static NETWORK: LazyLock<Regex> = LazyLock::new(|| {
    let signs = "ENOTFOUND|EAI_AGAIN|ENETUNREACH|ECONNREFUSED|name resolution|getaddrinfo|dns error|no such host\
        |network is unreachable|connection refused|failed to (fetch|download)|could not resolve";
    Regex::new(&format!(r"(?i)\b({signs})")).unwrap()
});
static NOT_CACHED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("ENOTCACHED|in the cache|network was disabled").unwrap());
static DISK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?i)read-only file system|EROFS|no space left|EOVERFLOW|value too large").unwrap()
});
static KEY: LazyLock<Regex> = LazyLock::new(|| {
    let signs = "api[ -]key|access token|credential|authenticat|not logged in|profile.*not.*found";
    Regex::new(&format!("(?i){signs}")).unwrap()
});
/// The code is missing or wrong, which no flag of ours mends.
static NOT_LOADED: LazyLock<Regex> = LazyLock::new(|| {
    let signs = "(ModuleNotFound|Import|Syntax|Indentation|Name|Reference|NoClassDefFound)Error|No module named\
        |Cannot find (module|package)|ERR_(MODULE_NOT_FOUND|REQUIRE_ESM|UNKNOWN_FILE_EXTENSION|PACKAGE_PATH)\
        |can't open file|error while loading shared libraries|ClassNotFoundException";
    Regex::new(&format!(r"\b({signs})")).unwrap()
});

/// Names the causes that the server's words show, and only if they show none, the usual ones.
pub fn advice(refusal: &Refusal, target: &TargetArgs, settings: &Settings) -> Vec<String> {
    match missing_service(target, settings) {
        Some(gap) => vec![format!("{gap}.")],
        None => advice_by_words(refusal, target, settings.target.sandbox()),
    }
}

/// The sandbox itself knocks on the ports of `--service-port` until they open.
pub fn missing_service(target: &TargetArgs, settings: &Settings) -> Option<Gap> {
    let port = settings.target.startup()?.closed_port()?;
    (!target.service_port.contains(&port)).then_some(Gap::ServiceMissing(port))
}

fn advice_by_words(
    refusal: &Refusal,
    target: &TargetArgs,
    sandbox: Option<&Sandbox>,
) -> Vec<String> {
    let of_http = http_advice(refusal, target).map(String::from);
    if target.command.is_empty() || refusal.status.is_some() {
        return Vec::from_iter(of_http);
    }
    let is_warning = |line: &&str| line.to_lowercase().contains("warn");
    let output = refusal.output.lines().filter(|line| !is_warning(line));
    let output = &Vec::from_iter(output).join("\n");
    let hidden = sandbox.map_or(&[][..], |sandbox| &sandbox.hidden_credentials);
    let is_offline = sandbox.is_some_and(|sandbox| sandbox.has_own_network);
    let program = target
        .command
        .first()
        .and_then(|program| Path::new(program).file_stem());
    let is_fetched = is_offline && FETCHERS.iter().any(|name| program == Some(name.as_ref()));
    if is_fetched && NOT_CACHED.is_match(output) {
        return cache_advice(target, hidden);
    }
    let named = hidden.iter().filter(|path| is_named(path, output, target));
    let mut advice = Vec::from_iter(credentials_advice(named));
    if NOT_LOADED.is_match(output) {
        advice.push("The server's code could not be loaded. Check the command, and that the server is built and its dependencies are installed for the interpreter that runs it.".into());
        return advice;
    }
    advice.extend(variable_advice(
        &missing_variables::named_in(&refusal.output),
        target,
    ));
    if is_offline && NETWORK.is_match(output) {
        advice.push("The sandbox has no network. Add --allow-net, or install the server first and run what was installed.".into());
    }
    if sandbox.is_some() && DISK.is_match(output) {
        advice.push("If the server has to write somewhere, add --allow-write DIR.".into());
    }
    if !advice.is_empty() {
        return advice;
    }
    advice.extend(of_http);
    if is_fetched {
        advice.extend(cache_advice(target, hidden));
    }
    advice.push(
        "The server gets a minimal environment. If it needs a variable, add --env NAME.".into(),
    );
    if KEY.is_match(output) {
        advice.push(
            "If any key will do, --secret NAME gives it a made-up one, and reports it if it leaks."
                .into(),
        );
        advice.extend(credentials_advice(hidden.iter()));
    }
    if sandbox.is_some() {
        advice.push("To see whether the sandbox is the cause, try --no-sandbox.".into());
    }
    advice
}

fn cache_advice(target: &TargetArgs, hidden: &[PathBuf]) -> Vec<String> {
    let words = target
        .command
        .iter()
        .map(|word| shell_word(&word.to_string_lossy()));
    let mut advice = vec![
        format!(
            "The sandbox has no network, so the package has to be in the cache. This puts it there: {} </dev/null",
            Vec::from_iter(words).join(" ")
        ),
        "Or add --allow-net.".into(),
    ];
    // npm keeps its cache by registry.
    if hidden.iter().any(|path| path.ends_with(".npmrc"))
        && Path::new(&target.command[0]).ends_with("npx")
    {
        advice.push("The sandbox hides ~/.npmrc. If that names your registry, add --env npm_config_registry=URL, or --allow-read ~/.npmrc.".into());
    }
    advice
}

fn variable_advice(names: &[String], target: &TargetArgs) -> Vec<String> {
    let is_given = |name: &&String| {
        target
            .env
            .iter()
            .any(|entry| entry.split('=').next() == Some(name))
    };
    let (made_up, missing): (Vec<_>, Vec<_>) = (names.iter())
        .filter(|name| !is_given(name))
        .partition(|name| target.secret.contains(name));
    let keys: Vec<_> = missing
        .iter()
        .copied()
        .filter(|name| is_secret_name(name))
        .collect();
    let flags = |flag: &str, names: &[&String]| {
        let words = names.iter().map(|name| format!("{flag} {name}"));
        (!names.is_empty()).then(|| Vec::from_iter(words).join(" "))
    };
    let advice = match flags("--env", &missing) {
        Some(flags) => Some(format!("The server gets a minimal environment. To give it what it asks for, add {flags}.")),
        None => flags("--env", &made_up).map(|flags| format!("The server may have refused a made-up value. Give it one of the right form with {flags}.")),
    };
    let of_keys = flags("--secret", &keys).map(|flags| {
        format!("If any key will do, {flags} gives it a made-up one, and reports it if it leaks.")
    });
    advice.into_iter().chain(of_keys).collect()
}

/// Whether the server was given this hidden path, or speaks of it: by name, or as `aws` for `~/.aws`.
fn is_named(path: &Path, output: &str, target: &TargetArgs) -> bool {
    let short = in_home(path).unwrap_or(path).to_string_lossy();
    let words = target
        .command
        .iter()
        .map(|word| word.to_string_lossy().into_owned());
    let values = target
        .env
        .iter()
        .map(|entry| env::var(entry).unwrap_or(entry.clone()));
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let tool = name.strip_prefix('.').unwrap_or(&name).to_lowercase();
    let is_of_tool = |line: &str| {
        let line = line.to_lowercase();
        let mut words = line.split(|letter: char| !letter.is_alphanumeric());
        words.any(|word| word == tool) && (KEY.is_match(&line) || line.contains("config"))
    };
    // A project may have its own `.npmrc`, so a file counts only by its whole path.
    let needle = if path.is_dir() {
        short
    } else {
        path.to_string_lossy()
    };
    let spelled = shown(path);
    let mut texts = words.chain(values).chain([output.into()]);
    texts.any(|text| text.contains(&*needle) || text.contains(&spelled))
        || output.lines().any(is_of_tool)
}

fn credentials_advice<'a>(hidden: impl Iterator<Item = &'a PathBuf>) -> Option<String> {
    let paths: Vec<_> = hidden.map(|path| shown(path)).collect();
    let flag = |path: &String| format!("--allow-read {path}");
    let flags = match paths.len() {
        0 => return None,
        1..=MOST_FILES => Vec::from_iter(paths.iter().map(flag)).join(" or "),
        _ => format!("--allow-read PATH for one of {}", paths.join(", ")),
    };
    Some(format!(
        "The sandbox hides your credential files. If the server needs one, add {flags}."
    ))
}

fn in_home(path: &Path) -> Option<&Path> {
    path.strip_prefix(env::home_dir()?).ok()
}

fn shown(path: &Path) -> String {
    match in_home(path) {
        Some(rest) => format!("~/{}", shell_word(&rest.to_string_lossy())),
        None => shell_word(&path.to_string_lossy()),
    }
}

fn http_advice(refusal: &Refusal, target: &TargetArgs) -> Option<&'static str> {
    target.http.url.as_ref()?;
    Some(match refusal.status {
        Some(401 | 403) => {
            "Give it valid credentials with --bearer-env NAME or --header 'Name: value'."
        }
        Some(429) => "Slow down with --rate.",
        Some(300..=399) => {
            "Only a 307 or 308 within the origin is followed; give the final URL with --url."
        }
        Some(_) => "Check the path in --url, which is often /mcp or /sse.",
        None if refusal.output.contains("certificate") => {
            "If it has a certificate of your own authority, add --ca-cert FILE."
        }
        None if target.command.is_empty() => "Check that the server is running at --url.",
        None => {
            "Check that it listens on loopback at the port of --url; {port} in the command or in --env passes that on."
        }
    })
}

/// An error of a run, with the server's words and the advice if it is that it did not start.
pub fn explained(error: RunError, target: &TargetArgs, settings: &Settings) -> anyhow::Error {
    let redactor = settings.redactor();
    let RunError::NoSession(refusal) = error else {
        return anyhow::anyhow!(redactor.text(&format!("{:#}", anyhow::Error::from(error))));
    };
    let mut lines = vec![format!("no session could be opened: {}", refusal.reason)];
    lines.extend(refusal.output.lines().map(|line| format!("    {line}")));
    if refusal.is_other_revision && refusal.status != Some(404) {
        lines.push("Check that the server speaks this revision; `fuzz` with no --protocol finds out which it does.".into());
    } else {
        lines.extend(advice(&refusal, target, settings));
    }
    anyhow::anyhow!(redactor.text(&lines.join("\n")))
}
