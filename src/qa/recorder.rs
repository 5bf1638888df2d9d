//! Listens to the campaign: keeps the raw transcript, and what the later steps need of it.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::case::samples;
use crate::case::transcript::{Ending, Exchange, Exit, Transcript};
use crate::case::{Case, Step};
use crate::protocol::catalog::Listing;
use crate::secrets::Redactor;
use crate::text;

const LONGEST_FRAME: usize = 1 << 20;
const LONGEST_TRANSCRIPT: usize = 64 << 20;

pub struct Recorder {
    redactor: Redactor,
    cases: u64,
    /// `transcript.jsonl`.
    pub transcript: String,
    pub pages: Vec<(Listing, Value)>,
    /// Calls, reads and prompts that succeeded in the first revision.
    pub successes: Vec<Case>,
    /// The MIME types that each resource was read with.
    pub mime_types: HashMap<String, Vec<Value>>,
    pub first_stderr: String,
    /// How the server ended when its input was closed; the inner `None` if it did not.
    pub closed: Option<Option<Exit>>,
}

impl Recorder {
    pub fn new(redactor: Redactor) -> Self {
        Self {
            redactor,
            cases: 0,
            transcript: String::new(),
            pages: Vec::new(),
            successes: Vec::new(),
            mime_types: HashMap::new(),
            first_stderr: String::new(),
            closed: None,
        }
    }

    pub fn record(&mut self, transcript: &Transcript) {
        self.cases += 1;
        self.write_down(transcript);
        if self.cases == 1 {
            self.first_stderr = text::last_lines(&transcript.stderr, 10);
        }
        if let Some(Ending::Closed(exit)) = transcript.ending {
            self.closed = Some(exit);
        }
        for (sent, reply) in transcript.answered().filter(|(sent, _)| sent.is_owed()) {
            let Some(result) = reply.success().filter(|_| transcript.has_worked(sent)) else {
                continue;
            };
            self.pages
                .extend(Listing::of(sent.method()).map(|listing| (listing, result.clone())));
            if let Some(uri) = sent.params()["uri"].as_str() {
                let contents = crate::protocol::catalog::items(&result["contents"]).iter();
                self.mime_types.insert(
                    uri.into(),
                    contents
                        .map(|content| content["mimeType"].clone())
                        .collect(),
                );
            }
            self.keep_success(sent, transcript);
        }
    }

    /// The first for each item: later ones are wrong on purpose.
    fn keep_success(&mut self, sent: &Exchange, transcript: &Transcript) {
        let is_for_same_item = |case: &Case| {
            let earlier = case.steps.first().and_then(Step::payload);
            earlier.is_some_and(|earlier| {
                ["name", "uri"]
                    .iter()
                    .all(|key| earlier[key] == sent.params()[key])
            })
        };
        // It is played again alone, where no set-up has been made.
        let stands_alone = sent.step() == Some(0) && !samples::is_named_in(&sent.quote());
        if ["tools/call", "resources/read", "prompts/get"].contains(&sent.method())
            && stands_alone
            && self
                .successes
                .first()
                .is_none_or(|first| first.revision == transcript.revision)
            && !self.successes.iter().any(is_for_same_item)
        {
            let params = crate::case::shorthand::literal(sent.params().clone());
            self.successes.push(Case::new(
                transcript.revision,
                [Step::request(sent.method(), params)],
            ));
        }
    }

    fn write_down(&mut self, transcript: &Transcript) {
        let mut received = transcript.received.iter().peekable();
        for count in 0..=transcript.exchanges.len() {
            while let Some(line) = received.next_if(|line| line.after <= count) {
                self.line(transcript, "received", &line.text);
            }
            if let Some(sent) = transcript.exchanges.get(count) {
                let is_cut = sent.head.len() < sent.size && !sent.message.is_null();
                let frame = if is_cut {
                    sent.message.to_string()
                } else {
                    text::head(&sent.head, LONGEST_FRAME)
                };
                self.line(transcript, "sent", &frame);
            }
        }
        if !transcript.stderr.is_empty() {
            self.line(transcript, "stderr", &transcript.stderr);
        }
        if let Some(ending) = &transcript.ending {
            self.line(transcript, "ended", &described(ending));
        }
    }

    fn line(&mut self, transcript: &Transcript, event: &str, content: &str) {
        if self.transcript.len() < LONGEST_TRANSCRIPT {
            let text = self.redactor.text(&text::clip(content, LONGEST_FRAME));
            let line = json!({"case": self.cases, "revision": transcript.revision.date(), "event": event, "text": text});
            self.transcript.push_str(&format!("{line}\n"));
        }
    }
}

pub fn described(ending: &Ending) -> String {
    match ending {
        Ending::Exited(exit) => format!("the server ended with {exit}"),
        Ending::Closed(Some(exit)) => {
            format!("the server ended with {exit} when its input was closed")
        }
        Ending::Closed(None) => "the server went on running when its input was closed".into(),
        Ending::OutOfMemory(_) => "the server reached the memory cap".into(),
        _ => "the server stopped answering".into(),
    }
}
