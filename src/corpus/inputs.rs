//! Inputs worth exploring: a bounded folder of cases that any number of runs may share.
//!
//! A file is named after its content, so writers never conflict and no input is stored twice.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use super::{CorpusError, Reproducer, atomic, failed, read};
use crate::case::Case;

/// The folder of inputs within a corpus.
pub const FOLDER: &str = "inputs";
pub const MOST_INPUTS: usize = 2000;
const LARGEST_INPUT: usize = 16 << 10;
const NAME_BYTES: usize = 8;

pub struct Inputs {
    folder: PathBuf,
    /// The files that this run has read or written.
    seen: HashSet<PathBuf>,
}

/// The file of one input.
pub struct Stored {
    pub path: PathBuf,
    #[allow(dead_code)]
    pub bytes: u64,
    /// When it last reached something new for a run.
    pub last_useful: SystemTime,
}

impl Inputs {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            seen: HashSet::new(),
        }
    }

    /// Stores an input, or marks it as still useful. One that is too large is left out.
    pub fn put(&mut self, case: Case) -> Result<(), CorpusError> {
        let text = Reproducer::from(case).to_text();
        if text.len() > LARGEST_INPUT {
            return Ok(());
        }
        let name = hex::encode(&Sha256::digest(&text)[..NAME_BYTES]);
        let path = self.folder.join(name).with_extension("json");
        self.seen.insert(path.clone());
        if let Ok(existing) = File::open(&path) {
            let _ = existing.set_modified(SystemTime::now());
            return Ok(());
        }
        let create = |path: &Path, text: &str| match atomic::create(path, text.as_bytes()) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            created => created.map_err(failed("write", path)),
        };
        if !self.folder.exists() {
            // Reproducers are for committing; these change with every run.
            create(&self.folder.join(".gitignore"), "*\n")?;
        }
        create(&path, &text)
    }

    /// The inputs that have appeared since the last call, but for this run's own. A damaged one is passed over.
    pub fn take_new(&mut self) -> Vec<Case> {
        let present: Vec<_> = self.list().into_iter().map(|input| input.path).collect();
        let new = present.iter().filter(|path| !self.seen.contains(*path));
        let cases = new
            .take(MOST_INPUTS)
            .filter_map(|path| Some(read(path).ok()?.case))
            .collect();
        self.seen = present.into_iter().collect();
        cases
    }

    /// The most recently useful first. Files of other names are not ours, and are never touched.
    pub fn list(&self) -> Vec<Stored> {
        let stored = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let digest = hex::decode(name.to_str()?.strip_suffix(".json")?).ok()?;
            let facts = entry
                .metadata()
                .ok()
                .filter(|_| digest.len() == NAME_BYTES)?;
            Some(Stored {
                path: entry.path(),
                bytes: facts.len(),
                last_useful: facts.modified().ok()?,
            })
        };
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut all: Vec<_> = entries.filter_map(stored).collect();
        all.sort_by(|one, other| {
            (other.last_useful, &one.path).cmp(&(one.last_useful, &other.path))
        });
        all
    }

    /// Removes what has gone longest without being useful, until the folder is within its bound.
    pub fn trim(&self) {
        atomic::sweep(&self.folder);
        for input in self.list().iter().skip(MOST_INPUTS) {
            let _ = fs::remove_file(&input.path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::Step;
    use crate::protocol::revision::Revision;

    fn case(text: &str) -> Case {
        Case::new(Revision::Nov2025, [Step::raw(text)])
    }

    #[test]
    fn each_run_gets_the_inputs_of_the_others_once() {
        let folder = tempfile::tempdir().unwrap();
        let (mut one, mut other) = (Inputs::at(folder.path()), Inputs::at(folder.path()));
        one.put(case("a")).unwrap();
        one.put(case("a")).unwrap();
        one.put(case(&"a".repeat(LARGEST_INPUT))).unwrap();
        other.put(case("b")).unwrap();
        fs::write(folder.path().join("0123456789abcdef.json"), "{").unwrap();
        assert_eq!(
            (one.take_new(), other.take_new()),
            (vec![case("b")], vec![case("a")])
        );
        assert_eq!((one.take_new(), one.list().len()), (vec![], 3));
    }

    #[test]
    fn the_bound_costs_the_inputs_that_were_useful_longest_ago() {
        let folder = tempfile::tempdir().unwrap();
        let mut inputs = Inputs::at(folder.path());
        let age = |path: &Path| File::open(path)?.set_modified(SystemTime::UNIX_EPOCH);
        inputs.put(case("still useful")).unwrap();
        let useful = inputs.list().remove(0).path;
        age(&useful).unwrap();
        let names = (0..MOST_INPUTS + 5).map(|number| format!("{number:016x}.json"));
        for name in names.chain(["mine.json".into()]) {
            fs::write(folder.path().join(&name), "").unwrap();
            age(&folder.path().join(name)).unwrap();
        }
        inputs.put(case("still useful")).unwrap();
        inputs.trim();
        assert_eq!(
            (inputs.list().len(), &inputs.list()[0].path),
            (MOST_INPUTS, &useful)
        );
        assert!(folder.path().join("mine.json").exists());
    }
}
