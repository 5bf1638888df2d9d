//! Finds the OpenAPI documents that are installed with a server: in its own package, and in those that it depends on.

use std::path::{Path, PathBuf};

use crate::generate::upstream::{Description, Labels};
use crate::options::document_in;
use crate::source::Sources;
use crate::text_file::read_json;

const MOST_VISITED: usize = 5000;
const MOST_DOCUMENTS: usize = 16;
const DEEPEST: usize = 3;
const NAMES: [&str; 3] = ["openapi", "swagger", "api-spec"];

/// For a server that is up, so that a probe has seen its files.
pub fn find(sources: &Sources) -> Description {
    let mut description = Description::default();
    let own = sources.first_own_file().and_then(|file| package_of(&file));
    let packages = own
        .iter()
        .flat_map(|own| [own.clone()].into_iter().chain(dependencies_of(own)));
    let files = packages.flat_map(files_in).take(MOST_VISITED);
    let documents = files.filter(|file| is_named_so(file) && sources.is_visible(file));
    for document in documents
        .take(MOST_DOCUMENTS)
        .flat_map(|file| document_in(&file))
    {
        // Nobody has asked for it, so one that cannot be used is no error.
        if document.get("openapi").is_some() {
            let _ = description.add(document, &Labels::default());
        }
    }
    description
}

/// The nearest folder with a manifest, or that of an installed Python package.
fn package_of(file: &Path) -> Option<PathBuf> {
    let is_top = |folder: &&Path| {
        let is_installed = folder
            .parent()
            .is_some_and(|it| it.ends_with("site-packages"));
        is_installed
            || ["package.json", "pyproject.toml"]
                .iter()
                .any(|it| folder.join(it).is_file())
    };
    let nearest = file.ancestors().skip(1).take(1 + DEEPEST).find(is_top);
    nearest.or(file.parent()).map(Path::to_owned)
}

fn dependencies_of(package: &Path) -> Vec<PathBuf> {
    let manifest = read_json(&package.join("package.json")).unwrap_or_default();
    let names = manifest["dependencies"].as_object().into_iter().flatten();
    let installed = |name: &String| {
        let mut places = package
            .ancestors()
            .map(|it| it.join("node_modules").join(name));
        places.find(|place| place.is_dir())
    };
    names.filter_map(|(name, _)| installed(name)).collect()
}

fn files_in(package: PathBuf) -> impl Iterator<Item = PathBuf> {
    let mut walk = ignore::WalkBuilder::new(package);
    // A build's output is often ignored, and is what runs.
    walk.standard_filters(false)
        .hidden(true)
        .max_depth(Some(DEEPEST));
    walk.filter_entry(|entry| entry.depth() == 0 || entry.file_name() != "node_modules");
    walk.sort_by_file_name(Ord::cmp)
        .build()
        .flatten()
        .map(ignore::DirEntry::into_path)
}

fn is_named_so(file: &Path) -> bool {
    let name = file
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    NAMES.iter().any(|part| name.contains(part))
        && [".json", ".yaml", ".yml"]
            .iter()
            .any(|ending| name.ends_with(ending))
}
