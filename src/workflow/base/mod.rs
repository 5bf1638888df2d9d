//! Readies the version that `diff` and `qa --base` compare with.

mod git;
mod hunks;
mod tree;

use std::ffi::OsString;
use std::path::{self, Path};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};

use crate::campaign::Outcome;
use crate::error::RunError;
use crate::finding::Gap;
use crate::options::{BaseArgs, Options, TargetArgs};
use crate::qa::Project;
use crate::report::terminal::mention;
use crate::server::sandbox::Sandbox;
use crate::server::shell::ShellCommand;
use crate::server::{Launch, Target};
use crate::settings::{Isolation, Settings};
use crate::signals;
use crate::source::Checkout;
use crate::text::one_line;
use crate::triage::Base;
use git::Repository;
use tree::BaseTree;

pub struct PreparedBase {
    name: String,
    command: Vec<OsString>,
    /// Nothing for `--base-command`.
    tree: Option<BaseTree>,
    is_built: bool,
    /// The files that ask for other dependencies than those it runs with.
    other_dependencies: Vec<String>,
}

impl PreparedBase {
    /// Copies and builds it, and tells `settings` what has changed since. Nothing if the flags name no base.
    pub fn new(
        flags: &BaseArgs,
        build: Option<ShellCommand>,
        options: &Options,
        settings: &mut Settings,
    ) -> anyhow::Result<Option<Self>> {
        ensure!(
            !flags.is_given() || settings.isolation() == Isolation::Full,
            "to be compared, two versions must each run in a sandbox of their own; give the server's command, and leave out --no-sandbox, --allow-net, --allow-write and `reset`"
        );
        let Some(name) = &flags.base else {
            return Ok(flags.base_command.as_ref().map(|words| Self {
                name: settings.redactor().text(&words.0.join(" ")),
                command: words.0.iter().map(OsString::from).collect(),
                tree: None,
                is_built: false,
                other_dependencies: Vec::new(),
            }));
        };
        let repository = Repository::around(&options.whole_folder())?;
        let commit = repository.commit_of(name)?;
        let changed = repository.changed_since(&commit)?;
        let words = build.iter().flat_map(|it| it.line.split_whitespace());
        let installs = words
            .into_iter()
            .any(|word| ["install", "ci", "sync"].contains(&word));
        let mut other_dependencies = Vec::new();
        let tree = BaseTree::new(&repository, &commit, |checkout| {
            other_dependencies = tree::changed_dependencies(checkout, &changed);
            other_dependencies.is_empty() || !installs
        })?;
        settings.change = hunks::change_of(&tree.checkout, &changed);
        let short = commit.get(..7).unwrap_or(&commit);
        let name = match commit.starts_with(name) {
            true => short.into(),
            false => format!("{name} ({short})"),
        };
        let folder = tree.checkout.in_tree(&std::env::current_dir()?);
        ensure!(
            folder.is_none_or(|it| it.is_dir()),
            "the base, {name}, does not have this folder, so there is nothing to compare with; run `shakedown fuzz` for a new server"
        );
        if let Some(build) = &build {
            mention(one_line(&format!("building the base, {name}")));
            run_build(build, &tree.checkout, options)?;
        }
        let own_folder = tree
            .checkout
            .in_tree(&options.whole_folder())
            .unwrap_or_default();
        let mut entries = own_folder.read_dir().into_iter().flatten().flatten();
        if installs && entries.any(|it| tree::is_dependency_folder(&it.path())) {
            other_dependencies.clear();
        }
        Ok(Some(Self {
            name,
            command: options.target.command.clone(),
            tree: Some(tree),
            is_built: build.is_some(),
            other_dependencies,
        }))
    }

    /// Starts it, with the variables and secrets of `settings`, so that only the code differs.
    pub fn open(
        &self,
        options: &Options,
        settings: &Settings,
        gaps: &mut Vec<Gap>,
    ) -> anyhow::Result<Base> {
        let (Target::Command(launch), [program, arguments @ ..]) =
            (&settings.target, &self.command[..])
        else {
            bail!("a base needs the command that starts the server; put that after `--`");
        };
        let target = TargetArgs {
            command: self.command.clone(),
            checkout: self.tree.as_ref().map(|it| it.checkout.clone()),
            ..options.target.clone()
        };
        let sandbox = confined(target.sandbox(&launch.environment)?)?;
        let launch = Launch {
            memory_cap: launch.memory_cap,
            endpoint: launch.endpoint.clone(),
            ..Launch::new(
                program,
                arguments,
                launch.environment.clone(),
                Some(sandbox),
            )
        };
        let own = Settings {
            sources: launch.sources.clone(),
            target: Target::Command(Arc::new(launch)),
            follows_coverage: settings.allows_probes && self.tree.is_some(),
            ..settings.clone()
        };
        let advice = match (&self.tree, self.is_built) {
            (None, _) => "correct --base-command. It has no network, so install that release first",
            (Some(_), false) => "if the project has a build, give its command with --build",
            (Some(_), true) if !self.other_dependencies.is_empty() => {
                "it asks for other dependencies, so let --build install them"
            }
            (Some(_), true) => "check that --build makes all that the server's command needs",
        };
        let base = Base::open(self.name.clone(), own, signals::interrupt()?).map_err(|error| {
            let output = match &error {
                RunError::NoSession(refusal) => &refusal.output,
                _ => "",
            };
            let words = format!(
                "the base, {}, did not start: {error}; {advice}\n{output}",
                self.name
            );
            anyhow!(settings.redactor().text(words.trim_end()))
        })?;
        if !self.other_dependencies.is_empty() {
            gaps.push(Gap::OtherDependencies(self.other_dependencies.clone()));
        }
        if let Some(tree) = &self.tree {
            gaps.extend(self.check_code_of(&base, &tree.checkout)?);
        }
        mention(one_line(&format!("comparing with {}", self.name)));
        Ok(base)
    }

    /// An installed copy would be the same code twice, and so always pass.
    fn check_code_of(&self, base: &Base, checkout: &Checkout) -> anyhow::Result<Option<Gap>> {
        let is_its = |path: &Path| {
            let moved = path::absolute(path)
                .ok()
                .and_then(|it| checkout.in_tree(&it));
            moved.is_some_and(|it| it.is_file())
        };
        match base.files.last() {
            _ if base.files.iter().any(|it| is_its(it.as_ref())) => Ok(None),
            Some(file) => bail!(
                "the command runs {file}, which is no file of the checkout, so the base would run the new code; install the project with `pip install -e .` or `npm link`, or give --base-command"
            ),
            None if self.command.iter().any(|word| is_its(word.as_ref())) => Ok(None),
            None => Ok(Some(Gap::BaseCodeUnseen)),
        }
    }

    /// Those of the base and of the working tree: of their packages, or else as the servers give them.
    pub fn versions(
        &self,
        base: &Base,
        project: &Project,
        outcome: &Outcome,
    ) -> Option<[String; 2]> {
        let of_package =
            |project: &Project| project.packages.iter().find_map(|it| it.version.clone());
        let of_packages = || {
            let root = self.tree.as_ref()?.checkout.in_tree(&project.root)?;
            Some([of_package(&Project::at(&root))?, of_package(project)?])
        };
        let of_servers = || {
            let catalogs = [
                &base.eras.first()?.oracle.catalog,
                outcome.catalogs.first()?,
            ];
            let [old, new] =
                catalogs.map(|it| it.server_info["version"].as_str().map(String::from));
            Some([old?, new?])
        };
        of_packages().or_else(of_servers)
    }
}

fn confined(sandbox: Result<Sandbox, String>) -> anyhow::Result<Sandbox> {
    sandbox.map_err(|why| anyhow!("the base cannot be confined: {why}"))
}

/// At the checkout's own path, with the network. Only its writes to the base's files last.
fn run_build(build: &ShellCommand, checkout: &Checkout, options: &Options) -> anyhow::Result<()> {
    let target = TargetArgs {
        allow_net: true,
        checkout: Some(Checkout {
            is_writable: true,
            ..checkout.clone()
        }),
        ..options.target.clone()
    };
    let sandbox = confined(target.sandbox_with(None)?)?;
    let finished = (build.run_confined(&sandbox, &signals::interrupt()?))
        .context("cannot run the base's build with sh")?;
    ensure!(
        finished.has_succeeded(),
        "the build of the base ended with {}; correct --build\n{}",
        finished.exit,
        options.redactor().text(&finished.output)
    );
    Ok(())
}
