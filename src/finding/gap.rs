//! Missing evidence: what a run could not check, and why.

use std::fmt;
use std::path::PathBuf;

use super::release_gap::ReleaseGap;
use crate::case::upstream::Obstacle;
use crate::protocol::catalog::Listing;
use crate::source::Unwatched;
use crate::text::{clip, counted};

#[derive(Clone, Debug, PartialEq)]
pub enum Gap {
    BoundariesLeft,
    CanariesLeft,
    AnswersLeft,
    PropertiesLeft,
    /// One of the user's, with the reason.
    PropertyUntested(String, String),
    PropertyMistaken(String, String),
    PropertyUnsettled(String),
    NoProcess,
    /// The server stopped opening sessions.
    EndedEarly {
        can_be_restarted: bool,
    },
    DeadlineReached,
    /// The title of a violation that counts only once it is proved, which the run had no time for.
    Unsettled(String),
    /// A fault that the search saw, and that so many plays on a fresh server did not show.
    Unconfirmed {
        title: String,
        id: String,
        tries: u32,
    },
    /// The title of a hang that no fresh server showed.
    NotSeenAgain(String),
    /// The title of a violation.
    OnlyWithProbes(String),
    StartsOnlyWithoutProbes,
    NotWatched(Unwatched),
    /// The method of a list.
    ListUnfinished(&'static str),
    /// The method of the requests.
    RepliesReadInPart(String),
    ResourcesOnRealHosts(usize),
    NotReplayed {
        reproducer: PathBuf,
        reason: String,
    },
    /// So many reproducers passed, but only on a process that had seen others.
    PassedOnUsedServer(usize),
    Unsaved(PathBuf),
    /// The reason.
    FailingCallNotMade(String),
    NoSandbox {
        reason: String,
        are_tools_named: bool,
    },
    ShellTextWithheld,
    /// The tool, or the method for a prompt or a resource.
    StoppedAtInjection(String),
    NoSession,
    Interrupted,
    StillRunning,
    ToolsLeftOut {
        tools: Vec<String>,
        reason: String,
    },
    /// They were all refused in the same words.
    ToolsNeverSucceeded {
        tools: Vec<String>,
        calls: u64,
        /// To the call of the first that got furthest.
        answer: String,
        /// The arguments that the answer objects to.
        refused: Vec<String>,
        /// That call, as a line for the `[examples]` table.
        example: Option<String>,
    },
    /// They had a success, and none that came again.
    ToolsNotRepeated(Vec<String>),
    ToolsNotReached(Vec<String>),
    /// The host and the port.
    UpstreamUnserved(String, Obstacle),
    /// These tools got nothing but failures from their API.
    UpstreamUndescribed(Vec<String>),
    /// A part of a file of `--upstream`, with its place and what is wrong with it.
    DescriptionUnusable(String),
    StartedOnGuess,
    ServiceEnded,
    /// The port on loopback that nothing listened on.
    ServiceMissing(u16),
    /// So many had no successful call, beyond those that are named.
    MoreIdleTools(usize),
    ExamplesUnused {
        tool: String,
        nearest: String,
    },
    ExampleUnfit {
        tool: String,
        problem: String,
    },
    ShardsMissing {
        numbers: Vec<usize>,
        count: usize,
    },
    ShardUnfinished {
        number: usize,
        count: usize,
    },
    DifferentCommits(Vec<String>),
    /// A benchmark sends nothing else.
    OnlyValidCalls,
    MeasurementsLeft(usize),
    /// Only the release check looks at it.
    ParityNotChecked,
    /// Only the release check tries it.
    InstallNotChecked,
    Release(ReleaseGap),
    /// The files that name them.
    OtherDependencies(Vec<String>),
    BaseCodeUnseen,
    ToolsNotCompared(Vec<String>),
    /// The tools of the differences.
    DifferencesUnsettled(Vec<String>),
    /// So many lines, and so many files that were never loaded.
    ChangeNotReached(usize, usize),
    VersionsUnknown,
    /// One that was read from `campaign.json`, and so is known only by its sentence.
    Stated(String),
}

impl Gap {
    pub const TOOLS_NOT_LISTED: Self = Self::ListUnfinished(Listing::TOOLS.method);

    /// Reads the form that files have. The verdict and the rules' results depend on these.
    pub fn from_stored(stored: String) -> Self {
        let mut telling = [
            Self::BoundariesLeft,
            Self::CanariesLeft,
            Self::AnswersLeft,
            Self::PropertiesLeft,
            Self::DeadlineReached,
            Self::TOOLS_NOT_LISTED,
            Self::EndedEarly {
                can_be_restarted: true,
            },
            Self::EndedEarly {
                can_be_restarted: false,
            },
        ]
        .into_iter();
        let known = telling.find(|gap| gap.to_string() == stored);
        known.unwrap_or(Self::Stated(stored))
    }

    /// Whether it is work that is done once, and that more budget would get through.
    pub fn is_work_left(&self) -> bool {
        matches!(
            self,
            Self::BoundariesLeft | Self::CanariesLeft | Self::AnswersLeft | Self::PropertiesLeft
        )
    }

    /// Whether every fuzzing run has it, so that it says nothing of this one.
    pub fn is_standing(&self) -> bool {
        matches!(self, Self::ParityNotChecked | Self::InstallNotChecked)
    }
}

impl From<ReleaseGap> for Gap {
    fn from(gap: ReleaseGap) -> Self {
        Self::Release(gap)
    }
}

impl serde::Serialize for Gap {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Gap {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from_stored)
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::BoundariesLeft => write!(
                out,
                "The budget ran out before every boundary case was tried; raise --time or --cases"
            ),
            Self::CanariesLeft => write!(
                out,
                "The budget ran out before every string argument was tested for injection; raise --time or --cases"
            ),
            Self::AnswersLeft => write!(
                out,
                "The budget ran out before the server had been given every kind of answer from its APIs; raise --time or --cases"
            ),
            Self::PropertiesLeft => write!(
                out,
                "The budget ran out before every tool had been checked for wrong answers; raise --time or --cases"
            ),
            Self::PropertyUntested(name, reason) => {
                write!(
                    out,
                    "The property \"{name}\" was never put to the test: {reason}"
                )
            }
            Self::PropertyUnsettled(name) => write!(
                out,
                "The property \"{name}\" was false in a case that is no finding: it did not fail again on a fresh server, or rests on an answer that was guessed for an API, which --upstream would settle"
            ),
            Self::PropertyMistaken(name, reason) => write!(
                out,
                "The property \"{name}\" could not be evaluated in some cases, at {reason}. Correct it, or guard the value with `is defined`"
            ),
            Self::NoProcess => write!(
                out,
                "Escapes, memory growth and file writes were not checked: they show only on a server that Shakedown starts"
            ),
            Self::EndedEarly {
                can_be_restarted: true,
            } => write!(
                out,
                "The search ended early: the server no longer opens a session when it is restarted"
            ),
            Self::EndedEarly { .. } => write!(
                out,
                "The search ended early: the server no longer opens a session. --restart-command would let it go on"
            ),
            Self::DeadlineReached => write!(
                out,
                "The deadline came before the work was done; raise --deadline. The next run shrinks any finding that is left unshrunk"
            ),
            Self::Unsettled(title) => write!(
                out,
                "This was suspected, and the run ended before it was proved or ruled out; a longer one would settle it: {title}"
            ),
            Self::Unconfirmed { title, id, tries } => {
                let fate = match tries {
                    0 => "there was no time to confirm it".into(),
                    _ => format!(
                        "not again in {} on a fresh server",
                        counted(tries, "attempt")
                    ),
                };
                write!(
                    out,
                    "This was seen in the search, and {fate}: {title}. `shakedown triage show {id}` has what led to it"
                )
            }
            Self::NotSeenAgain(title) => write!(
                out,
                "This was seen in the search and never on a fresh server, so the machine may have been busy; a longer --timeout would tell: {title}"
            ),
            Self::OnlyWithProbes(title) => write!(
                out,
                "This shows only with the coverage probes, so it is no finding; --coverage off avoids it: {title}"
            ),
            Self::StartsOnlyWithoutProbes => write!(
                out,
                "The search had no coverage: the server does not start with the probes"
            ),
            Self::NotWatched(code) => {
                let (name, reason) = match code {
                    Unwatched::Program(name) => (name, "the probes are for Python and Node"),
                    Unwatched::Unreadable(file) => (file, "it does not parse, or is too large"),
                    Unwatched::Bypassed(file) => {
                        (file, "it is loaded in a way that the probe does not follow")
                    }
                };
                write!(
                    out,
                    "Exceptions and coverage were not watched in {}: {reason}",
                    clip(name, 200)
                )
            }
            Self::ListUnfinished(method) => write!(
                out,
                "{method} could not be read to its last page, so some items may be untested"
            ),
            Self::RepliesReadInPart(method) => write!(
                out,
                "Some replies to {method} were read only in part, and not held against a schema: too large, too deeply nested, or with a lone surrogate or a huge number"
            ),
            Self::ResourcesOnRealHosts(count) => write!(
                out,
                "{} on real hosts: never read, as the server might fetch them",
                counted(count, "resource")
            ),
            Self::NotReplayed { reproducer, reason } => {
                write!(out, "{} was not replayed: {reason}", reproducer.display())
            }
            Self::PassedOnUsedServer(count) => write!(
                out,
                "{} passed on a server that had seen others; `shakedown replay` gives each a fresh one",
                counted(count, "reproducer")
            ),
            Self::Unsaved(path) => write!(
                out,
                "{} could not be written: the disk is full",
                path.display()
            ),
            Self::FailingCallNotMade(reason) => {
                write!(out, "The configured failing call was not made: {reason}")
            }
            Self::NoSandbox {
                reason,
                are_tools_named,
            } => {
                let which = if *are_tools_named {
                    "the tools that --tools names"
                } else {
                    "tools marked read-only"
                };
                write!(
                    out,
                    "The server runs with no sandbox, so only {which} are called: {reason}"
                )
            }
            Self::ShellTextWithheld => write!(
                out,
                "With no sandbox, no text had quotes, brackets, line breaks or other characters that a shell acts on, but for the canaries for a shell. Faults that need them, such as SQL, code and template injection, were not tested"
            ),
            Self::StoppedAtInjection(handler) => write!(
                out,
                "The search stopped calling {handler} once its injection was proved, since there is no sandbox; mend that, or run it in the sandbox"
            ),
            Self::ShardsMissing { numbers, count } => {
                let numbers: Vec<_> = numbers.iter().map(usize::to_string).collect();
                let numbers = clip(&numbers.join(", "), 200);
                write!(
                    out,
                    "Of {count} shards, these were not among the merged runs: {numbers}"
                )
            }
            Self::NoSession => write!(out, "Everything: no session could be opened"),
            Self::Interrupted => write!(out, "The run was interrupted before its budget was spent"),
            Self::StillRunning => write!(
                out,
                "The rest of the run: it was still going when this was written. If it is not now, the same command resumes it"
            ),
            Self::ToolsLeftOut { tools, reason } => match &tools[..] {
                [tool] => write!(out, "Tool {tool} was not called: {reason}"),
                _ => write!(
                    out,
                    "{} tools were not called: {reason}. They are {}",
                    tools.len(),
                    tools.join(", ")
                ),
            },
            Self::ToolsNeverSucceeded {
                tools,
                calls,
                answer,
                refused,
                example,
            } => {
                match &tools[..] {
                    [tool] => write!(out, "Tool {tool} had no successful call in {calls}. It ")?,
                    _ => write!(
                        out,
                        "{} tools had no successful call in {calls}. They all ",
                        tools.len()
                    )?,
                }
                match &refused[..] {
                    _ if answer.is_empty() => write!(out, "gave no reason")?,
                    [_, ..] if tools.len() == 1 => {
                        write!(out, "refused {}: {answer}", refused.join(" or "))?
                    }
                    _ => write!(out, "answered: {answer}")?,
                }
                if !answer.ends_with(['.', '?', '!']) {
                    write!(out, ".")?;
                }
                match tools.len() {
                    1 => write!(out, " Give it")?,
                    _ => write!(out, " They are {}. Give them", tools.join(", "))?,
                }
                write!(out, " working arguments under [examples] in shakedown.toml")?;
                example
                    .iter()
                    .try_for_each(|line| write!(out, ", by correcting this line: {line}"))
            }
            Self::UpstreamUnserved(place, obstacle) => {
                let cause = match obstacle {
                    Obstacle::OtherProtocol => {
                        "it speaks no HTTP/1.1 there, and the stand-in nothing else"
                    }
                    Obstacle::PinnedRoots => {
                        "its client did not accept the stand-in's certificate; have it trust SSL_CERT_FILE or NODE_EXTRA_CA_CERTS"
                    }
                    Obstacle::Address => {
                        "the stand-in answers for names only; give the server a name under .invalid"
                    }
                    Obstacle::PortTaken => {
                        "the server listens on that port itself; give it another"
                    }
                };
                write!(
                    out,
                    "What the server does with answers from {place} was not tested: {cause}"
                )
            }
            Self::UpstreamUndescribed(tools) => write!(
                out,
                "{} got only failures from an API, as no good answer was learned in time, so what follows a success is untested; raise --time, or give --upstream an OpenAPI document or a HAR recording that has the endpoints: {}",
                counted(tools.len(), "tool"),
                clip(&tools.join(", "), 400)
            ),
            Self::DescriptionUnusable(problem) => write!(
                out,
                "A part of the description that --upstream names is not used: {problem}"
            ),
            Self::StartedOnGuess => write!(
                out,
                "The server came up only on a made-up answer of its API, so an exception or a crash in a tool counts as low"
            ),
            Self::ToolsNotRepeated(tools) => write!(
                out,
                "{} had a success that no replay of its call has shown again; raise --time, or give working arguments under [examples] in shakedown.toml: {}",
                counted(tools.len(), "tool"),
                clip(&tools.join(", "), 400)
            ),
            Self::ToolsNotReached(tools) => match &tools[..] {
                [tool] => write!(out, "Tool {tool} was not called before the run ended"),
                _ => write!(
                    out,
                    "{} tools were not called before the run ended: {}",
                    tools.len(),
                    tools.join(", ")
                ),
            },
            Self::MoreIdleTools(count) => write!(out, "{count} more tools had no successful call"),
            Self::ExamplesUnused { tool, nearest } => write!(
                out,
                "The examples for {tool} were not used: there is no such tool; did you mean {nearest}?"
            ),
            Self::ExampleUnfit { tool, problem } => write!(
                out,
                "A value in an example for {tool} was not used, so correct it: {}",
                clip(problem, 200)
            ),
            Self::ShardUnfinished { number, count } => {
                write!(out, "Shard {number} of {count} had not finished")
            }
            Self::DifferentCommits(commits) => write!(
                out,
                "The runs are of different commits: {}",
                commits.join(", ")
            ),
            Self::OnlyValidCalls => write!(
                out,
                "Wrong and unusual input: a benchmark repeats one valid call of each tool"
            ),
            Self::MeasurementsLeft(count) => write!(
                out,
                "The time ran out before {}; raise --time, or narrow --tools",
                counted(count, "more measurement")
            ),
            Self::ParityNotChecked => write!(
                out,
                "Parity of source, runtime, metadata and docs: a fuzzing run reads only the running server"
            ),
            Self::InstallNotChecked => write!(
                out,
                "The install smoke test: a fuzzing run starts only the command that it is given"
            ),
            Self::OtherDependencies(files) => write!(
                out,
                "The base asks for other dependencies ({}), and ran with the working tree's, so a break that comes from those cannot show; let --build install them, or give --base-command",
                clip(&files.join(", "), 200)
            ),
            Self::ServiceEnded => write!(
                out,
                "A service ended during the search, and was started again with the server. What the server did at that moment was not judged"
            ),
            Self::ServiceMissing(port) => write!(
                out,
                "The server connects to port {port} of this machine, and in the sandbox nothing listens there. If that is its database, start one beside it with --service COMMAND --service-port {port}"
            ),
            Self::BaseCodeUnseen => write!(
                out,
                "No probe saw which files the base ran, and its command names none. If that starts an installed copy, both sides ran the same code; name the program in the checkout"
            ),
            Self::ToolsNotCompared(tools) => write!(
                out,
                "No call of these tools worked in the base and could be compared, so a break in them would not show; give examples, or raise --time: {}",
                clip(&tools.join(", "), 2000)
            ),
            Self::DifferencesUnsettled(tools) => write!(
                out,
                "These differ from the base, and the run ended before that was proved or ruled out as a break; raise --deadline: {}",
                clip(&tools.join(", "), 2000)
            ),
            Self::ChangeNotReached(lines, files) => {
                write!(out, "{} never ran", counted(lines, "changed line"))?;
                if *files > 0 {
                    write!(
                        out,
                        ", and the server never loaded {}",
                        counted(files, "changed file")
                    )?;
                }
                write!(out, "; the report lists them")
            }
            Self::VersionsUnknown => write!(
                out,
                "Neither a package nor the server gives both versions, so nothing says whether the new one announces its breaks"
            ),
            Self::Release(gap) => gap.fmt(out),
            Self::Stated(sentence) => out.write_str(sentence),
        }
    }
}
