//! The one answer to "whose code is this file?", for every language.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError, RwLock};
use std::{env, fs};

use regex::Regex;

use super::disk::{Disk, is_script};
use super::frame::Owner;

/// Node programs that start a server as another process, or build it.
const LAUNCHERS: &str =
    "npm npx pnpm yarn corepack tsx nodemon cross_env typescript tsup dotenv_cli";
/// Other programs that start a server and are no part of it, and their verbs.
const RUNNERS: &str = "mcp fastmcp uvicorn gunicorn hypercorn poetry pipx pdm hatch pipenv conda uv uvx \
    ts_node vite_node jiti node bun bunx deno python python3 env sh bash run exec dlx tool";
/// Flags of theirs that are followed by the server's package.
const FLAGS_BEFORE_PACKAGE: [&str; 7] = ["-m", "-y", "--yes", "-q", "-u", "--from", "--package"];
/// What is in these could be any program's.
const SHARED_FOLDERS: [&str; 4] = ["/", "/usr", "/usr/local", "/tmp"];
const SHORTEST_NAME: usize = 4;
const MOST_SITES: usize = 16;
const MOST_OWN_PACKAGES: usize = 64;

fn pattern(forms: &[&str]) -> Regex {
    Regex::new(&forms.join("|")).unwrap()
}

#[derive(Default)]
pub struct Ownership {
    /// The installed packages that are the server, by their `key`.
    packages: RwLock<HashSet<String>>,
    /// By folder of Python packages: for each distribution, the keys of its name and of all that it ships.
    distributions: Mutex<HashMap<String, Vec<HashSet<String>>>>,
    /// The working folder, and those of the files that the command names.
    folders: Vec<PathBuf>,
    /// The keys of the words of the command.
    words: Vec<String>,
}

/// A file of an installed package.
struct Installed<'f> {
    /// The folder of packages, for Python and Node.
    site: Option<&'f str>,
    package: &'f str,
}

impl Ownership {
    /// A published server is installed like any library, so only its command tells it apart.
    pub fn new(command: &[&OsStr], disk: &Disk) -> Self {
        let on_path = command.first().and_then(|program| {
            let folders = env::var_os("PATH").unwrap_or_default();
            env::split_paths(&folders)
                .map(|folder| folder.join(program))
                .find(|file| file.is_file())
        });
        let named: Vec<_> = command
            .iter()
            .map(PathBuf::from)
            .filter(|file| file.is_file())
            .collect();
        let real: Vec<_> = named.iter().flat_map(|file| file.canonicalize()).collect();
        let mut folders: Vec<_> = named
            .iter()
            .chain(&real)
            .filter_map(|file| folder_of(file))
            .collect();
        folders.extend(env::current_dir().ok().filter(|_| !command.is_empty()));
        folders.retain(|folder| {
            SHARED_FOLDERS
                .iter()
                .all(|shared| folder != Path::new(shared))
        });
        // The first is the interpreter or the launcher, whose name is in the paths of any program.
        let words = command.iter().skip(usize::from(command.len() > 1));
        let words = words.filter_map(|word| Some(key(Path::new(word).file_name()?.to_str()?)));
        let words = words.filter(|word| word.len() >= SHORTEST_NAME).collect();
        let ownership = Self {
            folders,
            words,
            ..Self::default()
        };
        for file in real
            .into_iter()
            .chain(on_path.and_then(|file| file.canonicalize().ok()))
        {
            let file = file.to_string_lossy();
            ownership.adopt_package_of(&file);
            let script = is_beside_python(&file).then(|| disk.read(&*file)).flatten();
            script
                .as_deref()
                .and_then(imported_by_script)
                .into_iter()
                .for_each(|name| _ = ownership.adopt(name));
        }
        package_in(command)
            .into_iter()
            .for_each(|name| _ = ownership.adopt(name));
        ownership
    }

    /// For the file that a process starts in. True if that makes a package the server's.
    pub fn adopt_package_of(&self, file: &str) -> bool {
        installed(file).is_some_and(|installed| self.adopt(installed.package))
    }

    fn adopt(&self, package: &str) -> bool {
        let mut packages = self
            .packages
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        !is_runner(package) && packages.len() < MOST_OWN_PACKAGES && packages.insert(key(package))
    }

    /// Java, .NET and Go show their runtime and their SDKs in the name of the function.
    pub fn of(&self, file: &str, function: &str) -> Owner {
        static SDK: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&[
                "/rmcp-[0-9]|mark3labs/mcp-go|modelcontextprotocol/go-sdk",
                r"^(io\.modelcontextprotocol|ModelContextProtocol)\.",
            ])
        });
        static RUNTIME_FILE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&[
                r"^$|^<|^node:|^wasm:|^native$|^eval at |<anonymous>",
                r"/lib(64)?/(python|pypy)3|\\Lib\\|/rustc/|/src/runtime/",
                // The probes' own scripts.
                r"[/\\](\.shakedown|shakedown-[^/\\]+[/\\]probes)[/\\]",
            ])
        });
        static RUNTIME_FUNCTION: LazyLock<Regex> =
            LazyLock::new(|| pattern(&[r"^((java|jdk|sun|System|Microsoft|runtime)\.|panic$)"]));
        let function = if is_script(file) || file.ends_with(".py") {
            ""
        } else {
            function
        };
        let framework = ["reactor", "org.springframework"].into_iter().find(|name| {
            function
                .strip_prefix(name)
                .is_some_and(|rest| rest.starts_with('.'))
        });
        match installed(file) {
            Some(installed) if self.is_own(&installed) => Owner::Own,
            _ if SDK.is_match(file) || SDK.is_match(function) => Owner::Sdk,
            Some(Installed {
                site: Some(_),
                package,
            }) if package.contains("mcp") || package.contains("modelcontextprotocol") => Owner::Sdk,
            Some(installed) => Owner::Library(installed.package.trim_end_matches(".py").into()),
            None if RUNTIME_FILE.is_match(file) || RUNTIME_FUNCTION.is_match(function) => {
                Owner::Runtime
            }
            None if is_beside_python(file) => Owner::Runtime,
            None => framework.map_or(Owner::Own, |name| Owner::Library(name.into())),
        }
    }

    fn is_own(&self, installed: &Installed) -> bool {
        let packages = self.packages.read().unwrap_or_else(PoisonError::into_inner);
        let Some(site) = installed.site else {
            // A module of Go or a crate, which was built into a program of its name.
            let name = installed.package.rsplit('/').next().unwrap_or_default();
            return packages.contains(&key(name));
        };
        let package = key(installed.package);
        if packages.contains(&package) || packages.is_empty() || !site.ends_with("-packages") {
            return packages.contains(&package);
        }
        let mut sites = self
            .distributions
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if sites.len() < MOST_SITES && !sites.contains_key(site) {
            sites.insert(site.into(), distributions_in(site));
        }
        let mut distributions = sites.get(site).into_iter().flatten();
        distributions.any(|names| names.contains(&package) && !names.is_disjoint(&packages))
    }

    /// Whether the command leads to this file, so that a trace with it is not another program's.
    pub fn is_near_command(&self, file: &str) -> bool {
        let path = Path::new(file);
        let is_in = |folder: &PathBuf| {
            path.starts_with(folder) || (path.is_relative() && folder.join(path).is_file())
        };
        self.folders.iter().any(is_in)
            || path
                .iter()
                .any(|part| self.words.contains(&key(&part.to_string_lossy())))
    }
}

fn installed(file: &str) -> Option<Installed<'_>> {
    static FORMS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"^(?<site>(?:.*[/\\])?(?:node_modules|share/nodejs|site-packages|dist-packages))[/\\](?<package>(?:@[^/\\]+[/\\])?[^/\\]+)",
            r"/\.cargo/(?:registry/src/[^/]+|git/checkouts)/(?<package>[^/]+?)(?:-[0-9][^/]*)?/",
            r"(?:/pkg/mod/|^)(?<package>[^/@][^@]*)@v[0-9].*\.go$",
        ]
        .map(|form| Regex::new(form).unwrap())
    });
    // That of code that is made at run time has the place that made it.
    (!file.starts_with("eval at ")).then_some(())?;
    let found = FORMS.iter().find_map(|form| form.captures(file))?;
    Some(Installed {
        site: found.name("site").map(|site| site.as_str()),
        package: found.name("package")?.as_str(),
    })
}

/// The path from the name of its package on, if the file is installed.
pub fn path_in_package(file: &str) -> Option<&str> {
    let package = installed(file)?.package;
    file.get(package.as_ptr().addr() - file.as_ptr().addr()..)
}

/// Whether a Node process that starts in this file needs no probe.
pub fn is_launcher(file: &str) -> bool {
    installed(file).is_some_and(|installed| {
        LAUNCHERS
            .split(' ')
            .any(|name| name == key(installed.package))
    })
}

fn is_runner(package: &str) -> bool {
    let package = key(package);
    LAUNCHERS
        .split(' ')
        .chain(RUNNERS.split(' '))
        .any(|name| name == package)
}

/// A package's name in one spelling, without a version, an extension or a submodule.
fn key(name: &str) -> String {
    let end = name
        .match_indices(['.', '@', '=', ':', '['])
        .find(|(at, _)| *at > 0);
    name[..end.map_or(name.len(), |(at, _)| at)]
        .replace('-', "_")
        .to_lowercase()
}

/// The first word that is no runner, flag or setting, as in `npx -y name` or `python -m name`.
fn package_in<'w>(command: &[&'w OsStr]) -> Option<&'w str> {
    let mut previous = "";
    for (index, word) in command.iter().enumerate() {
        let word = word.to_str()?;
        let name = if index == 0 {
            Path::new(word).file_name()?.to_str()?
        } else {
            word
        };
        let is_value = previous.starts_with('-') && !FLAGS_BEFORE_PACKAGE.contains(&previous);
        let is_setting = word.contains('=') && !word.contains("==");
        if index > 0 && Path::new(word).is_file() {
            return None;
        } else if !(is_value || is_setting || word.starts_with('-') || is_runner(name)) {
            return Some(name);
        }
        previous = word;
    }
    None
}

/// Whether it is one of the small scripts that pip puts in `bin`.
fn is_beside_python(file: &str) -> bool {
    let path = Path::new(file);
    let is_in_bin = path.parent().is_some_and(|folder| folder.ends_with("bin"));
    is_in_bin
        && !is_script(file)
        && !file.ends_with(".py")
        && path.with_file_name("python3").exists()
}

fn imported_by_script(script: &str) -> Option<&str> {
    static IMPORT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^from ([\w.]+) import \w+\r?\nif __name__").unwrap());
    Some(IMPORT.captures(script)?.get(1)?.as_str())
}

fn folder_of(file: &Path) -> Option<PathBuf> {
    let folder = file.parent()?;
    // A program in an environment has its packages beside `bin`.
    let top = if folder.ends_with("bin") {
        folder.parent()?
    } else {
        folder
    };
    top.canonicalize().ok()
}

fn distributions_in(site: &str) -> Vec<HashSet<String>> {
    let distribution = |entry: fs::DirEntry| {
        let record = entry.path().join("RECORD");
        let record = record
            .is_file()
            .then(|| fs::read_to_string(record).ok())??;
        let mut tops: Vec<_> = record
            .lines()
            .filter_map(|line| line.split(['/', ',']).next())
            .collect();
        tops.dedup();
        tops.retain(|top| !["..", "__pycache__"].contains(top));
        // Its own folder is among them, as `name-1.0.dist-info`.
        Some(
            tops.iter()
                .filter_map(|top| top.split('-').next())
                .map(key)
                .collect(),
        )
    };
    fs::read_dir(site)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(distribution)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ownership(command: &str) -> Ownership {
        Ownership::new(
            &Vec::from_iter(command.split(' ').map(OsStr::new)),
            &Disk::default(),
        )
    }

    #[test]
    fn each_language_has_all_four_owners() {
        let library = |name: &str| Owner::Library(name.into());
        let ownership = ownership("npx -y @shop/mcp@1.2 --store zod");
        for (file, function, owner) in [
            ("/srv/src/a.ts", "runtime.start", Owner::Own),
            ("/x/node_modules/@shop/mcp/dist/a.js", "", Owner::Own),
            (
                "/x/node_modules/@shop/mcp/node_modules/zod/a.js",
                "",
                library("zod"),
            ),
            (
                "../node_modules/@modelcontextprotocol/sdk/src/a.ts",
                "",
                Owner::Sdk,
            ),
            ("node:events", "", Owner::Runtime),
            ("/.shakedown/sinks.cjs", "", Owner::Runtime),
            ("/usr/lib/python3/dist-packages/mcp/a.py", "", Owner::Sdk),
            ("/v/lib/python3.12/site-packages/six.py", "", library("six")),
            ("/usr/lib/python3.12/json/decoder.py", "", Owner::Runtime),
            (
                "/go/pkg/mod/github.com/mark3labs/mcp-go@v0.4.0/a.go",
                "",
                Owner::Sdk,
            ),
            (
                "github.com/lib/pq@v1.0.0/a.go",
                "",
                library("github.com/lib/pq"),
            ),
            (
                "/h/.cargo/registry/src/index/serde-json-1.0.1/src/a.rs",
                "",
                library("serde-json"),
            ),
            ("src/main.rs", "", Owner::Own),
            ("Integer.java", "java.lang.Integer.parseInt", Owner::Runtime),
            ("Mono.java", "reactor.core.Mono.block", library("reactor")),
        ] {
            assert_eq!(ownership.of(file, function), owner, "{file}");
        }
    }

    #[test]
    fn a_python_server_owns_all_that_its_distribution_ships() {
        let folder = tempfile::tempdir().unwrap();
        let site = folder.path().join("site-packages");
        fs::create_dir_all(site.join("shop_server-1.0.dist-info")).unwrap();
        let record = "shop_server-1.0.dist-info/RECORD";
        fs::write(site.join(record), format!("till/a.py,,\n{record},,\n")).unwrap();
        let owner = |command, file| ownership(command).of(site.join(file).to_str().unwrap(), "");
        assert_eq!(
            owner("uvx --with httpx shop-server", "till/a.py"),
            Owner::Own
        );
        assert_ne!(
            owner("uvx --with httpx shop-server", "httpx/a.py"),
            Owner::Own
        );
        assert_eq!(owner("python3.12 -m till.main", "till/a.py"), Owner::Own);
        assert_eq!(owner("mcp run other", "mcp/a.py"), Owner::Sdk);
    }
}
