//! `shakedown export`: a finding in a form to hand to whoever will fix it.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::export::Language;
use crate::options::FindingListArgs;
use crate::workflow::FindingList;
use crate::workflow::export::{self, ExportRequest};

/// Write a finding as a script that needs no Shakedown, as a test, or as a bug report.
///
/// Scripts and tests fail while the fault is there, and pass once it is fixed.
#[derive(clap::Args)]
pub struct ExportArgs {
    /// The id of a finding, enough of it, or the path of its reproducer
    #[arg(value_name = "ID")]
    finding: String,
    /// What to write [default: by the name of --output, or else script]
    #[arg(long, short, visible_alias = "as")]
    format: Option<Format>,
    /// Write this file in place of stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the file if there is one
    #[arg(long, requires = "output")]
    force: bool,
    /// Make the test run `shakedown replay`, which has the sandbox and every oracle
    #[arg(long)]
    with_shakedown: bool,
    #[command(flatten)]
    list: FindingListArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A Python program with no dependencies
    Script,
    /// A pytest test
    Pytest,
    /// A test for `node --test`, in JavaScript or TypeScript
    Node,
    /// A test for `cargo test`
    Rust,
    /// A bug report
    #[value(alias = "md")]
    Markdown,
}

impl Format {
    fn of(file: &Path) -> anyhow::Result<Self> {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        Ok(match &*ending(file) {
            "py" if stem.starts_with("test_") || stem.ends_with("_test") => Self::Pytest,
            "py" | "" => Self::Script,
            "js" | "mjs" | "ts" | "mts" => Self::Node,
            "rs" => Self::Rust,
            "md" => Self::Markdown,
            other => anyhow::bail!(
                "no format is written to a .{other} file; end the name in .py, .mjs, .ts, .rs or .md, or add --format"
            ),
        })
    }
}

fn ending(file: &Path) -> String {
    file.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

pub fn run(args: ExportArgs) -> anyhow::Result<ExitCode> {
    let file = args.output.as_deref().unwrap_or("".as_ref());
    let language = match args.format.map_or_else(|| Format::of(file), Ok)? {
        Format::Script => Some(Language::Script),
        Format::Pytest => Some(Language::Pytest),
        Format::Node if ending(file).ends_with("ts") => Some(Language::TypeScript),
        Format::Node => Some(Language::Node),
        Format::Rust => Some(Language::Rust),
        Format::Markdown => None,
    };
    let request = ExportRequest {
        language,
        output: args.output.as_deref(),
        force: args.force,
        with_shakedown: args.with_shakedown,
    };
    export::run(&FindingList::open(&args.list)?, &args.finding, &request)?;
    Ok(ExitCode::SUCCESS)
}
