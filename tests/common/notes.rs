//! The notes server of `tests/fixtures/qa`, in a scratch checkout.

use std::fs;

use serde_json::Value;

use super::{PYTHON, Run, Scratch, in_repository};

pub fn fixture(name: &str) -> String {
    fs::read_to_string(in_repository(&format!("tests/fixtures/qa/{name}"))).unwrap()
}

/// `text` with its first `old` replaced. A fixture that has changed must not make a test empty.
#[track_caller]
pub fn edited(text: &str, old: &str, new: &str) -> String {
    assert!(text.contains(old), "{old:?} is not in the fixture");
    text.replacen(old, new, 1)
}

pub fn server() -> Vec<String> {
    vec![PYTHON.clone(), "-S".into(), "server.py".into()]
}

/// A checkout whose server offers the notes, as `change` leaves them.
pub fn checkout_with(change: impl FnOnce(&mut Value)) -> Scratch {
    let (scratch, mut offer) = (
        Scratch::new(),
        fixture("offer.json").parse::<Value>().unwrap(),
    );
    change(&mut offer);
    scratch.write("offer.json", format!("{offer:#}"));
    scratch.write("server.py", fixture("server.py"));
    scratch
}

pub fn checkout() -> Scratch {
    checkout_with(|_| {})
}

impl Scratch {
    /// The release check of the notes server, which calls every tool with or without a sandbox.
    pub fn qa(&self, arguments: &str) -> Run {
        self.run(&format!("qa --tools * {arguments}"), &server())
    }
}

impl Run {
    #[track_caller]
    pub fn expect_verdict(&self, verdict: &str, status: i32) -> &Self {
        assert_eq!(
            self.expect_status(status).report["verdict"],
            verdict,
            "\n{}",
            self.stdout
        );
        self
    }

    #[track_caller]
    pub fn expect_gap(&self, words: &str) -> &Self {
        let gaps = self.report["missing_evidence"].as_array().unwrap();
        assert!(
            gaps.iter().any(|gap| gap.as_str().unwrap().contains(words)),
            "{words:?} is not in {gaps:#?}"
        );
        self
    }

    /// One column of the parity table.
    pub fn parity(&self, column: &str) -> Vec<&str> {
        self.report["parity"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row[column].as_str().unwrap())
            .collect()
    }
}
