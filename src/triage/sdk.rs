//! Finds which SDK a server is built on, and its version.
//!
//! That an SDK is installed says nothing, so the server's own code has to import it, or have it linked in.

use std::fs;
use std::path::{Path, PathBuf};

use regex::bytes::Regex;
use serde_json::Value;

use crate::finding::Sdk;

const LARGEST_FILE: u64 = 128 << 20;
const MOST_FILES: usize = 200;

/// `files` are the server's own. `loaded` are others that its processes use, which show where packages are.
pub fn detect(files: &[PathBuf], loaded: &[PathBuf]) -> Option<Sdk> {
    let forms = [
        r"(?m)^\s*(?:from|import) (?<python>fastmcp|mcp)(?:\.server\b| import [^\n]*(?:MCP|[sS]erver))",
        r"(?m)^\s*(?:from|import) (?<python>fastmcp)\b",
        r#"(?:from|require\(|import\()\s*["'](?<node>@modelcontextprotocol/(?:sdk|server)|fastmcp)["'/]"#,
        r"\ndep\t(?<name>github\.com/(?:mark3labs/mcp-go|modelcontextprotocol/go-sdk))\tv(?<version>[0-9][!-~]*)",
        r"/(?<name>rmcp)-(?<version>[0-9]+\.[0-9]+\.[0-9]+)/src/",
    ];
    let forms = forms.map(|form| Regex::new(&format!("(?-u){form}")).unwrap());
    let is_readable = |file: &&PathBuf| {
        file.metadata()
            .is_ok_and(|it| it.is_file() && it.len() <= LARGEST_FILE)
    };
    files
        .iter()
        .filter(is_readable)
        .take(MOST_FILES)
        .find_map(|file| {
            let bytes = fs::read(file).ok()?;
            let found = forms.iter().find_map(|form| form.captures(&bytes))?;
            let part =
                |name| Some(String::from_utf8_lossy(found.name(name)?.as_bytes()).into_owned());
            let (name, version) = match (part("python"), part("node")) {
                (Some(name), _) => {
                    let mut near = [file].into_iter().chain(loaded).chain(files);
                    let version = near.find_map(|path| python_version(&name, path));
                    (name, version)
                }
                (_, Some(name)) => {
                    let version = node_version(&name, file);
                    (name, version)
                }
                _ => (part("name")?, part("version")),
            };
            Some(Sdk { name, version })
        })
}

/// Whether the SDK makes the schemas, the validator and the capabilities from Python signatures.
pub fn is_high_level(files: &[PathBuf]) -> bool {
    let import =
        Regex::new(r"(?m)^\s*from (?:fast)?mcp\S* import .*(?:FastMCP|MCPServer)").unwrap();
    let scripts = files
        .iter()
        .filter(|file| file.extension().is_some_and(|ending| ending == "py"));
    scripts
        .take(MOST_FILES)
        .flat_map(fs::read)
        .any(|source| import.is_match(&source))
}

/// `path` is an installed file, or a program of a virtual environment.
fn python_version(package: &str, path: &Path) -> Option<String> {
    let names_in = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let is_site =
        |folder: &&Path| folder.ends_with("site-packages") || folder.ends_with("dist-packages");
    let site = path
        .ancestors()
        .find(is_site)
        .map(PathBuf::from)
        .or_else(|| {
            let environment = path.parent()?.parent()?;
            environment.join("pyvenv.cfg").exists().then_some(())?;
            let mut sites =
                names_in(environment.join("lib")).map(|one| one.path().join("site-packages"));
            sites.find(|site| site.is_dir())
        })?;
    names_in(site).find_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let (found, version) = name.strip_suffix(".dist-info")?.split_once('-')?;
        (found == package).then(|| version.into())
    })
}

fn node_version(package: &str, importer: &Path) -> Option<String> {
    importer
        .canonicalize()
        .ok()?
        .ancestors()
        .find_map(|folder| {
            let manifest = folder
                .join("node_modules")
                .join(package)
                .join("package.json");
            let manifest: Value = fs::read_to_string(manifest).ok()?.parse().ok()?;
            manifest["version"].as_str().map(String::from)
        })
}
