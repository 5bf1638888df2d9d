//! The release check, as far as it goes beyond a campaign: candidate, parity, derived files and install.

mod claims;
mod commands;
mod docs;
mod extensions;
pub mod files;
mod install;
mod inventory;
mod listings;
mod metadata;
mod parity;
mod project;
mod recorder;
mod source;
pub mod tool_code;
mod variables;
pub mod version_step;

use std::path::PathBuf;

pub use install::SetupFactory;
pub use project::Project;
pub use recorder::Recorder;
pub use source::is_source_file;

use crate::campaign::Outcome;
use crate::exec::Halt;
use crate::exec::ServerExecutor;
use crate::exec::survey;
use crate::finding::ReleaseGap;
use crate::interrupt::Interrupt;
use crate::protocol::revision::Revision;
use crate::protocol::rules;
use crate::report::checks::{Checks, CommandRun, Mismatch};
use crate::server::shell::ShellCommand;
use crate::settings::Settings;
use docs::Docs;
use inventory::Runtime;
use metadata::Metadata;
use source::SourceInventory;

/// The files to compare and the commands to run. Where a list is empty, the project's usual files are read.
#[derive(Default)]
pub struct ReleasePlan {
    pub sources: Vec<PathBuf>,
    pub metadata: Vec<PathBuf>,
    pub docs: Vec<PathBuf>,
    pub build: Option<ShellCommand>,
    pub tests: Vec<ShellCommand>,
    pub regenerate: Option<ShellCommand>,
    pub install: Option<String>,
    pub installed: Option<Vec<String>>,
    pub revisions: Vec<Revision>,
}

/// The campaign that ran between the two halves of the check.
pub struct CampaignResult<'a> {
    pub outcome: &'a Outcome,
    pub recorder: &'a Recorder,
    pub settings: &'a Settings,
    /// The server's command, and how the report should name it.
    pub command: &'a [String],
    pub shown_command: String,
    pub interrupt: &'a Interrupt,
    pub launch: SetupFactory<'a>,
}

pub struct ReleaseCheck<'a> {
    plan: ReleasePlan,
    project: &'a Project,
    pub checks: Checks,
}

impl<'a> ReleaseCheck<'a> {
    pub fn new(plan: ReleasePlan, project: &'a Project) -> Self {
        let checks = Checks {
            release: Some(Default::default()),
            ..Checks::default()
        };
        Self {
            plan,
            project,
            checks,
        }
    }

    /// Says whether there is a server to start.
    pub fn build(&mut self) -> anyhow::Result<bool> {
        let Some(command) = &self.plan.build else {
            let usual = self.project.build().map(crate::report::shell_word);
            let gap = usual.map(|command| ReleaseGap::NotBuilt { command }.into());
            self.checks.gaps.extend(gap);
            return Ok(true);
        };
        let is_built = commands::run("build", command, &mut self.checks)?;
        if !is_built {
            self.checks.add_gap(ReleaseGap::BuildFailed);
        }
        Ok(is_built)
    }

    /// Everything that comes after the campaign.
    pub fn finish(&mut self, session: &CampaignResult) -> anyhow::Result<()> {
        self.record_start(session);
        let or_usual = |given: &[PathBuf], usual| {
            if given.is_empty() {
                usual
            } else {
                given.to_vec()
            }
        };
        let sources = or_usual(
            &self.plan.sources,
            self.project.usual_sources(session.command),
        );
        let mut docs = Docs::load(&or_usual(&self.plan.docs, self.project.usual_docs()));
        let metadata = self.read_metadata()?;
        self.describe_candidate(&metadata, &docs);
        let Some(catalog) = session
            .outcome
            .catalogs
            .first()
            .filter(|_| !session.interrupt.is_raised())
        else {
            return Ok(());
        };
        let (source, runtime) = (
            SourceInventory::read(&sources),
            Runtime::new(&session.outcome.catalogs, &session.recorder.pages),
        );
        docs.find_entries(&runtime);
        parity::Inventories {
            source: &source,
            runtime: &runtime,
            metadata: &metadata,
            docs: &docs,
        }
        .compare(&mut self.checks);
        self.checks.tool_places = tool_code::places_of(&source);
        self.checks
            .mismatches
            .extend(listings::notes(&runtime, session.recorder));
        let mismatches = &mut self.checks.mismatches;
        mismatches.extend(variables::renamed(&source, &metadata, &docs));
        mismatches.extend(claims::stale_server_version(self.project, catalog, &source));
        match extensions::check(session) {
            Err(_) if session.interrupt.is_raised() => return Ok(()),
            found => mismatches.extend(found?),
        }
        match self.try_revisions(session) {
            Err(Halt::Interrupted) => return Ok(()),
            tried => tried?,
        }
        self.run_own_commands()?;
        match &self.plan.install {
            _ if session.interrupt.is_raised() => {}
            None => self
                .checks
                .add_gap(install::unverified(&docs, self.project)),
            Some(command) => install::Install {
                command,
                installed: self.plan.installed.as_deref(),
                project: self.project,
                sources: &self.plan.sources,
                candidate: session.command,
                catalog,
                successes: &session.recorder.successes,
                launch: session.launch,
                interrupt: session.interrupt,
            }
            .check(&mut self.checks)?,
        }
        Ok(())
    }

    /// A file that was only come upon may be unreadable; one that the user named may not.
    fn read_metadata(&mut self) -> anyhow::Result<Vec<Metadata>> {
        let mut unread = self.project.unread.clone();
        let is_json =
            |path: &std::path::Path| path.extension().is_some_and(|ending| ending == "json");
        let named = files::expand(&self.plan.metadata, is_json, &mut unread);
        let mut metadata = named
            .iter()
            .map(|path| Metadata::read(path))
            .collect::<Result<Vec<_>, _>>()?;
        for path in self
            .project
            .usual_metadata()
            .iter()
            .filter(|_| self.plan.metadata.is_empty())
        {
            metadata.extend(Metadata::read(path).map_err(|error| unread.push(error.to_string())));
        }
        for problem in unread {
            self.checks.add_gap(ReleaseGap::FileUnread(problem));
        }
        Ok(metadata)
    }

    fn describe_candidate(&mut self, metadata: &[Metadata], docs: &Docs) {
        let mut release = claims::release(self.project, metadata, docs);
        release.build = self
            .plan
            .build
            .as_ref()
            .map(|build| build.line.clone())
            .or(release.build);
        if !self.plan.revisions.is_empty() {
            release.claimed_revisions = self
                .plan
                .revisions
                .iter()
                .map(Revision::to_string)
                .collect();
        }
        self.checks.release = Some(release);
        self.checks
            .mismatches
            .extend(claims::stale_versions(self.project, metadata));
        (self.checks.mismatches).extend(claims::unowned_packages(self.project, metadata));
    }

    fn record_start(&mut self, session: &CampaignResult) {
        let environment = session.settings.target.environment();
        let names: Vec<_> = environment
            .iter()
            .flat_map(|environment| environment.variables(None))
            .map(|(name, _)| name)
            .collect();
        let opening = if session.outcome.catalogs.is_empty() {
            "opened no session"
        } else {
            "opened a session"
        };
        let ending = session
            .recorder
            .closed
            .map(|exit| recorder::described(&crate::case::transcript::Ending::Closed(exit)));
        let variables =
            (!names.is_empty()).then(|| format!("its variables were {}", names.join(", ")));
        self.checks.commands.push(CommandRun {
            purpose: "server",
            command: session.shown_command.clone(),
            result: [Some(opening.to_owned()), ending, variables]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("; "),
            output: session.recorder.first_stderr.clone(),
            failed: false,
        });
    }

    /// Opens each claimed revision that the campaign did not speak.
    fn try_revisions(&mut self, session: &CampaignResult) -> Result<(), Halt> {
        let is_spoken = |revision: &Revision| {
            session
                .outcome
                .catalogs
                .iter()
                .any(|catalog| catalog.revision == *revision)
        };
        for &revision in self
            .plan
            .revisions
            .iter()
            .filter(|revision| !is_spoken(revision))
        {
            let Ok(mut executor) = ServerExecutor::new(session.settings, session.interrupt.clone())
            else {
                self.checks.add_gap(ReleaseGap::RevisionUntried(revision));
                continue;
            };
            if let Err(refusal) = survey::survey(&mut executor, Some(revision))? {
                let title =
                    format!("The server does not speak {revision}, which is claimed for it");
                self.checks.mismatches.push(
                    Mismatch::new(&rules::PARITY_VERSIONS, revision.date(), title)
                        .shown_by(refusal.reason, None),
                );
            }
        }
        Ok(())
    }

    fn run_own_commands(&mut self) -> anyhow::Result<()> {
        for test in &self.plan.tests {
            commands::run("test", test, &mut self.checks)?;
        }
        if self.plan.tests.is_empty() {
            self.checks.add_gap(ReleaseGap::NoTestCommand);
        }
        match &self.plan.regenerate {
            Some(command) => commands::regenerate(command, &mut self.checks)?,
            None => self.checks.add_gap(ReleaseGap::NoRegenerateCommand),
        }
        Ok(())
    }
}

/// Parity of `catalog` with one file, which is read as source, as docs and as metadata.
#[cfg(feature = "internals")]
pub fn parity_with(file: PathBuf, catalog: crate::protocol::catalog::Catalog) -> Checks {
    let (runtime, mut checks) = (Runtime::new(&[catalog], &[]), Checks::default());
    let (metadata, files) = (Vec::from_iter(Metadata::read(&file)), [file]);
    let mut docs = Docs::load(&files);
    docs.find_entries(&runtime);
    parity::Inventories {
        source: &SourceInventory::read(&files),
        runtime: &runtime,
        metadata: &metadata,
        docs: &docs,
    }
    .compare(&mut checks);
    checks
}
