//! `--upstream`: whether there is a stand-in, and the files that describe the APIs.

use std::cell::LazyCell;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use serde_json::Value;

use super::yaml;
use crate::generate::upstream::{Description, Labels};
use crate::server_files::loaded_files;
use crate::text_file::{read_json, read_text};

pub fn is_off(values: &[PathBuf]) -> bool {
    values.iter().any(|value| value.as_os_str() == "off")
}

pub fn is_file(value: &Path) -> bool {
    value.as_os_str() != "off" && value.as_os_str() != "auto"
}

pub fn description(values: &[PathBuf], command: &[&OsStr]) -> anyhow::Result<Description> {
    let mut description = Description::default();
    let labels = LazyCell::new(|| {
        let files = loaded_files(command);
        Labels::of_code(
            files
                .iter()
                .filter(|one| one.is_code())
                .map(|one| &*one.text),
        )
    });
    for path in values.iter().filter(|value| is_file(value)) {
        let added = description.add(document_in(path)?, &labels);
        added.map_err(|mistake| anyhow!("{}: {mistake}", path.display()))?;
    }
    Ok(description)
}

pub fn document_in(path: &Path) -> anyhow::Result<Value> {
    if path
        .extension()
        .is_some_and(|ending| ending == "json" || ending == "har")
    {
        return Ok(read_json(path)?);
    }
    yaml::parse(&read_text(path)?)
        .map_err(|error| anyhow!("{}: {error}; correct the YAML there", path.display()))
}
