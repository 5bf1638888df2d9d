//! Takes a server from the MCP config of a client: Claude Code, Claude Desktop, Cursor or VS Code.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, anyhow, bail, ensure};
use etcetera::base_strategy::{BaseStrategy, choose_native_strategy};
use regex::Regex;
use serde_json::Value;

use crate::text::nearest;
use crate::text_file::read_json;

const IN_PROJECT: &[&str] = &[".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json"];
const IN_HOME: &[&str] = &[".claude.json", ".cursor/mcp.json"];
const IN_USER_SETTINGS: &[&str] = &["Claude/claude_desktop_config.json", "Code/User/mcp.json"];

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{([^}]*)\}").unwrap());

/// A server's entry, with its variables filled in.
#[derive(Default)]
pub struct ClientEntry {
    pub command: Vec<String>,
    pub folder: PathBuf,
    /// As `--env` takes them.
    pub env: Vec<String>,
    pub url: Option<String>,
    /// As `--header` takes them.
    pub headers: Vec<String>,
}

/// `overridden` are the names of variables and headers that flags give, which need not be filled in.
pub fn find(
    name: &str,
    file: Option<&Path>,
    project: &Path,
    overridden: &[&str],
) -> anyhow::Result<ClientEntry> {
    // On macOS, these programs keep their settings in the folder for data.
    let settings = choose_native_strategy()
        .into_iter()
        .map(|user| {
            if cfg!(target_os = "macos") {
                user.data_dir()
            } else {
                user.config_dir()
            }
        })
        .flat_map(|folder| IN_USER_SETTINGS.iter().map(move |file| folder.join(file)));
    let usual = IN_PROJECT
        .iter()
        .map(|file| project.join(file))
        .chain(
            env::home_dir()
                .into_iter()
                .flat_map(|home| IN_HOME.iter().map(move |file| home.join(file))),
        )
        .chain(settings)
        .filter(|file| file.exists());
    let files = file.map_or_else(|| usual.collect(), |file| vec![file.to_owned()]);
    ensure!(
        !files.is_empty(),
        "no MCP config was found for --server {name} (such as {}); name one with --mcp-config",
        IN_PROJECT.join(" or ")
    );
    let mut names = Vec::new();
    for file in &files {
        let document = read_json(file)?;
        // Claude Code keeps a project's own servers under the path of its repository.
        let here = project
            .canonicalize()
            .or_else(|_| env::current_dir())
            .unwrap_or_default();
        let of_project = here
            .ancestors()
            .map(|folder| &document["projects"][&*folder.to_string_lossy()]["mcpServers"]);
        let tables = of_project.chain([
            &document["mcpServers"],
            &document["servers"],
            &document["mcp"]["servers"],
        ]);
        for (key, entry) in tables.filter_map(Value::as_object).flatten() {
            if key == name {
                return read_entry(entry, &workspace_of(file, project), overridden)
                    .with_context(|| format!("server {name} in {}", file.display()));
            }
            names.push(key.clone());
        }
    }
    let files = files
        .iter()
        .map(|file| file.display().to_string())
        .collect::<Vec<_>>()
        .join(", ");
    ensure!(
        !names.is_empty(),
        "there is no server under `mcpServers` or `servers` in {files}; name another file with --mcp-config"
    );
    let guess = nearest(name, names.iter().map(String::as_str));
    bail!(
        "there is no server {name} in {files}; did you mean {guess}? There are: {}",
        names.join(", ")
    )
}

/// The folder that a client has open when it reads `file`.
fn workspace_of(file: &Path, project: &Path) -> PathBuf {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.into());
    let is_of_user =
        env::home_dir().is_some_and(|home| IN_HOME.iter().any(|usual| file == home.join(usual)));
    let depth = IN_PROJECT
        .iter()
        .filter(|_| !is_of_user)
        .find(|usual| file.ends_with(usual))
        .map(|usual| usual.split('/').count());
    depth
        .and_then(|depth| file.ancestors().nth(depth))
        .unwrap_or(project)
        .into()
}

fn read_entry(entry: &Value, workspace: &Path, overridden: &[&str]) -> anyhow::Result<ClientEntry> {
    let text = |value: &Value, what: &str| match value {
        Value::String(text) => expand(text, workspace).with_context(|| format!("in {what}")),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => bail!("{what} must be a string"),
    };
    let optional = |key: &str| {
        entry
            .get(key)
            .filter(|value| !value.is_null())
            .map(|value| text(value, key))
            .transpose()
    };
    let pairs = |key: &str, separator: &str| {
        let given = entry[key].as_object().into_iter().flatten();
        let needed = given.filter(|(name, value)| {
            !value.is_null()
                && !overridden
                    .iter()
                    .any(|other| other.eq_ignore_ascii_case(name))
        });
        needed
            .map(|(name, value)| {
                Ok(format!(
                    "{name}{separator}{}",
                    text(value, &format!("{key} {name}"))?
                ))
            })
            .collect::<anyhow::Result<Vec<_>>>()
    };
    ensure!(
        entry["args"].is_array() || entry["args"].is_null(),
        "args must be a list of strings"
    );
    let arguments = entry["args"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|argument| text(argument, "args"));
    let command = optional("command")?
        .map(Ok)
        .into_iter()
        .chain(arguments)
        .collect::<anyhow::Result<Vec<_>>>()?;
    let url = optional("url")?;
    ensure!(
        entry["command"].is_string() || url.is_some(),
        "it has neither a command nor a url"
    );
    if entry.get("envFile").is_some() {
        crate::report::terminal::mention(
            "warning: envFile is not read; pass its variables with --env",
        );
    }
    Ok(ClientEntry {
        command,
        folder: workspace.join(optional("cwd")?.unwrap_or_default()),
        env: pairs("env", "=")?,
        url,
        headers: pairs("headers", ": ")?,
    })
}

/// Fills in Claude Code's `${NAME}` and `${NAME:-default}`, and VS Code's `${env:NAME}` and folders.
fn expand(text: &str, workspace: &Path) -> anyhow::Result<String> {
    let value_of = |variable: &str| match variable {
        "workspaceFolder" | "workspaceRoot" => Ok(workspace.to_string_lossy().into_owned()),
        "workspaceFolderBasename" => {
            let whole = workspace.canonicalize().or_else(|_| env::current_dir())?;
            Ok(whole
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned())
        }
        "userHome" => Ok(env::home_dir()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()),
        "pathSeparator" | "/" => Ok(std::path::MAIN_SEPARATOR.into()),
        _ if variable.starts_with("input:") => bail!(
            "${{{variable}}} is something that VS Code asks for; give the value with --env or --header"
        ),
        _ => {
            let variable = variable.trim_start_matches("env:");
            let (name, default) = variable
                .split_once(":-")
                .map_or((variable, None), |(name, default)| (name, Some(default)));
            let value = env::var(name)
                .ok()
                .filter(|value| !value.is_empty() || default.is_none());
            value
                .or(default.map(String::from))
                .ok_or_else(|| anyhow!("the variable {name} is not set; export it"))
        }
    };
    let (mut filled, mut end) = (String::new(), 0);
    for found in VARIABLE.captures_iter(text) {
        filled += &text[end..found.get_match().start()];
        filled += &value_of(&found[1])?;
        end = found.get_match().end();
    }
    Ok(filled + &text[end..])
}
