//! What a checkout's own files say: its packages, their programs, and how to build and start them.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::metadata::is_bundle_manifest;
use super::{files, source};
use crate::text_file::{read_json, read_text};

const MARKS: &[&str] = &[
    "package.json",
    "pyproject.toml",
    "Cargo.toml",
    "go.mod",
    "setup.py",
    ".git",
];

pub struct Project {
    pub root: PathBuf,
    pub packages: Vec<Package>,
    pub unread: Vec<String>,
}

pub struct Package {
    pub file: &'static str,
    pub name: String,
    pub version: Option<String>,
    pub readme: Option<String>,
    /// The programs that installing it should give, each with its entry point.
    pub programs: Vec<(String, String)>,
    pub build: Option<&'static str>,
    pub install: &'static str,
}

impl Project {
    /// The project in `folder` or, if there is none, the one that `sources` are part of.
    pub fn find(folder: &Path, sources: &[PathBuf]) -> Self {
        let sources: Vec<_> = sources
            .iter()
            .filter_map(|path| path.canonicalize().ok())
            .collect();
        let around = sources.iter().flat_map(|path| path.ancestors().take(3));
        Self::at(
            [folder]
                .into_iter()
                .chain(around)
                .find(|root| is_checkout(root))
                .unwrap_or(folder),
        )
    }

    pub fn at(root: &Path) -> Self {
        let mut project = Self {
            root: root.canonicalize().unwrap_or_else(|_| root.into()),
            packages: Vec::new(),
            unread: Vec::new(),
        };
        for file in ["package.json", "pyproject.toml", "Cargo.toml"] {
            match root
                .join(file)
                .exists()
                .then(|| read_manifest(&root.join(file)))
            {
                Some(Ok(manifest)) => project.packages.extend(Package::new(file, &manifest)),
                Some(Err(problem)) => project.unread.push(problem),
                None => {}
            }
        }
        project
    }

    pub fn is_checkout(&self) -> bool {
        is_checkout(&self.root)
    }

    /// The checkout or, outside one, the scripts on the server's command line.
    pub fn usual_sources(&self, command: &[String]) -> Vec<PathBuf> {
        if self.is_checkout() {
            return vec![self.root.clone()];
        }
        command
            .iter()
            .map(PathBuf::from)
            .filter(|path| source::is_source_file(path))
            .collect()
    }

    pub fn usual_docs(&self) -> Vec<PathBuf> {
        self.existing(&["README.md", "readme.md", "Readme.md", "TOOLS.md", "docs"])
    }

    pub fn usual_metadata(&self) -> Vec<PathBuf> {
        let mut found = self.existing(&["server.json", "manifest.json", "tools.json"]);
        // Other things go by the last two names too.
        found.retain(|path| match (&*files::name_of(path), read_json(path)) {
            ("manifest.json", Ok(document)) => is_bundle_manifest(&document),
            ("tools.json", Ok(document)) => document.to_string().contains("\"inputSchema\""),
            _ => true,
        });
        found
    }

    fn existing(&self, names: &[&str]) -> Vec<PathBuf> {
        names
            .iter()
            .map(|name| self.root.join(name))
            .filter(|path| path.exists())
            .collect()
    }

    pub fn build(&self) -> Option<&'static str> {
        self.packages.iter().find_map(|package| package.build)
    }

    /// The command that starts the project's one program, from its root.
    pub fn start_command(&self) -> Option<Vec<String>> {
        let mut programs = self
            .packages
            .iter()
            .flat_map(|package| package.programs.iter().map(move |one| (package, one)));
        let (package, (name, entry)) = programs.next().filter(|_| programs.next().is_none())?;
        let in_venv = format!(".venv/bin/{name}");
        Some(match package.file {
            "package.json" => vec!["node".into(), entry.clone()],
            "Cargo.toml" => vec![format!("target/debug/{name}")],
            _ if self.root.join(&in_venv).exists() => vec![in_venv],
            _ => vec![name.clone()],
        })
    }

    /// The commit, and whether the tree differs from it.
    pub fn candidate(&self) -> String {
        let described = Command::new("git")
            .args([
                "describe",
                "--always",
                "--abbrev=40",
                "--exclude=*",
                "--dirty= (with uncommitted changes)",
            ])
            .current_dir(&self.root)
            .output();
        match described {
            Ok(output) if output.status.success() => {
                String::from_utf8_lossy(&output.stdout).trim().to_owned()
            }
            _ => "unknown (the working folder has no git commit)".into(),
        }
    }
}

fn is_checkout(folder: &Path) -> bool {
    MARKS.iter().any(|mark| folder.join(mark).exists())
        && std::env::home_dir().is_none_or(|home| home != folder)
}

fn read_manifest(path: &Path) -> Result<Value, String> {
    if path.ends_with("package.json") {
        return read_json(path).map_err(|error| error.to_string());
    }
    let text = read_text(path).map_err(|error| error.to_string())?;
    toml::from_str(&text).map_err(|error| format!("{}: {}", files::shown(path), error.message()))
}

impl Package {
    fn new(file: &'static str, manifest: &Value) -> Option<Self> {
        let table = match file {
            "package.json" => manifest,
            "Cargo.toml" => &manifest["package"],
            _ => manifest
                .get("project")
                .unwrap_or(&manifest["tool"]["poetry"]),
        };
        let name = table["name"].as_str()?;
        let pairs = |programs: &Value| {
            let all = programs.as_object().into_iter().flatten();
            all.filter_map(|(name, entry)| Some((name.clone(), entry.as_str()?.to_owned())))
                .collect()
        };
        let (programs, build, install) = match file {
            "package.json" => {
                let unscoped = name.rsplit('/').next().unwrap_or(name);
                let only = table["bin"]
                    .as_str()
                    .map(|entry| vec![(unscoped.into(), entry.into())]);
                let build = table["scripts"].get("build").map(|_| "npm run build");
                (
                    only.unwrap_or_else(|| pairs(&table["bin"])),
                    build,
                    "npm install -g .",
                )
            }
            "Cargo.toml" => {
                let program = |name: &str, path: &Value| {
                    (name.into(), path.as_str().unwrap_or("src/main.rs").into())
                };
                let bins = manifest["bin"].as_array().map(|bins| {
                    bins.iter()
                        .filter_map(|bin| Some(program(bin["name"].as_str()?, &bin["path"])))
                        .collect()
                });
                (
                    bins.unwrap_or_else(|| vec![program(name, &Value::Null)]),
                    Some("cargo build"),
                    "cargo install --path .",
                )
            }
            _ => (pairs(&table["scripts"]), None, "pip install ."),
        };
        let version = table["version"].as_str().map(String::from);
        Some(Self {
            file,
            name: name.into(),
            version,
            readme: (table["readme"]
                .as_str()
                .or(table["readme"]["file"].as_str()))
            .map(String::from),
            programs,
            build,
            install,
        })
    }
}
