//! What a run knows of working calls before it begins: stored recipes and answers, and the project's README and tests.

use std::path::Path;
use std::sync::Arc;

use super::installed_apis;
use crate::corpus::{learned_api, recipes};
use crate::generate::guided::unlock::Documented;
use crate::generate::upstream::learned::LearnedApi;
use crate::qa::files;
use crate::settings::Settings;
use crate::text_file::read_text;

const MOST_VISITED: usize = 3000;
const MOST_FILES: usize = 60;
const LARGEST_FILE: u64 = 128 << 10;
const DEEPEST: usize = 4;

pub fn add_to(settings: &mut Settings, project: &Path) {
    settings.recipes = Some(settings.corpus.join(recipes::FOLDER));
    settings.learned_api_file = Some(learned_api::file_in(&settings.corpus));
    let sources = settings.sources.clone();
    settings.learned_api = LearnedApi::with_installed(move || installed_apis::find(&sources));
    let all = files::walk(project, |entry| {
        entry.depth() <= DEEPEST && entry.file_name() != "node_modules"
    });
    let ranked = |file: std::path::PathBuf| Some((rank(file.strip_prefix(project).ok()?)?, file));
    let mut wanted: Vec<_> = all.take(MOST_VISITED).filter_map(ranked).collect();
    wanted.retain(|(_, file)| file.metadata().is_ok_and(|one| one.len() <= LARGEST_FILE));
    wanted.sort();
    let (mut documented, redactor) = (Documented::default(), settings.redactor());
    for (_, file) in wanted.iter().take(MOST_FILES) {
        documented.read(&read_text(file).unwrap_or_default(), &redactor);
    }
    settings.documented = Arc::new(documented);
}

/// The README comes first, then the tests, which also have calls that are meant to fail.
fn rank(file: &Path) -> Option<u8> {
    let path = file.to_string_lossy().to_lowercase();
    let is_test = path.contains("test") || path.contains(".spec.");
    match file.extension()?.to_str()? {
        "md" | "rst" if path.starts_with("readme") => Some(0),
        "md" | "rst" if path.starts_with("doc") => Some(1),
        "py" | "js" | "mjs" | "ts" | "go" | "rs" if is_test => Some(2),
        _ => None,
    }
}
