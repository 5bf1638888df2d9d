//! What must hold of our own code for any bytes. Each function is a fuzz target, and panics on a breach.

use std::sync::LazyLock;

use arbitrary::Unstructured;
use hyper::header::{HeaderValue, WWW_AUTHENTICATE};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::io::{AsyncWriteExt, DuplexStream};

use super::schemas;
use crate::case::transcript::{Ending, Exit, Tie, Transcript};
use crate::case::{Action, Case, Step, shorthand};
use crate::corpus::Reproducer;
use crate::exec::ServerExecutor;
use crate::exec::{Executor, Mode, Placement};
use crate::generate::choices::{Choose, Entropy};
use crate::generate::value::{Generator, Hints, InvalidValues};
use crate::generate::{self, FrameSizes};
use crate::interrupt::Interrupt;
use crate::oracle::Oracle;
use crate::protocol::catalog::{Catalog, Listing};
use crate::protocol::challenge::Challenge;
use crate::protocol::json;
use crate::protocol::revision::Revision;
use crate::schema::Schema;
use crate::server::http::sse::SseReader;
use crate::server::lines::{LineReader, MAX_LINE};
use crate::server::{InMemory, Target};
use crate::session::Timing;
use crate::settings::Settings;
use crate::shrink::shrink;

const LINE_LIMIT: usize = 200;
/// Bounds on the work for one input, so that a slow one is a fault.
const HEAVIEST_CASE: usize = 1 << 14;
const MOST_SHRINK_TRIES: usize = 300;

/// The frame reader: lines are the same however the bytes arrive, all JSON and nothing else is
/// read as JSON, and the session and the oracles take any bytes in either direction.
pub fn frames(data: &[u8]) {
    let Some((&knob, stream)) = data.split_first() else {
        return;
    };
    let mut reader = LineReader::new(LINE_LIMIT);
    let chunks = stream.chunks(usize::from(knob) + 1);
    chunks.for_each(|chunk| reader.push(chunk));
    reader.finish();
    for sent in stream.split_inclusive(|byte| *byte == b'\n') {
        let sent = sent.strip_suffix(b"\n").unwrap_or(sent);
        let line = reader.pop().expect("every line comes out");
        assert_eq!(line.bytes, sent[..sent.len().min(LINE_LIMIT)]);
        assert_eq!(line.is_whole, sent.len() <= LINE_LIMIT);
        let text = String::from_utf8_lossy(sent);
        let is_json = serde_json::from_str::<IgnoredAny>(&text).is_ok();
        assert_eq!(json::parse(&text).is_ok(), is_json, "{text}");
    }
    assert_eq!(reader.pop(), None);
    converse(usize::from(knob) % Revision::ALL.len(), stream);
}

/// Plays a case that ends with `stream` on a server that says `stream` and hangs up.
fn converse(revision: usize, stream: &[u8]) {
    static ORACLES: LazyLock<[Oracle; Revision::ALL.len()]> = LazyLock::new(|| {
        let schema = json!({"type": "object", "required": ["a"]});
        let tool = json!({"name": "tool", "inputSchema": schema, "outputSchema": schema});
        Revision::ALL.map(|revision| {
            let mut catalog = Catalog::new(revision);
            catalog.add_page(Listing::TOOLS, &json!({"tools": [tool]}));
            Oracle::new(catalog, Some("0123456789abcdefghijklmn"))
        })
    });
    let said = stream.to_vec();
    let serve = move |mut pipe: DuplexStream| {
        let said = said.clone();
        async move { drop(pipe.write_all(&said).await) }
    };
    let target = Target::InMemory(InMemory::new(serve).sharing_thread());
    let settings = Settings::new(target, Timing::default());
    let mut executor =
        ServerExecutor::new(&settings, Interrupt::default()).expect("a runtime can be made");
    let steps = [
        Step::list("tools/list"),
        Step::call("tool", json!({"a": 1})),
        Step::raw(shorthand::bytes(stream)),
    ];
    let case = Case::new(Revision::ALL[revision], steps);
    let transcript = executor
        .run(&case.into(), Mode::new(Placement::Search, settings.timing))
        .expect("it starts")
        .transcript;
    for (index, sent) in transcript.exchanges.iter().enumerate() {
        let tie = transcript.reply_to(sent).map(|reply| reply.tie);
        let own = [Tie::Answers(index), Tie::WrongId(index)];
        assert!(tie.is_none_or(|tie| own.contains(&tie)), "{transcript:?}");
    }
    ORACLES[revision].judge(&transcript);
}

/// The SSE parser: events are the same however the bytes arrive, and their data is what a plain
/// reading of the standard gives. The first line is also read as a `WWW-Authenticate` header.
pub fn events(data: &[u8]) {
    let Some((&knob, stream)) = data.split_first() else {
        return;
    };
    let read = |limit, chunk_size| -> Vec<_> {
        let mut reader = SseReader::new(limit);
        stream
            .chunks(chunk_size)
            .for_each(|chunk| reader.push(chunk));
        std::iter::from_fn(|| reader.pop()).collect()
    };
    let bounded = read(LINE_LIMIT, usize::from(knob) + 1);
    assert_eq!(bounded, read(LINE_LIMIT, usize::MAX));
    let mut kept = bounded.iter().filter_map(|event| event.data.as_ref());
    assert!(kept.all(|data| data.bytes.len() <= LINE_LIMIT));
    let whole = read(MAX_LINE, 1).into_iter().filter_map(|event| event.data);
    let texts = whole.map(|data| String::from_utf8_lossy(&data.bytes).into_owned());
    assert_eq!(Vec::from_iter(texts), data_by_the_standard(stream));

    let first_line = stream.split(|byte| *byte == b'\n').next();
    if let Some(Ok(value)) = first_line.map(HeaderValue::from_bytes) {
        Challenge::of(&[(WWW_AUTHENTICATE, value)].into_iter().collect());
    }
}

fn data_by_the_standard(stream: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(stream);
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut events, mut data) = (Vec::new(), Vec::new());
    for line in text
        .split_inclusive('\n')
        .filter_map(|line| line.strip_suffix('\n'))
    {
        let (name, value) = line.split_once(':').unwrap_or((line, ""));
        if name == "data" {
            data.push(value.strip_prefix(' ').unwrap_or(value));
        } else if line.is_empty() && !data.is_empty() {
            events.push(std::mem::take(&mut data).join("\n"));
        }
    }
    events
}

/// The readers of text that a server chooses: its last words, its URI templates and its patterns.
pub fn texts(data: &[u8]) {
    let Some((&knob, rest)) = data.split_first() else {
        return;
    };
    let text = String::from_utf8_lossy(rest);
    let mut catalog = Catalog::new(Revision::NEWEST_HANDSHAKE);
    match knob % 3 {
        0 => {
            let mut transcript = Transcript::new(catalog.revision, Timing::DEFAULT_REPLY);
            transcript.ending = Some(Ending::Exited(Exit::Status(1)));
            transcript.stderr = text.into_owned();
            let judgement = Oracle::new(catalog, None).judge(&transcript);
            assert!(judgement.faults().any(|fault| fault.is_fatal()));
        }
        1 => {
            catalog.capabilities = json!({"resources": {}});
            let page = json!({"resourceTemplates": [{"uriTemplate": text}]});
            catalog.add_page(Listing::TEMPLATES, &page);
            let mut entropy = Entropy::new(knob.into());
            for source in generate::families(&catalog, &[], FrameSizes::default()) {
                entropy.draw(|u| source.random(u));
            }
        }
        _ => {
            let schema = json!({"type": "string", "pattern": text}).to_string();
            generator(&[schema.as_bytes(), b"\0", data].concat());
        }
    }
}

/// The reproducer parser: what it accepts prints as a text that parses to the same.
pub fn reproducer(data: &[u8]) {
    let Some(first) = parse_reproducer(data) else {
        return;
    };
    let text = first.to_text();
    let second = parse_reproducer(text.as_bytes());
    assert_eq!(second.as_ref(), Some(&first), "{text}");
    assert_eq!(second.map(|second| second.to_text()), Some(text));
    if first.case.size().1 <= HEAVIEST_CASE {
        let payloads = first.case.flat_steps().filter_map(Step::payload);
        payloads.for_each(|payload| drop(shorthand::expand(payload)));
    }
}

fn parse_reproducer(text: &[u8]) -> Option<Reproducer> {
    Reproducer::from_json(serde_json::from_slice(text).ok()?).ok()
}

/// The generator: the validator agrees with the label of every value.
pub fn generator(data: &[u8]) {
    let Some((schema, mut u)) = schema_and_choices(data) else {
        return;
    };
    let (document, wants_lists) = (schema.document(), u.percent(10));
    if let Ok(generator) = Generator::new(&schema, &Hints::default()) {
        let random = generator.valid(&mut u);
        let mut values = vec![
            generator.simplest(),
            generator.mutate(&random, &mut u),
            random,
        ];
        if wants_lists {
            values.extend(generator.boundaries());
        }
        for value in values {
            assert!(schema.is_valid(&value), "{value} breaks {document}");
        }
    }
    let invalid = InvalidValues::new(&schema, &Hints::default());
    let mut misses = Vec::from_iter(invalid.near_miss(&mut u));
    if wants_lists {
        misses.extend(invalid.near_misses());
    }
    for miss in misses {
        let broken = schema.violations(&miss.value);
        assert_eq!(broken, [miss.broken], "{} in {document}", miss.value);
    }
    if let Some(value) = invalid.any(&mut u) {
        assert!(!schema.is_valid(&value), "{value} satisfies {document}");
    }
}

/// Bytes that start with a brace are a schema's text up to the first NUL; any others build one.
fn schema_and_choices(data: &[u8]) -> Option<(Schema, Unstructured<'_>)> {
    let mut u = Unstructured::new(data);
    let document = if data.starts_with(b"{") {
        let text = u.bytes(memchr::memchr(0, data).unwrap_or(data.len()));
        serde_json::from_slice(text.ok()?).ok()?
    } else {
        schemas::document(&mut u)
    };
    Some((Schema::compile(&document).ok()?, u))
}

/// The shrinker: no case that it tries or returns is larger, or has invalid arguments for valid ones.
pub fn shrinker(data: &[u8]) {
    if let Some(written) = parse_reproducer(data) {
        return shrink_at_random(written.case, None, data.len() as u64);
    }
    let Some((schema, mut u)) = schema_and_choices(data) else {
        return;
    };
    let Ok(generator) = Generator::new(&schema, &Hints::default()) else {
        return;
    };
    let (seed, is_group) = (u.arbitrary::<u16>().unwrap_or(0), u.percent(20));
    let mut steps: Vec<_> = (0..=u.below(3))
        .map(|_| Step::call("tool", shorthand::literal(generator.valid(&mut u))))
        .collect();
    if is_group {
        steps = vec![Action::Together(steps).into()];
    }
    let case = Case::new(Revision::STATELESS, steps);
    shrink_at_random(case, Some(&generator), seed.into());
}

/// Whether a case "still fails" is a toss of a coin, which takes the shrinker down every path.
fn shrink_at_random(case: Case, generator: Option<&Generator>, seed: u64) {
    if case.size().1 > HEAVIEST_CASE {
        return;
    }
    let check = |smaller: &Case, larger: &Case| {
        assert!(smaller.size() <= larger.size(), "{larger:?} to {smaller:?}");
        let calls = smaller.flat_steps().filter_map(Step::tool_call);
        for ((_, arguments), generator) in calls.zip(generator.into_iter().cycle()) {
            let (schema, sent) = (generator.schema(), shorthand::expand(arguments));
            let is_valid = sent.is_some_and(|sent: Value| schema.is_valid(&sent));
            assert!(is_valid, "{arguments} breaks {schema:?}");
        }
    };
    let mut rng = fastrand::Rng::with_seed(seed);
    let (mut best, mut tries) = (case.clone(), 0);
    let smallest = shrink(case, &|_| generator, &mut |candidate| {
        check(candidate, &best);
        let fails = !candidate.steps.is_empty() && rng.u8(..4) == 0;
        if fails {
            best = candidate.clone();
        }
        tries += 1;
        (tries < MOST_SHRINK_TRIES).then_some(fails)
    });
    if tries < MOST_SHRINK_TRIES {
        check(&smallest, &best);
    }
}

#[cfg(test)]
mod tests {
    use crate::generate::choices::Entropy;

    #[test]
    fn the_generator_and_the_shrinker_keep_their_word_on_random_schemas() {
        let mut entropy = Entropy::new(1);
        for _ in 0..100 {
            entropy.draw(|u| {
                let data = u.bytes(256).unwrap();
                super::generator(data);
                super::shrinker(data);
            });
        }
    }
}
