//! Reads a commit out of the user's repository, and writes nothing in it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};

pub struct Repository {
    /// In canonical form.
    pub top: PathBuf,
}

fn git(folder: &Path, words: &[&str], index: Option<&Path>) -> anyhow::Result<String> {
    let mut command = Command::new("git");
    let settings = [
        "diff.autoRefreshIndex=false",
        "core.splitIndex=false",
        "core.fsmonitor=false",
    ];
    command
        .args(settings.iter().flat_map(|it| ["-c", it]))
        .args(words);
    command.envs(index.map(|file| ("GIT_INDEX_FILE", file)));
    let output = (command.current_dir(folder).output())
        .context("cannot run git; install it, or give --base-command")?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout)
        .trim_end_matches('\n')
        .into())
}

impl Repository {
    pub fn around(folder: &Path) -> anyhow::Result<Self> {
        let top = git(folder, &["rev-parse", "--show-toplevel"], None)
            .context("--base needs a git checkout; run this in one, or give --base-command")?;
        Ok(Self {
            top: Path::new(&top).canonicalize()?,
        })
    }

    fn paths(&self, words: &[&str]) -> anyhow::Result<Vec<PathBuf>> {
        let listed = git(
            &self.top,
            &[&words[..1], &["-z"], &words[1..]].concat(),
            None,
        )?;
        Ok(listed
            .split_terminator('\0')
            .map(|it| it.trim_end_matches('/').into())
            .collect())
    }

    /// The last commit of `name` that the working tree has too: what came later is no loss of ours.
    pub fn commit_of(&self, name: &str) -> anyhow::Result<String> {
        let verified = |name: String| {
            git(
                &self.top,
                &[
                    "rev-parse",
                    "--verify",
                    "--quiet",
                    "--end-of-options",
                    &name,
                ],
                None,
            )
        };
        let commit = verified(format!("{name}^{{commit}}")).ok().with_context(|| {
            format!("--base {name}: there is no such branch, tag or commit here; correct it, or fetch it first, as with `git fetch origin {name}:{name}`")
        })?;
        // A shallow clone knows no common commit.
        Ok(git(&self.top, &["merge-base", &commit, "HEAD"], None).unwrap_or(commit))
    }

    /// Writes the files of `commit` into `tree`, with an index of its own at `index`.
    pub fn export(&self, commit: &str, tree: &Path, index: &Path) -> anyhow::Result<()> {
        let prefix = format!("--prefix={}/", tree.display());
        git(&self.top, &["read-tree", commit], Some(index))?;
        git(
            &self.top,
            &["checkout-index", "--all", &prefix],
            Some(index),
        )
        .map(drop)
    }

    /// All that may differ from `commit`, new files included. These paths and the next start at the top.
    pub fn changed_since(&self, commit: &str) -> anyhow::Result<Vec<PathBuf>> {
        let mut all = self.paths(&["diff", "--name-only", "--no-renames", commit, "--"])?;
        all.extend(self.paths(&["ls-files", "--others", "--exclude-standard"])?);
        Ok(all)
    }

    /// A folder stands for all that is in it.
    pub fn ignored(&self) -> anyhow::Result<Vec<PathBuf>> {
        self.paths(&[
            "ls-files",
            "--others",
            "--directory",
            "--ignored",
            "--exclude-standard",
        ])
    }

    pub fn untracked(&self) -> anyhow::Result<Vec<PathBuf>> {
        self.paths(&["ls-files", "--others", "--directory"])
    }

    pub fn submodules(&self) -> anyhow::Result<Vec<PathBuf>> {
        let entries = self.paths(&["ls-files", "--stage"])?;
        let path = |entry: &PathBuf| {
            Some(
                entry
                    .to_str()?
                    .strip_prefix("160000 ")?
                    .split_once('\t')?
                    .1
                    .into(),
            )
        };
        Ok(entries.iter().filter_map(path).collect())
    }
}
