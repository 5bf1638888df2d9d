//! What has been learned of the server's APIs, as an OpenAPI document in the corpus.

use std::path::{Path, PathBuf};

use super::{CorpusError, write_atomically};
use crate::generate::upstream::learned::LearnedApi;
use crate::secrets::Redactor;
use crate::text_file::read_json;

pub fn file_in(corpus: &Path) -> PathBuf {
    corpus.join("apis").join("learned.json")
}

pub fn load(file: &Path, api: &LearnedApi) -> Result<(), CorpusError> {
    if !file.exists() {
        return Ok(());
    }
    let path = file.into();
    (api.take_in(&read_json(file)?)).map_err(|problem| CorpusError::Format { path, problem })
}

pub fn save(file: &Path, api: &LearnedApi, redactor: &Redactor) {
    if let Some(document) = api.to_document() {
        // A document that cannot be stored costs only the time to learn it again.
        let _ = write_atomically(file, &redactor.text(&format!("{document:#}\n")));
    }
}
