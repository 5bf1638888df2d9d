//! Offers every probe to a server through its environment.

use std::ffi::OsString;
use std::process::Command;

use serde_json::Value;

#[cfg(target_os = "linux")]
use super::afl::AflSegment;

/// The variables that offer the probes, each with what is put in front of its value and the separator.
#[derive(Default)]
pub struct ProbeOffer {
    additions: Vec<(&'static str, String, &'static str)>,
    #[cfg(target_os = "linux")]
    _map: Option<AflSegment>,
}

impl ProbeOffer {
    /// Adds the probes to `command`, which must have its environment and any sandbox by now.
    /// `folder` is where the server finds their scripts.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn make(command: &mut Command, folder: &str, is_sandboxed: bool) -> Self {
        let mut offer = Self::default();
        offer.additions.extend(script_variables(folder));
        #[cfg(target_os = "linux")]
        if let Some(map) = AflSegment::for_command(command, is_sandboxed) {
            let variables = map.variables().map(|(name, value)| (name, value, ""));
            offer.additions.extend(variables);
            offer._map = Some(map);
        }
        for (name, added, separator) in &offer.additions {
            put_in_front(command, name, added, separator);
        }
        offer
    }

    /// What was added to each variable, for a probe to take out again.
    pub fn additions(&self) -> Value {
        let additions = self.additions.iter();
        additions
            .map(|(name, added, _)| (*name, added.as_str()))
            .collect()
    }
}

/// Has Python and Node load the scripts in `folder` as they start.
fn script_variables(folder: &str) -> impl Iterator<Item = (&'static str, String, &'static str)> {
    let between_paths = if cfg!(windows) { ";" } else { ":" };
    let script = Value::from(format!("{folder}/preload.cjs"));
    let of_node = ("NODE_OPTIONS", format!("--require {script}"), " ");
    [("PYTHONPATH", folder.into(), between_paths)]
        .into_iter()
        .chain(cfg!(unix).then_some(of_node))
}

pub fn offer_scripts(command: &mut Command, folder: &str) {
    for (name, added, separator) in script_variables(folder) {
        put_in_front(command, name, &added, separator);
    }
}

/// Adds to a variable of `command`. With no separator, replaces it.
pub fn put_in_front(command: &mut Command, name: &str, added: &str, separator: &str) {
    let mut value = OsString::from(added);
    let old = command.get_envs().find(|(known, _)| *known == name);
    if let Some((_, Some(old))) = old.filter(|_| !separator.is_empty()) {
        value.extend([separator.as_ref(), old]);
    }
    command.env(name, value);
}
