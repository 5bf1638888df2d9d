//! Other paths for an argument that takes one: with another extension, absolute, or of a file that exists.

use serde_json::{Value, json};

use super::attempt::Situation;
use super::clues::{extensions, falling};
use crate::case::{samples, shorthand};
use crate::generate::guided::facts::stems;
use crate::generate::guided::marks::MARK;
use crate::generate::guided::places::{PayloadLeaf, is_path};
use crate::generate::value::is_among;

const MOST_EXTENSIONS: usize = 3;

/// `old` is the value as the server read it.
pub fn other_paths(situation: &Situation, place: &PayloadLeaf, old: &str) -> Vec<(Value, f64)> {
    let Situation {
        knowledge,
        known,
        attempt,
    } = situation;
    let description = known.description_of(&place.name);
    let tells_of = |text: &str, cues: &[&str]| stems(text).iter().any(|one| is_among(one, cues));
    let is_told = |text| tells_of(text, &["path", "file", "directory", "folder", "filename"]);
    let likelihood = match () {
        () if is_path(&place.name) || is_told(description) => 1.0,
        () if is_told(&attempt.message) || !extensions(&attempt.message).is_empty() => 0.5,
        () => return Vec::new(),
    };
    let texts = [
        (&*attempt.message, 10.0),
        (description, 8.0),
        (known.description(), 5.0),
        (&*knowledge.instructions, 5.0),
    ];
    let wants_absolute = old.starts_with('/')
        || (texts.iter()).any(|(text, _)| text.to_lowercase().contains("absolute"));
    let (absolute, relative) = if wants_absolute {
        (1.0, 0.2)
    } else {
        (0.6, 1.0)
    };
    let mut all = Vec::new();
    let mut add = |root: usize, name: Value, weight: f64| {
        if knowledge.root(root).is_some() {
            let inside = match &name {
                Value::String(name) => vec![shorthand::root(root), format!("/{name}").into()],
                _ => vec![shorthand::root(root), "/".into(), name.clone()],
            };
            all.push((shorthand::join(inside), weight * absolute * likelihood));
        }
        all.push((name, weight * relative * likelihood));
    };

    let own = extensions(old).pop();
    let mut named: Vec<_> = own.map(|own| (own, 6.0)).into_iter().collect();
    for (text, weight) in texts {
        let others = extensions(text).into_iter().filter(|one| Some(*one) != own);
        named.extend(others.take(MOST_EXTENSIONS).zip(falling(weight)));
    }
    let is_missing = tells_of(&attempt.message, &["exist", "found", "enoent", "such"]);
    for (extension, weight) in &named {
        add(0, json!(format!("{MARK}.{extension}")), *weight);
        if knowledge.has_samples && samples::content(extension).is_some() {
            let weight = weight * if is_missing { 1.2 } else { 0.6 };
            add(0, shorthand::sample(extension), weight);
        }
    }
    let words = stems(&format!("{} {description} {}", place.name, known.tool.name));
    let is_picture = |word: &String| is_among(word, &["image", "picture", "photo"]);
    let kinds = samples::extensions().filter(|_| knowledge.has_samples);
    for (extension, weight) in kinds.zip(falling(1.0)) {
        let is_meant = words.iter().any(|word| word == extension)
            || (extension == "png" && words.iter().any(is_picture));
        let weight = if is_meant { 9.0 } else { weight };
        add(0, shorthand::sample(extension), weight);
    }
    for ((root, name), weight) in knowledge.files.iter().zip(falling(1.0)) {
        let is_meant = named.iter().any(|(extension, _)| name.ends_with(extension));
        add(
            *root,
            json!(name),
            weight * if is_meant { 7.0 } else { 3.0 },
        );
    }
    add(0, json!(MARK), 3.0);
    let folders = (0..knowledge.roots.len().max(1)).filter(|at| knowledge.root(*at).is_some());
    let is_for_folder = words.iter().any(|word| {
        let cues = ["dir", "directory", "folder", "repo", "repository", "root"];
        is_among(word, &cues)
    });
    let weight = likelihood * if is_for_folder { 10.0 } else { 3.0 };
    all.extend(folders.map(|index| (shorthand::root(index), weight)));
    all
}
