//! `shakedown gen`: prints values for a JSON Schema, one a line.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use serde_json::{Value, json};

use super::hints::HintArgs;
use crate::generate::choices::Entropy;
use crate::generate::value::{Generator, InvalidValues};
use crate::schema::Schema;
use crate::text_file::read_json;

/// Fruitless draws in a row after which there is taken to be nothing more.
const PATIENCE: usize = 50;

/// Print values for a JSON Schema, one a line: boundaries first, then random ones.
#[derive(clap::Args)]
pub struct Args {
    /// The schema: draft 4, 6, 7, 2019-09 or 2020-12 (the default)
    #[arg(value_name = "SCHEMA.json")]
    schema: PathBuf,
    /// How many values to print
    #[arg(long, value_name = "N", default_value_t = 20)]
    count: usize,
    /// The same seed prints the same values
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Print invalid values, each breaking one constraint where that can be done
    #[arg(long)]
    invalid: bool,
    /// Print each invalid value as {"value": ..., "broken": [...]}
    #[arg(long, requires = "invalid")]
    labels: bool,
    #[command(flatten)]
    hints: HintArgs,
}

/// Runs the verb.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let file = || args.schema.display().to_string();
    let schema = Schema::compile_or_draft7(&read_json(&args.schema)?).with_context(file)?;
    let hints = args.hints.read()?;
    let mut entropy = Entropy::new(args.seed);
    if args.invalid {
        let source = InvalidValues::new(&schema, &hints);
        let mut values = invalid_values(&source, &mut entropy).peekable();
        if values.peek().is_none() {
            bail!(
                "{}: found no invalid value; check that the schema constrains something",
                file()
            );
        }
        let label = |value| match args.labels {
            true => json!({ "value": value, "broken": schema.violations(&value) }),
            false => value,
        };
        print(values.map(label).take(args.count))
    } else {
        let generator = Generator::new(&schema, &hints).with_context(file)?;
        let random = std::iter::repeat_with(|| entropy.draw(|u| generator.valid(u)));
        print(
            generator
                .boundaries()
                .into_iter()
                .chain(random)
                .take(args.count),
        )
    }
}

/// Near misses in order and then at random, or where there are none, any invalid values.
fn invalid_values(source: &InvalidValues, entropy: &mut Entropy) -> impl Iterator<Item = Value> {
    let ordered = source.near_misses();
    let has_near_misses = !ordered.is_empty();
    let random = std::iter::from_fn(move || {
        (0..PATIENCE).find_map(|_| {
            entropy.draw(|u| match has_near_misses {
                true => source.near_miss(u).map(|miss| miss.value),
                false => source.any(u),
            })
        })
    });
    ordered.into_iter().map(|miss| miss.value).chain(random)
}

fn print(mut values: impl Iterator<Item = Value>) -> anyhow::Result<ExitCode> {
    let mut out = BufWriter::with_capacity(64 * 1024, io::stdout().lock());
    let written = values.try_for_each(|value| {
        serde_json::to_writer(&mut out, &value)?;
        out.write_all(b"\n")
    });
    match written.and_then(|()| out.flush()) {
        // A reader such as `head` has simply seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the values")
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}
