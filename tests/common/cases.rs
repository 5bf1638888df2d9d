//! The saved cases of `tests/cases`, which spare a test the search for its finding.

use std::fs;

use serde_json::Value;

use super::{Run, Scratch, in_repository};

/// A run that plays the corpus, and searches as little as it can.
pub const PLAY_CORPUS: &str = "fuzz --seed 1 --cases 1 --coverage off --tools * --max-frame 128KiB";

/// `tests/cases/NAME.json`.
#[track_caller]
pub fn saved(name: &str) -> Value {
    let path = in_repository(&format!("tests/cases/{name}.json"));
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
    text.parse().unwrap()
}

/// The rule behind a reproducer's finding, with which its symptom starts. None if it records none.
pub fn rule_of(reproducer: &Value) -> Option<&str> {
    reproducer["finding"]["symptom"].as_str()?.split(' ').next()
}

/// Each id that a baseline may know a finding by.
pub fn ids_of(finding: &Value) -> impl Iterator<Item = &Value> {
    let others = finding["other_ids"].as_array().into_iter().flatten();
    others.chain([&finding["id"], &finding["former_id"]])
}

impl Scratch {
    /// Puts a saved reproducer in the corpus, as an earlier run would have left it. Gives its id.
    pub fn know(&self, name: &str) -> String {
        let case = saved(name);
        let id = case["finding"]["id"].as_str().unwrap();
        self.write(&format!("corpus/{id}.json"), case.to_string());
        id.into()
    }

    /// Puts a saved case in the corpus as if written by hand, so that what it shows is a new finding.
    pub fn suggest(&self, name: &str) {
        let mut case = saved(name);
        case.as_object_mut().unwrap().remove("finding");
        let name = name.replace('/', "-");
        self.write(&format!("corpus/suggested-{name}.json"), case.to_string());
    }

    /// Leaves in the corpus only what the runs have put there.
    pub fn forget_suggestions(&self) {
        for stem in self.stems("corpus") {
            if stem.starts_with("suggested-") {
                fs::remove_file(self.path(&format!("corpus/{stem}.json"))).unwrap();
            }
        }
    }
}

impl Run {
    /// A replay of so many reproducers, each of which showed the very failure that it records.
    #[track_caller]
    pub fn expect_recorded_failures(&self, count: usize) -> &Self {
        self.expect_status(1)
            .expect_words(&format!(": {count} failing"));
        assert!(
            !self.stdout.contains("not the recorded failure"),
            "{}",
            self.stdout
        );
        self
    }
}
