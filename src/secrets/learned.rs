//! The secrets that nobody handed us: those in the server's files, and those that a run comes upon.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use super::credentials::Credential;
use super::secret::Secret;
use super::{shown, written};
use crate::server_files::{self, ServerFile};

const MOST_SECRETS: usize = 512;
/// What is new in each process or request must leave room for the rest.
const MOST_PER_NAME: usize = 32;
/// No quote is longer.
const LONGEST_SECRET: usize = 2048;

/// Clones share them.
#[derive(Clone, Default)]
pub struct LearnedSecrets {
    all: Arc<RwLock<Vec<Secret>>>,
    written: Arc<[WrittenSecret]>,
}

/// A value in one of the server's files that must never reach a client.
pub struct WrittenSecret {
    pub name: String,
    pub value: String,
    /// Without its folder.
    pub file: String,
}

impl LearnedSecrets {
    /// Those in the files of the server that `command` starts. With none, those in the `.env` files here.
    pub fn of_files(command: &[&OsStr]) -> Self {
        let dotenv = server_files::dotenv_files(command).into_iter();
        let loaded = (!command.is_empty()).then(|| server_files::loaded_files(command));
        let of_dotenv = dotenv.map(|file| (written::in_dotenv(&file.text), file.path));
        let of_source = (loaded.into_iter().flatten())
            .map(|file| (written::in_source(&file.text, file.is_code()), file.path));
        let (mut learned, mut written) = (Self::default(), Vec::new());
        for (all, path) in of_dotenv.chain(of_source) {
            let certain = all
                .into_iter()
                .filter(|one| learned.add(one) && one.is_certain);
            written.extend(certain.map(|Credential { name, value, .. }| WrittenSecret {
                name,
                value,
                file: server_files::name_of(&path).into(),
            }));
        }
        learned.written = written.into();
        learned
    }

    /// Every run of the same command knows these, so a leak of one replays.
    pub fn written(&self) -> &[WrittenSecret] {
        &self.written
    }

    /// Takes in a file that a probe saw the server load.
    pub fn note_source(&self, path: &Path) {
        let text = ServerFile::read(path).map(|file| file.text);
        for found in written::in_source(&text.unwrap_or_default(), true) {
            self.add(&found);
        }
    }

    /// Takes in a message that leaks a secret. Others may come with it, as in a dump of the environment.
    pub fn note_neighbours(&self, message: &str) {
        for (name, value) in shown::neighbours_in(message, LONGEST_SECRET) {
            self.keep(&name, &value, Secret::as_written);
        }
    }

    /// Whether it is kept, now or from before.
    pub(super) fn add(&self, found: &Credential) -> bool {
        self.keep(&found.name, &found.value, Secret::new)
    }

    fn keep(&self, name: &str, value: &str, spell: fn(String, String) -> Secret) -> bool {
        let mut all = self.all.write().unwrap_or_else(PoisonError::into_inner);
        if all.iter().any(|known| known.value == value) {
            return true;
        }
        let namesakes = all.iter().filter(|known| known.name == name).count();
        let has_room =
            all.len() < MOST_SECRETS && namesakes < MOST_PER_NAME && value.len() <= LONGEST_SECRET;
        all.extend(has_room.then(|| spell(name.into(), value.into())));
        has_room
    }

    pub(super) fn all(&self) -> RwLockReadGuard<'_, Vec<Secret>> {
        self.all.read().unwrap_or_else(PoisonError::into_inner)
    }
}
