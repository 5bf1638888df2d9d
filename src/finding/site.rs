//! The place in a server's code that names a fault.

use std::fmt;

use crate::secrets::Redactor;
use crate::text;

/// In characters, for the whole text of a cause.
pub const LONGEST_CAUSE: usize = 300;
const SEEN_AT: &str = "seen at ";

/// Ids are hashed from what `Display` writes, so that must not change. A part that is not known is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Site {
    pub witness: Witness,
    /// The class of the exception.
    pub exception: String,
    /// Without its folder.
    pub file: String,
    pub function: String,
    /// The text of the line.
    pub source: String,
    /// Only where a trace has no source.
    pub line: Option<usize>,
    /// What an SDK's frame has called.
    pub callee: String,
}

/// What showed a site.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Witness {
    /// A stack trace that the server printed or sent.
    #[default]
    Trace,
    Probe,
}

impl Site {
    /// With as much of its source as a cause has room for.
    pub fn clipped(self) -> Self {
        let length = |text: &str| text.chars().count();
        let excess = length(&self.to_string()).saturating_sub(LONGEST_CAUSE);
        let source = text::clip(&self.source, length(&self.source).saturating_sub(excess));
        Self { source, ..self }
    }

    /// The file, or else the function.
    pub fn place(&self) -> &str {
        match self.file.is_empty() {
            true => &self.function,
            false => &self.file,
        }
    }

    pub fn with_line(&self, line: Option<usize>) -> Self {
        Self {
            line,
            ..self.clone()
        }
    }

    pub fn masked(&self, redactor: &Redactor) -> Self {
        let mut site = self.clone();
        for part in [
            &mut site.exception,
            &mut site.file,
            &mut site.function,
            &mut site.source,
            &mut site.callee,
        ] {
            *part = redactor.text(part);
        }
        site
    }

    /// Reads what `Display` writes for a probe's site.
    pub(super) fn from_stored_of_probe(stored: &str) -> Option<Self> {
        let rest = stored.strip_prefix(SEEN_AT)?;
        let (place, source) = rest
            .split_once(": ")
            .unwrap_or((rest.trim_end_matches(':'), ""));
        let (file, function) = place.rsplit_once(' ').unwrap_or((place, ""));
        Some(Self {
            witness: Witness::Probe,
            file: file.into(),
            function: function.into(),
            source: source.into(),
            ..Self::default()
        })
    }

    /// Reads what `Display` writes for a trace's site. Nothing unless a word has a dot, as a file's name does.
    pub(super) fn from_stored_of_trace(stored: &str) -> Option<Self> {
        let words: Vec<_> = stored.split(' ').collect();
        let at = words.iter().position(|word| word.contains('.'))?;
        let (file, rest) = (words[at], &words[at + 1..]);
        let site = Self {
            exception: words[..at].join(" "),
            file: file.into(),
            ..Self::default()
        };
        let number = rest.iter().rposition(|word| word.parse::<usize>().is_ok());
        let site = match number.filter(|_| !file.ends_with(".py")) {
            Some(at) => Self {
                function: rest[..at].join(" "),
                line: rest[at].parse().ok(),
                callee: rest[at + 1..].join(" "),
                ..site
            },
            None => Self {
                function: rest.first().copied().unwrap_or_default().into(),
                source: rest.get(1..).unwrap_or_default().join(" "),
                ..site
            },
        };
        (site.to_string() == stored).then_some(site)
    }
}

impl fmt::Display for Site {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (file, function, source) = (&self.file, &self.function, &self.source);
        let text = match self.witness {
            Witness::Probe => format!("{SEEN_AT}{file} {function}: {source}"),
            Witness::Trace => {
                let line = self.line.map(|line| line.to_string()).unwrap_or_default();
                let mut parts = vec![
                    &*self.exception,
                    file,
                    function,
                    source,
                    &line,
                    &self.callee,
                ];
                parts.retain(|part| !part.is_empty());
                parts.join(" ")
            }
        };
        formatter.write_str(text.trim_end())
    }
}
