//! Reads from the registry's `server.json` which secrets a server cannot start without.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::protocol::catalog::items;
use crate::secrets::is_secret_name;
use crate::text_file::read_json;

const FILE_NAME: &str = "server.json";
/// From `build/src/index.js` up to its package.
const FOLDERS_ABOVE_SCRIPT: usize = 3;

/// Looks in `folder`, in the package of the command's script, and in the `named` files.
/// A file that cannot be read requires nothing: it may be another program's, and `qa` reports it.
pub fn required_secrets(command: &[String], folder: &Path, named: Vec<PathBuf>) -> Vec<String> {
    if command.is_empty() {
        return Vec::new();
    }
    let paths = command
        .iter()
        .filter_map(|word| folder.join(word).canonicalize().ok());
    let of_scripts = paths.filter(|path| path.is_file()).filter_map(|script| {
        let above = script.ancestors().skip(1).take(FOLDERS_ABOVE_SCRIPT);
        above
            .map(|folder| folder.join(FILE_NAME))
            .find(|file| file.is_file())
    });
    let files = [folder.join(FILE_NAME)]
        .into_iter()
        .chain(of_scripts)
        .chain(named);
    let mut names = Vec::new();
    for document in files.filter_map(|file| read_json(&file).ok()) {
        for package in items(&document["packages"]) {
            let variables = member(package, "environmentVariables", "environment_variables");
            names.extend(items(variables).iter().filter_map(required_secret));
        }
    }
    names.sort();
    names.dedup();
    names
}

fn required_secret(variable: &Value) -> Option<String> {
    let name = variable["name"].as_str()?;
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let is_secret = member(variable, "isSecret", "is_secret").as_bool();
    let is_wanted = member(variable, "isRequired", "is_required") == true
        && is_secret.unwrap_or_else(|| is_secret_name(name))
        && !name.is_empty()
        && name.chars().all(is_plain);
    is_wanted.then(|| name.into())
}

/// Early versions of the format had their names in snake case.
fn member<'a>(holder: &'a Value, name: &str, older: &str) -> &'a Value {
    holder.get(name).unwrap_or(&holder[older])
}
