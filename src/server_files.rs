//! Finds the files that a server is likely to load, without running it: `.env` files, its code and its settings.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

/// These bound the time that a start in a large folder takes.
const MOST_ENTRIES: usize = 4000;
const MOST_BYTES: usize = 4 << 20;
const LARGEST_FILE: u64 = 2 << 20;
/// Loaders of `.env` look upwards from the script, as from `src/package/`.
const MOST_PARENTS: usize = 3;

const CODE: [&str; 10] = [
    "py", "js", "mjs", "cjs", "ts", "mts", "go", "rs", "rb", "sh",
];
const SETTINGS: [&str; 7] = ["json", "toml", "yaml", "yml", "ini", "cfg", "properties"];
/// Folders of what other people wrote, of what tools made, and of made-up data.
const PASSED_OVER: &str = "node_modules site-packages venv vendor target __pycache__ corpus shakedown-out \
    test tests __tests__ testdata fixtures docs examples";

pub struct ServerFile {
    pub path: PathBuf,
    pub text: String,
}

impl ServerFile {
    /// Nothing for a pipe, a device or a huge file.
    pub fn read(path: &Path) -> Option<Self> {
        let facts = path.metadata().ok()?;
        (facts.is_file() && facts.len() <= LARGEST_FILE).then_some(())?;
        let text = String::from_utf8_lossy(&fs::read(path).ok()?).into();
        let path = path.into();
        Some(Self { path, text })
    }

    pub fn is_code(&self) -> bool {
        has_ending(&self.path, &CODE)
    }
}

/// The `.env` files that `command` names, and those in or above its folders and the working one.
pub fn dotenv_files(command: &[&OsStr]) -> Vec<ServerFile> {
    let named = paths_in(command);
    let mut folders = homes_of(&named);
    folders.extend(named.iter().filter(|path| path.is_dir()).cloned());
    let above = |folder: &PathBuf| {
        let all: Vec<_> = folder.ancestors().take(1 + MOST_PARENTS).collect();
        let top = all.iter().position(|one| one.join(".git").exists());
        let inside = all.into_iter().take(top.map_or(usize::MAX, |top| top + 1));
        inside.flat_map(entries_of).collect::<Vec<_>>()
    };
    let mut all: Vec<_> = folders.iter().flat_map(above).chain(named).collect();
    let mut seen = HashSet::new();
    all.retain(|path| is_dotenv(name_of(path)) && seen.insert(path.clone()));
    all.iter().filter_map(|one| ServerFile::read(one)).collect()
}

/// The files that `command` names, and those whose names occur in them, as in an import.
/// If it names no code, that is all the code of the working folder.
pub fn loaded_files(command: &[&OsStr]) -> Vec<ServerFile> {
    let mut named = paths_in(command);
    let mut others = files_under(homes_of(&named));
    let modules: Vec<_> = (command.windows(2).filter(|pair| pair[0] == "-m"))
        .filter_map(|pair| pair[1].to_str()?.split('.').next())
        .collect();
    let is_start = |path: &PathBuf| {
        path.iter()
            .any(|part| modules.iter().any(|one| part == *one))
            || modules.contains(&module_of(path))
            || (module_of(path) != stem_of(path)
                && named.iter().any(|one| path.parent() == Some(one)))
    };
    let starts: Vec<_> = others.extract_if(.., |path| is_start(path)).collect();
    named.retain(|path| has_ending(path, &CODE) || has_ending(path, &SETTINGS));
    others.retain(|path| !named.contains(path));
    let mut waiting: VecDeque<_> = named.into_iter().chain(starts).collect();
    if !waiting.iter().any(|path| has_ending(path, &CODE)) {
        waiting.extend(others.extract_if(.., |path| has_ending(path, &CODE)));
    }
    let (mut loaded, mut bytes) = (Vec::new(), 0);
    while let Some(path) = waiting.pop_front().filter(|_| bytes < MOST_BYTES) {
        let Some(file) = ServerFile::read(&path) else {
            continue;
        };
        if file.is_code() {
            waiting.extend(others.extract_if(.., |other| mentions(&file.text, other)));
        }
        bytes += file.text.len();
        loaded.push(file);
    }
    loaded
}

/// Code is imported by its module's name, and any other file is opened by its whole one.
fn mentions(code: &str, file: &Path) -> bool {
    let name = if has_ending(file, &CODE) {
        module_of(file)
    } else {
        name_of(file)
    };
    has_word(code, name)
}

pub fn has_word(text: &str, word: &str) -> bool {
    let is_inside = |letter: char| letter.is_alphanumeric() || letter == '_';
    memchr::memmem::find_iter(text.as_bytes(), word).any(|at| {
        let (before, after) = (text.get(..at), text.get(at + word.len()..));
        before.zip(after).is_some_and(|(before, after)| {
            !before.ends_with(is_inside) && !after.starts_with(is_inside)
        })
    })
}

/// Those of its words that exist, also after `--flag=`.
fn paths_in(command: &[&OsStr]) -> Vec<PathBuf> {
    let words = command
        .iter()
        .filter_map(|word| word.to_str()?.rsplit('=').next());
    words
        .filter_map(|word| fs::canonicalize(word).ok())
        .collect()
}

/// The folders of the scripts and packages among `named`, and the working one.
fn homes_of(named: &[PathBuf]) -> Vec<PathBuf> {
    let marks = ["__main__.py", "pyproject.toml", "package.json"];
    let home = |path: &PathBuf| match has_ending(path, &CODE) {
        true => path.parent().map(PathBuf::from),
        false => marks
            .iter()
            .any(|mark| path.join(mark).exists())
            .then(|| path.clone()),
    };
    named
        .iter()
        .filter_map(home)
        .chain(fs::canonicalize("."))
        .collect()
}

/// The outer ones first.
fn files_under(folders: Vec<PathBuf>) -> Vec<PathBuf> {
    let (mut waiting, mut seen, mut files) = (VecDeque::from(folders), HashSet::new(), Vec::new());
    while let Some(folder) = waiting.pop_front().filter(|_| seen.len() < MOST_ENTRIES) {
        for path in entries_of(&folder) {
            let name = name_of(&path);
            let is_passed_over = name.starts_with('.')
                || name.starts_with("test_")
                || [".test.", ".spec.", "_test."]
                    .iter()
                    .any(|mark| name.contains(mark))
                || PASSED_OVER.split(' ').any(|one| one == name);
            if !seen.insert(path.clone()) || is_passed_over {
                continue;
            } else if has_ending(&path, &CODE) || has_ending(&path, &SETTINGS) {
                files.push(path);
            } else if !path.is_symlink() && path.is_dir() {
                waiting.push_back(path);
            }
        }
    }
    files
}

fn entries_of(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut all: Vec<_> = entries.take(MOST_ENTRIES).map(|one| one.path()).collect();
    all.sort();
    all
}

fn is_dotenv(name: &str) -> bool {
    let is_model = |part| ["example", "sample", "template", "dist"].contains(&part);
    (name.starts_with(".env") || name.ends_with(".env") || name == ".dev.vars")
        && !name.split('.').any(is_model)
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    let ending = path.extension().and_then(OsStr::to_str);
    ending.is_some_and(|ending| endings.contains(&ending))
}

pub fn name_of(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

fn stem_of(path: &Path) -> &str {
    path.file_stem().and_then(OsStr::to_str).unwrap_or_default()
}

fn module_of(path: &Path) -> &str {
    match stem_of(path) {
        "__init__" | "__main__" | "index" | "mod" => path.parent().map_or("", name_of),
        stem => stem,
    }
}
