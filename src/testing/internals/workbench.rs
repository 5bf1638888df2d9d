//! The operations that the benchmarks time. They panic on a setup that does not work.

use serde_json::Value;

use crate::case::{Case, Step, shorthand};
use crate::check::Era;
use crate::exec::survey;
use crate::exec::{Executor, Mode, Placement, ServerExecutor};
use crate::generate::choices::Entropy;
use crate::generate::value::{Generator, Hints};
use crate::interrupt::Interrupt;
use crate::protocol::json;
use crate::protocol::revision::Revision;
use crate::schema::Schema;
use crate::server::lines::{LineReader, MAX_LINE};
use crate::server::{InMemory, Target};
use crate::session::Timing;
use crate::settings::Settings;
use crate::shrink::shrink;

/// The generator, the validator and the shrinker for one schema.
pub struct Workbench {
    generator: Generator,
    entropy: Entropy,
}

impl Workbench {
    /// Compiles and plans `schema`.
    pub fn new(schema: &Value) -> Self {
        let schema = Schema::compile(schema).expect("the schema compiles");
        Self {
            generator: Generator::new(&schema, &Hints::default()).expect("the schema has values"),
            entropy: Entropy::new(0),
        }
    }

    /// A random value that the validator has confirmed.
    pub fn valid(&mut self) -> Value {
        self.entropy.draw(|u| self.generator.valid(u))
    }

    /// A random value that the validator has confirmed to break one constraint.
    pub fn near_miss(&mut self) -> Option<Value> {
        let miss = self.entropy.draw(|u| self.generator.near_miss(u));
        miss.map(|miss| miss.value)
    }

    /// The validator's verdict.
    pub fn is_valid(&self, value: &Value) -> bool {
        self.generator.schema().is_valid(value)
    }

    /// The smallest arguments found for which `fails` holds.
    pub fn shrink(&self, arguments: Value, fails: impl Fn(&Value) -> bool) -> Option<Value> {
        let arguments_of = |case: &Case| shorthand::expand(case.steps.first()?.tool_call()?.1);
        let mut test = |case: &Case| Some(arguments_of(case).is_some_and(|found| fails(&found)));
        let case = Case::new(Revision::STATELESS, [Step::call("tool", arguments)]);
        arguments_of(&shrink(case, &|_| Some(&self.generator), &mut test))
    }
}

/// Cuts `stream` into lines as it would come from a pipe, and counts those that are JSON.
pub fn read_frames(stream: &[u8]) -> usize {
    let mut reader = LineReader::new(MAX_LINE);
    stream.chunks(64 << 10).for_each(|chunk| reader.push(chunk));
    std::iter::from_fn(|| reader.pop())
        .filter(|line| str::from_utf8(&line.bytes).is_ok_and(|text| json::parse(text).is_ok()))
        .count()
}

/// One open session with a server in memory, on this thread.
pub struct InMemorySession {
    executor: ServerExecutor,
    era: Era,
    entropy: Entropy,
}

impl InMemorySession {
    /// Starts a server with `serve`, and reads its tools.
    pub fn open<F>(serve: impl Fn(tokio::io::DuplexStream) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let target = Target::InMemory(InMemory::new(serve).sharing_thread());
        let settings = Settings::new(target, Timing::default());
        let mut executor =
            ServerExecutor::new(&settings, Interrupt::default()).expect("a runtime can be made");
        let surveyed = survey::survey(&mut executor, None);
        let mut catalogs = surveyed
            .expect("it starts")
            .expect("it opens a session")
            .catalogs;
        Self {
            era: Era::new(catalogs.remove(0), &settings, &Interrupt::default()),
            entropy: Entropy::new(0),
            executor,
        }
    }

    /// Generates a valid call of `tool`, sends it, and judges the reply. Gives the number of faults.
    pub fn round_trip(&mut self, tool: &str) -> usize {
        let generator = self.era.generator(tool).expect("the tool may be called");
        let arguments = self.entropy.draw(|u| generator.valid(u));
        let revision = self.era.oracle.catalog.revision;
        let case = Case::new(revision, [Step::call(tool, arguments)]);
        let execution = self.executor.run(
            &case.into(),
            Mode::new(Placement::Search, Timing::default()),
        );
        self.era
            .judge(execution.expect("it starts"))
            .judgement
            .faults()
            .count()
    }
}
