//! Uses the installed server as the candidate was used, and tells whose fault a failure is.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::case::{Case, Step};
use crate::exec::Halt;
use crate::exec::ServerExecutor;
use crate::exec::survey;
use crate::exec::{Executor, Mode, Placement};
use crate::interrupt::Interrupt;
use crate::protocol::catalog::Catalog;
use crate::qa::recorder::described;
use crate::settings::Settings;
use crate::text::{self, counted};

const MOST_USES: usize = 100;

static MODULE_MISSING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("No module named|Cannot find (module|package)|MODULE_NOT_FOUND|cannot import name")
        .unwrap()
});
static FILE_MISSING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?i)no such file|ENOENT|not found").unwrap());

pub enum Problem {
    /// The package is to blame.
    Fault {
        title: &'static str,
        evidence: String,
    },
    /// This machine, or the hiding of the checkout, may be.
    Doubt(String),
}

pub struct SmokeTest<'a> {
    /// What the candidate listed, and what it did with success.
    pub catalog: &'a Catalog,
    pub successes: &'a [Case],
    pub interrupt: &'a Interrupt,
    pub site: &'a Path,
    /// Whether an argument or a variable of the server names a path that is now hidden.
    pub needs_checkout: bool,
    /// Whether the package was made from the checkout, so that it must list what the candidate does.
    pub is_same_code: bool,
}

impl SmokeTest<'_> {
    /// What happened, in a few words, and what was wrong with it.
    pub fn run(&self, settings: &Settings) -> anyhow::Result<(String, Option<Problem>)> {
        let mut executor = ServerExecutor::new(settings, self.interrupt.clone())?;
        match self.use_server(&mut executor, settings) {
            Err(Halt::Interrupted) => Ok(("interrupted".into(), None)),
            used => Ok(used?),
        }
    }

    fn use_server(
        &self,
        executor: &mut ServerExecutor,
        settings: &Settings,
    ) -> Result<(String, Option<Problem>), Halt> {
        let candidate = self.catalog;
        let catalog = match survey::open(executor, settings.timing, candidate.revision)? {
            survey::Opening::Open(catalog, _) => catalog,
            survey::Opening::Failed(refusal) => {
                let evidence = format!("{}\n{}", refusal.reason, refusal.output);
                let problem = self.blame(
                    "The installed server does not start",
                    evidence,
                    !self.needs_checkout,
                );
                return Ok(("opened no session".into(), Some(problem)));
            }
        };
        let has = |name: &str| catalog.tools.iter().any(|tool| tool.name == name);
        let lost: Vec<_> = candidate
            .tools
            .iter()
            .map(|tool| &*tool.name)
            .filter(|name| !has(name))
            .collect();
        let mut problems = Vec::new();
        if !lost.is_empty() {
            let is_certain = self.is_same_code && !self.needs_checkout;
            problems.push(self.blame(
                "The installed server lists fewer tools",
                format!("not listed: {}", lost.join(", ")),
                is_certain,
            ));
        }
        let mut succeeded = 0;
        let is_offered = |step: &Step| step.tool_call().is_none_or(|(tool, _)| has(tool));
        for case in self
            .successes
            .iter()
            .filter(|case| case.steps.iter().all(is_offered))
            .take(MOST_USES)
        {
            let transcript = executor
                .run(
                    &case.clone().into(),
                    Mode::new(Placement::Search, settings.timing),
                )?
                .transcript;
            let sent = transcript
                .exchanges
                .iter()
                .find(|sent| sent.step().is_some());
            let reply = sent.and_then(|sent| transcript.reply_to(sent));
            if sent.is_some_and(|sent| transcript.has_worked(sent)) {
                succeeded += 1;
                continue;
            }
            let got = reply
                .map(|reply| reply.quote())
                .or(transcript.ending.as_ref().map(described));
            let evidence = format!(
                "sent: {}\ngot: {}\n{}",
                sent.map(|sent| sent.quote()).unwrap_or_default(),
                got.as_deref().unwrap_or("no reply"),
                text::last_lines(&transcript.stderr, 20)
            );
            // In an empty working folder, a call may fail for want of the user's files.
            problems.push(self.blame(
                "The installed server fails a request that the candidate serves",
                evidence,
                false,
            ));
        }
        if succeeded == 0 {
            problems.push(Problem::Doubt(
                "it starts and lists, but no call or read succeeded".into(),
            ));
        }
        let result = format!(
            "opened a session, listed {}, and served {}",
            counted(catalog.tools.len(), "tool"),
            counted(succeeded, "request")
        );
        Ok((
            result,
            problems
                .into_iter()
                .min_by_key(|problem| matches!(problem, Problem::Doubt(_))),
        ))
    }

    fn blame(&self, title: &'static str, evidence: String, is_certain: bool) -> Problem {
        let own_files = ["prefix", "checkout", "work/node_modules"]
            .map(|part| self.site.join(part).to_string_lossy().into_owned());
        let lacks_own_file = |line: &str| {
            FILE_MISSING.is_match(line) && own_files.iter().any(|folder| line.contains(folder))
        };
        if is_certain || MODULE_MISSING.is_match(&evidence) || evidence.lines().any(lacks_own_file)
        {
            return Problem::Fault { title, evidence };
        }
        Problem::Doubt(format!(
            "{}, perhaps only as it runs away from the checkout; --installed can give it other arguments. {}",
            title.to_lowercase(),
            text::clip(evidence.trim(), 600)
        ))
    }
}
