//! What the oracles know of a server besides the transcript.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use super::compat::{ListedBreach, breaches_in};
use super::program_text::ProgramText;
use super::secret::{Compiled, Guarded};
use crate::case::transcript::Transcript;
use crate::protocol::catalog::Catalog;
use crate::protocol::clients::Client;
use crate::schema::tools::ToolSchemas;
use crate::secrets::{LearnedSecrets, OWN_CREDENTIAL, credentials_in};
use crate::source::Sources;

/// Judges transcripts of one server in one revision.
#[derive(Clone)]
pub struct Oracle {
    pub catalog: Catalog,
    pub schemas: Arc<HashMap<String, ToolSchemas>>,
    /// The largest frame that the maintainer says the server takes.
    pub frame_limit: Option<usize>,
    /// What these refuse is a finding.
    pub clients: Vec<Client>,
    pub(super) listed_breaches: Arc<[ListedBreach]>,
    pub program: ProgramText,
    pub sources: Sources,
    /// Those that are known before a case is played. The canary comes first.
    secrets: Vec<Guarded>,
    observed: Compiled,
    /// Gets the secrets that are sent along with a leaked one, for the output to mask.
    pub(super) learned: LearnedSecrets,
}

impl Oracle {
    /// `canary` is the random part of the secret that was planted in the server's environment.
    pub fn new(catalog: Catalog, canary: Option<&str>) -> Self {
        let schemas = ToolSchemas::of(&catalog).into();
        Self {
            clients: Vec::new(),
            listed_breaches: breaches_in(&catalog.tools).into(),
            catalog,
            schemas,
            frame_limit: None,
            learned: LearnedSecrets::default(),
            observed: Compiled::default(),
            program: ProgramText::default(),
            sources: Sources::default(),
            secrets: Vec::from_iter(canary.and_then(|canary| Guarded::new("", canary, None))),
        }
    }

    /// Also looks out for the credentials among these settings, and in the server's files.
    pub fn guard(&mut self, settings: &[(String, String)], learned: &LearnedSecrets) {
        for (name, value) in settings {
            let credentials = credentials_in(name, value);
            let given = credentials
                .iter()
                .filter_map(|one| Guarded::new(name, one, None));
            self.secrets.extend(given);
        }
        let written = learned.written().iter();
        (self.secrets)
            .extend(written.filter_map(|one| Guarded::new(&one.name, &one.value, Some(&one.file))));
        self.learned = learned.clone();
    }

    /// All that the process of `transcript` must keep to itself.
    pub(super) fn secrets_of(&self, transcript: &Transcript) -> Cow<'_, [Guarded]> {
        let mut all = Cow::from(&self.secrets);
        for secret in &*transcript.credentials {
            all.to_mut()
                .extend(self.observed.of(OWN_CREDENTIAL, secret));
        }
        all
    }
}
