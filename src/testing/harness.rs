//! A short fuzzing run as an ordinary test.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt, thread};

use proptest::test_runner::{Config, RngSeed};
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream};

use super::verdict::{self, Property};
use super::{Call, Error, Sequence, Server, outside_any_runtime};
use crate::campaign::Outcome;
use crate::campaign::{Campaign, Plan};
use crate::finding::Gap;
use crate::generate::FrameSizes;
use crate::interrupt::Interrupt;
use crate::protocol::rules;
use crate::server::environment::Environment;
use crate::server::sandbox::{Policy, Sandbox};
use crate::server::{DEFAULT_MEMORY_CAP, InMemory, Launch, Target};
use crate::session::Timing;
use crate::settings::Budget;
use crate::settings::Settings;
use crate::settings::ToolFilter;

/// Tests run in debug builds, where larger frames take seconds.
const LARGEST_FRAME: usize = 256 << 10;
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// Runs generated cases against one server, with the built-in oracles and your own properties.
///
/// ```no_run
/// shakedown::Harness::command(["python", "-m", "my_server"])
///     .property(|call| assert!(!call.text().contains("internal error")))
///     .check();
/// ```
#[derive(Clone)]
#[must_use = "a harness does nothing until `check`, `try_check` or `open` is called"]
pub struct Harness {
    origin: ServerOrigin,
    variables: Vec<(String, String)>,
    wants_sandbox: bool,
    tools: Vec<String>,
    timeout: Duration,
    cases: Option<u32>,
    seed: Option<u64>,
    corpus: Option<PathBuf>,
    properties: Vec<Property>,
    sequences: Vec<Sequence>,
    tolerated: Vec<String>,
}

#[derive(Clone)]
enum ServerOrigin {
    Command(Vec<OsString>),
    InMemory(InMemory),
}

impl Harness {
    /// For a program, with its arguments, that speaks MCP on stdio. It runs in a sandbox if one can be made.
    pub fn command(words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self::of(ServerOrigin::Command(
            words.into_iter().map(Into::into).collect(),
        ))
    }

    /// For a server in this process. `serve` starts a fresh one on the stream that it is given.
    ///
    /// It runs on a thread of its own, in a tokio runtime, and what its future returns is kept
    /// until the server is no longer needed. Nothing confines it: see [`tools`](Self::tools).
    pub fn in_memory<F>(serve: impl Fn(DuplexStream) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: Send> + Send + 'static,
    {
        Self::of(ServerOrigin::InMemory(InMemory::new(serve)))
    }

    /// Like [`in_memory`](Self::in_memory), for a server that brings its own streams.
    /// `connect` starts a fresh one, and gives what it writes and what it reads.
    pub fn streams<F, R, W>(connect: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = (R, W)> + Send + 'static,
        R: AsyncRead + Send + 'static,
        W: AsyncWrite + Send + 'static,
    {
        Self::in_memory(move |stream| {
            let connecting = connect();
            async move {
                let (output, input) = connecting.await;
                let (mut requests, mut replies) = tokio::io::split(stream);
                let (mut output, mut input) = (Box::pin(output), Box::pin(input));
                let forward = async move {
                    let _ = tokio::io::copy(&mut requests, &mut input).await;
                    let _ = tokio::io::AsyncWriteExt::shutdown(&mut input).await;
                    drop(input);
                    std::future::pending().await
                };
                tokio::select! {
                    _ = tokio::io::copy(&mut output, &mut replies) => {}
                    () = forward => {}
                }
            }
        })
    }

    fn of(origin: ServerOrigin) -> Self {
        Self {
            origin,
            variables: Vec::new(),
            wants_sandbox: true,
            tools: Vec::new(),
            timeout: Timing::DEFAULT_REPLY,
            cases: None,
            seed: None,
            corpus: None,
            properties: Vec::new(),
            sequences: Vec::new(),
            tolerated: Vec::new(),
        }
    }

    /// Adds a property that every tool call must have. It fails by panicking, as `assert!` does.
    pub fn property(mut self, holds: impl Fn(&Call) + Send + Sync + 'static) -> Self {
        self.properties.push(Arc::new(holds));
        self
    }

    /// Adds a property over several calls. The check fails if no case gets through them.
    pub fn sequence(mut self, sequence: Sequence) -> Self {
        self.sequences.push(sequence);
        self
    }

    /// Calls only the tools that match, such as `get_*` or `*`; may be repeated.
    ///
    /// Without it a sandboxed server has all its tools called, and any other only those marked read-only.
    pub fn tools(mut self, glob: impl Into<String>) -> Self {
        self.tools.push(glob.into());
        self
    }

    /// Lets breaches of one rule pass. A failure names its rule, and `shakedown rules` lists them.
    pub fn tolerate(mut self, rule: impl Into<String>) -> Self {
        self.tolerated.push(rule.into());
        self
    }

    /// Gives a command this variable. Its value is kept out of messages and reproducers.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Runs a command unconfined.
    pub fn no_sandbox(mut self) -> Self {
        self.wants_sandbox = false;
        self
    }

    /// How long one reply may take; 2 s by default. A request counts as hung after 30 s, or three times this if that is longer.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.min(LONGEST_TIMEOUT);
        self
    }

    /// How many cases to run unless `PROPTEST_CASES` is set; 256 by default.
    pub fn cases(mut self, count: u32) -> Self {
        self.cases = Some(count);
        self
    }

    /// The seed unless `PROPTEST_RNG_SEED` is set; a new one each run by default.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// The folder where failures are saved, and from which they are replayed first.
    /// By default it is `shakedown-regressions/` and then the name of the test.
    pub fn corpus(mut self, folder: impl Into<PathBuf>) -> Self {
        self.corpus = Some(folder.into());
        self
    }

    /// Replays the saved failures, then runs new cases.
    ///
    /// # Panics
    ///
    /// If [`try_check`](Self::try_check) would give an error, with its message.
    #[track_caller]
    pub fn check(self) {
        if let Err(error) = self.try_check() {
            panic!("{error}");
        }
    }

    /// Replays the saved failures, then runs new cases.
    ///
    /// # Errors
    ///
    /// At the first finding above low or broken property, with the case shrunk and saved.
    /// Also if the server opens no session, or none of its tools was called.
    pub fn try_check(self) -> Result<(), Error> {
        let config = Config::default();
        let cases = self
            .cases
            .filter(|_| env::var_os("PROPTEST_CASES").is_none());
        let seed = match config.rng_seed {
            RngSeed::Fixed(seed) => seed,
            RngSeed::Random => self.seed.unwrap_or_else(|| fastrand::u64(..)),
        };
        let scratch = match config.failure_persistence {
            Some(_) => None,
            None => Some(tempfile::tempdir().map_err(Error::new)?),
        };
        let corpus = match &scratch {
            Some(scratch) => scratch.path().to_owned(),
            None => self.corpus.clone().unwrap_or_else(default_corpus),
        };
        let (settings, unconfined) = self.resolve()?;
        let settings = Settings {
            seed,
            budget: Budget {
                cases: Some(cases.unwrap_or(config.cases).into()),
                ..Budget::default()
            },
            stops_at: Some(Arc::new(|_| true)),
            corpus,
            frame_sizes: FrameSizes {
                largest: LARGEST_FRAME,
                limit: None,
            },
            ..settings
        };
        let outcome = Campaign::complete(
            (&settings, None),
            &Interrupt::default(),
            Plan::Search,
            &mut (),
        );
        let (outcome, redactor) = (outcome.map_err(Error::new)?, settings.redactor());
        if let Some(refusal) = &outcome.refusal {
            return Err(Error::of_refusal(&refusal.masked(&redactor)));
        }
        if let Some(finding) = outcome.findings.first() {
            return Err(Error::of_finding(
                &finding.masked(&redactor),
                seed,
                scratch.is_none(),
            ));
        }
        was_thorough(&outcome, settings.budget, unconfined.as_deref())
    }

    /// Reads what the server offers, for drawing and playing cases one at a time.
    ///
    /// # Errors
    ///
    /// If the server opens no session, or none of its tools may be called.
    pub fn open(self) -> Result<Server, Error> {
        let (settings, unconfined) = self.resolve()?;
        let server = outside_any_runtime(|| Server::survey(settings))?;
        match server.left_out() {
            Some(tools) => Err(nothing_called(tools, unconfined.as_deref())),
            None => Ok(server),
        }
    }

    /// Also says why the server has no sandbox, if it has none.
    fn resolve(self) -> Result<(Settings, Option<String>), Error> {
        let is_unknown = |id: &&String| rules::all().all(|rule| rule.id != **id);
        if let Some(id) = self.tolerated.iter().find(is_unknown) {
            return Err(Error::new(format!(
                "there is no rule {id:?} to tolerate; `shakedown rules` lists them"
            )));
        }
        let is_in_memory = matches!(self.origin, ServerOrigin::InMemory(_));
        let (target, unconfined) = match self.origin {
            ServerOrigin::InMemory(server) => {
                (Target::InMemory(server), Some("it is in memory".into()))
            }
            ServerOrigin::Command(words) => launch(&words, self.variables, self.wants_sandbox)?,
        };
        let settings = Settings {
            tools: ToolFilter::new(&self.tools, target.is_sandboxed()).map_err(Error::new)?,
            properties: Sequence::checked(self.sequences)
                .map_err(Error::new)?
                .into(),
            amendment: Some(verdict::amendment(
                self.properties,
                self.tolerated,
                is_in_memory,
            )),
            ..Settings::new(
                target,
                Timing::new(self.timeout, Timing::DEFAULT_START.max(self.timeout)),
            )
        };
        Ok((settings, unconfined.filter(|_| self.tools.is_empty())))
    }
}

impl fmt::Debug for Harness {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Harness").finish_non_exhaustive()
    }
}

fn launch(
    words: &[OsString],
    variables: Vec<(String, String)>,
    wants_sandbox: bool,
) -> Result<(Target, Option<String>), Error> {
    let Some((program, arguments)) = words.split_first() else {
        return Err(Error::new(
            "the command is empty; name the server's program",
        ));
    };
    let policy = Policy {
        workplaces: words.iter().map(PathBuf::from).collect(),
        memory_cap: DEFAULT_MEMORY_CAP,
        ..Policy::default()
    };
    let sandbox = match wants_sandbox {
        true => Sandbox::prepare(&policy).map_err(|why| why.to_string()),
        false => Err("no_sandbox() was called".into()),
    };
    let unconfined = sandbox.as_ref().err().cloned();
    let launch = Launch::new(
        program,
        arguments,
        Environment::new(variables),
        sandbox.ok(),
    );
    Ok((Target::Command(Arc::new(launch)), unconfined))
}

/// The test runner names each test's thread after the test.
fn default_corpus() -> PathBuf {
    let test = thread::current().name().unwrap_or("main").to_owned();
    let folder = test.replace(|letter: char| !letter.is_alphanumeric(), "_");
    PathBuf::from("shakedown-regressions").join(folder)
}

/// A run that found nothing passes only if it did what it was asked to do.
fn was_thorough(outcome: &Outcome, budget: Budget, unconfined: Option<&str>) -> Result<(), Error> {
    if Some(outcome.stats.cases) < budget.cases {
        let gaps: Vec<_> = outcome.gaps.iter().map(ToString::to_string).collect();
        return Err(Error::new(gaps.join("\n")));
    }
    let reasons = outcome.tools.iter().filter_map(|(name, tally)| {
        let reason = tally.left_out.as_ref()?;
        Some((name.clone(), reason.clone()))
    });
    let left_out: Vec<_> = reasons.collect();
    if left_out.len() == outcome.tools.len() {
        return Err(nothing_called(left_out, unconfined));
    }
    if outcome.tools.values().all(|tally| tally.calls == 0) {
        return Err(Error::new("no tool was called; run more cases"));
    }
    let mut own = outcome.properties.values().filter(|it| it.tool.is_none());
    if let Some(tally) = own.find(|it| it.held == 0 || it.mistake.is_some()) {
        let reason = tally.mistake.clone().or(tally.obstacle.clone());
        let reason = reason.unwrap_or_else(|| "run more cases".into());
        return Err(Error::new(
            Gap::PropertyUntested(tally.name.clone(), reason).to_string(),
        ));
    }
    for (tool, reason) in &left_out {
        eprintln!("{}", Error::new(not_called(tool, reason)));
    }
    Ok(())
}

fn nothing_called(left_out: Vec<(String, String)>, unconfined: Option<&str>) -> Error {
    let mut lines = vec!["no tool could be called, so nothing was tested".to_owned()];
    lines.extend(left_out.is_empty().then(|| "the server lists none".into()));
    lines.extend(left_out.iter().map(|(tool, why)| not_called(tool, why)));
    lines.extend(unconfined.map(|why| format!("the server has no sandbox: {why}")));
    Error::new(lines.join("\n"))
}

fn not_called(tool: &str, reason: &str) -> String {
    let reason = reason.replace("--tools", "Harness::tools");
    format!("tool {tool} is not called: {reason}")
}
