//! The two folders that we share with a server process: their names, and the scripts in one.

use crate::case::answer::UNSET_MEMBERS;

/// Where a sandboxed server sees the two folders. No server has a reason to serve either.
pub const PROBES_INSIDE: &str = "/.shakedown";
pub const CANARIES_INSIDE: &str = "/shakedown-canary";

/// Their names as we see them.
pub const PROBES: &str = "probes";
pub const CANARIES: &str = "canary";

/// The certificate of the stand-in's authority, in the folder for probes.
pub const AUTHORITY: &str = "authority.pem";
pub const JAVA_TRUST_STORE: &str = "authority.jks";

macro_rules! script {
    ($folder:literal, $name:literal) => {
        ($name, include_str!(concat!($folder, "/", $name)))
    };
}

/// What is in the folder for probes, by name.
pub const SCRIPTS: &[(&str, &str)] = &[
    script!("python", "shakedown_activities.py"),
    script!("python", "shakedown_answers.py"),
    script!("python", "shakedown_cache.py"),
    script!("python", "shakedown_clauses.py"),
    script!("python", "shakedown_environment.py"),
    script!("python", "shakedown_events.py"),
    script!("python", "shakedown_exceptions.py"),
    script!("python", "shakedown_flags.py"),
    script!("python", "shakedown_heap.py"),
    script!("python", "shakedown_instrument.py"),
    script!("python", "shakedown_loading.py"),
    script!("python", "shakedown_log.py"),
    script!("python", "shakedown_network.py"),
    script!("python", "shakedown_ownership.py"),
    script!("python", "shakedown_probe.py"),
    script!("python", "shakedown_sinks.py"),
    script!("python", "shakedown_template.py"),
    script!("python", "shakedown_types.py"),
    script!("python", "shakedown_watchpoints.py"),
    script!("python", "shakedown_words.py"),
    script!("python", "sitecustomize.py"),
    script!("node", "activities.cjs"),
    script!("node", "answers.cjs"),
    script!("node", "coverage.cjs"),
    script!("node", "events.cjs"),
    script!("node", "exceptions.cjs"),
    script!("node", "frames.cjs"),
    script!("node", "heap.cjs"),
    script!("node", "loading.cjs"),
    script!("node", "network.cjs"),
    script!("node", "preload.cjs"),
    script!("node", "questions.cjs"),
    script!("node", "sinks.cjs"),
    script!("node", "zod.cjs"),
    ("unset_members", UNSET_MEMBERS),
];
