//! A copy of the base's files, completed with what git does not track and no build makes.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use tempfile::TempDir;

use super::git::Repository;
use crate::source::Checkout;
use crate::text_file::{read_json, read_text};

/// A build makes these, so those of the working tree would be the new code.
const BUILT: [&str; 13] = [
    "js",
    "mjs",
    "cjs",
    "tsbuildinfo",
    "pyc",
    "so",
    "node",
    "wasm",
    "class",
    "jar",
    "dll",
    "rlib",
    "o",
];
const LOCK_FILES: [&str; 7] = [
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
    "uv.lock",
    "poetry.lock",
    "Pipfile.lock",
];
const MOST_VISITED: usize = 20_000;
const LARGEST_COPY: u64 = 256 << 20;

pub struct BaseTree {
    _folder: TempDir,
    pub checkout: Checkout,
}

impl BaseTree {
    /// With `borrows_dependencies` false, its build has to install them.
    pub fn new(
        repository: &Repository,
        commit: &str,
        borrows_dependencies: impl FnOnce(&Checkout) -> bool,
    ) -> anyhow::Result<Self> {
        let folder =
            TempDir::with_prefix_in("shakedown-base-", std::env::temp_dir().canonicalize()?)?;
        let (at, tree) = (repository.top.clone(), folder.path().join("tree"));
        fs::create_dir(&tree)?;
        (repository.export(commit, &tree, &folder.path().join("index")))
            .context("cannot copy the base's files")?;
        let mut checkout = Checkout {
            at: at.clone(),
            tree,
            borrowed: Vec::new(),
            is_writable: false,
        };
        let borrows_dependencies = borrows_dependencies(&checkout);
        let mut wanted = repository.ignored()?;
        wanted.retain(|it| !is_dependency_folder(&at.join(it)) && !has_built_code(&at.join(it)));
        let untracked = repository
            .untracked()?
            .into_iter()
            .chain(repository.ignored()?);
        wanted.extend(
            untracked.filter(|it| borrows_dependencies && is_dependency_folder(&at.join(it))),
        );
        // A build may ask git for the version.
        wanted.push(".git".into());
        for path in repository.submodules()? {
            wanted.extend(
                fs::remove_dir(checkout.tree.join(&path))
                    .ok()
                    .map(|()| path),
            );
        }
        wanted.sort();
        for path in wanted {
            borrow(&mut checkout, &path)
                .with_context(|| format!("cannot give the base {}", path.display()))?;
        }
        Ok(Self {
            _folder: folder,
            checkout,
        })
    }
}

/// Leaves out what the base has itself, and what belongs in a folder that it lacks.
fn borrow(checkout: &mut Checkout, path: &Path) -> std::io::Result<()> {
    let (ours, theirs) = (checkout.at.join(path), checkout.tree.join(path));
    // A link of the base's may lead anywhere.
    let has_place = theirs
        .parent()
        .is_some_and(|it| it.canonicalize().is_ok_and(|real| real == it));
    let Some(facts) =
        (ours.symlink_metadata().ok()).filter(|_| has_place && theirs.symlink_metadata().is_err())
    else {
        return Ok(());
    };
    if facts.is_dir() {
        checkout.borrowed.push(ours);
        return fs::create_dir(theirs);
    }
    #[cfg(unix)]
    if facts.is_symlink() {
        return std::os::unix::fs::symlink(fs::read_link(ours)?, theirs);
    }
    match facts.is_file() && facts.len() <= LARGEST_COPY {
        true => fs::copy(ours, theirs).map(drop),
        false => Ok(()),
    }
}

pub fn is_dependency_folder(path: &Path) -> bool {
    path.ends_with("node_modules")
        || ["pyvenv.cfg", "conda-meta"]
            .iter()
            .any(|it| path.join(it).exists())
}

fn has_built_code(path: &Path) -> bool {
    let is_built = |file: &Path| {
        let is_program = || {
            let mut start = [0; 4];
            let read = fs::File::open(file)
                .and_then(|mut it| std::io::Read::read_exact(&mut it, &mut start));
            read.is_ok() && start == *b"\x7fELF"
        };
        file.extension()
            .is_some_and(|it| BUILT.iter().any(|built| it == *built))
            || (file.is_file() && is_program())
    };
    // A packager copies the sources there.
    ["build", "dist", "target", "out"]
        .iter()
        .any(|it| path.ends_with(it))
        || (ignore::WalkBuilder::new(path)
            .standard_filters(false)
            .build()
            .flatten())
        .take(MOST_VISITED)
        .any(|entry| is_built(entry.path()))
}

/// Those of the `changed` paths that say what has to be installed, and say something else in the base.
pub fn changed_dependencies(checkout: &Checkout, changed: &[PathBuf]) -> Vec<String> {
    let differs = |path: &&PathBuf| {
        let files = [&checkout.tree, &checkout.at].map(|top| top.join(path));
        let name = path
            .file_name()
            .and_then(|it| it.to_str())
            .unwrap_or_default();
        let texts = || {
            files
                .each_ref()
                .map(|file| read_text(file).unwrap_or_default())
        };
        let parts = |documents: [Value; 2], pointers: &[&str]| {
            (pointers.iter()).any(|it| documents[0].pointer(it) != documents[1].pointer(it))
        };
        match name {
            _ if !files[0].exists() => false,
            // A submodule.
            _ if files[0].is_dir() => true,
            "package.json" => parts(
                files
                    .each_ref()
                    .map(|file| read_json(file).unwrap_or_default()),
                &[
                    "/dependencies",
                    "/devDependencies",
                    "/optionalDependencies",
                    "/overrides",
                ],
            ),
            "pyproject.toml" => parts(
                texts().map(|text| toml::from_str(&text).unwrap_or_default()),
                &[
                    "/project/dependencies",
                    "/project/optional-dependencies",
                    "/tool/poetry/dependencies",
                ],
            ),
            // It also has the project's own version, which has no digest.
            _ if LOCK_FILES.contains(&name) => {
                let [old, new] = texts();
                let diff = TextDiff::from_lines(&old, &new);
                let mut lines = diff
                    .iter_all_changes()
                    .filter(|it| it.tag() != ChangeTag::Equal);
                lines.any(|it| {
                    ["sha256", "sha512", "checksum"]
                        .iter()
                        .any(|mark| it.value().contains(mark))
                })
            }
            _ => {
                name.starts_with("requirements")
                    && name.ends_with(".txt")
                    && texts()[0] != texts()[1]
            }
        }
    };
    changed
        .iter()
        .filter(differs)
        .map(|it| it.display().to_string())
        .collect()
}
