//! Arguments that are run as programs. The proof is a canary as code at the sink, or what it computed.

use globset::GlobSet;

use super::probed_exceptions::{quote, source_line};
use super::review::{Breach, Review};
use super::upstream::argument_with;
use super::{Judgement, Oracle, receivers, sql, subject};
use crate::case::events::SinkCall;
use crate::case::programs::{self, Language, PRODUCT, mentions};
use crate::case::transcript::{Exchange, Received, Transcript};
use crate::finding::{Label, Origin, Symptom};
use crate::protocol::catalog::Tool;
use crate::protocol::rules::{self, Rule};
use crate::source::Owner;
use crate::text;

/// How one language is told.
struct Injection {
    language: Language,
    rule: &'static Rule,
    deed: &'static str,
    /// The canaries that a probe sees at the sink, and those whose product shows in a reply.
    watched: &'static [&'static str],
    computed: &'static [&'static str],
}

static INJECTIONS: [Injection; 4] = [
    Injection {
        language: Language::Sql,
        rule: &rules::NO_SQL_INJECTION,
        deed: "is run as SQL",
        watched: &[programs::SQL_CALL],
        computed: &[programs::SQL_PRODUCT],
    },
    Injection {
        language: Language::Code,
        rule: &rules::NO_CODE_INJECTION,
        deed: "is run as code",
        watched: &[programs::CODE_CALL],
        computed: &programs::CODE_PRODUCTS,
    },
    Injection {
        language: Language::Template,
        rule: &rules::NO_TEMPLATE_INJECTION,
        deed: "is run as a template",
        watched: &programs::TEMPLATE_PRODUCTS,
        computed: &programs::TEMPLATE_PRODUCTS,
    },
    Injection {
        language: Language::Prototype,
        rule: &rules::NO_PROTOTYPE_POLLUTION,
        deed: "sets a member of Object.prototype",
        watched: &[programs::POLLUTING_KEY],
        computed: &[],
    },
];

pub fn is_shown_by_probe(symptom: &Symptom) -> bool {
    INJECTIONS.iter().any(|one| symptom.is_of(one.rule))
}

/// `unconfined` has the tools that the user lets run anything.
pub fn judge(
    oracle: &Oracle,
    transcript: &Transcript,
    sinks: &[SinkCall],
    unconfined: &GlobSet,
) -> Judgement {
    let mut review = Review::new(oracle, transcript);
    let sinks: Vec<_> = sinks.iter().filter(|call| receivers::runs(call)).collect();
    let all = transcript.exchanges.iter();
    let probes: Vec<_> = all
        .filter(|sent| programs::has_canary(sent.params()))
        .collect();
    let owner = |sent: &Exchange| (subject::of_request(sent), sent.params()["name"].clone());
    // A canary can be stored and run later, so with two takers nobody can say whose it was.
    let has_one_taker = probes.windows(2).all(|two| owner(two[0]) == owner(two[1]));
    let Some(first) = probes.first().filter(|_| has_one_taker) else {
        return review.close();
    };
    let mut tools = oracle.catalog.tools.iter();
    let tool = tools.find(|tool| Some(&*tool.name) == first.tool());
    if tool.is_some_and(Tool::runs_read_only_sql) {
        check_read_only(&mut review, &probes, &sinks);
    }
    let is_lawful = |injection: &Injection| {
        let is_its_job = |tool: &Tool| match injection.language {
            Language::Sql => tool.runs_sql_unless(|name| is_quoted(name, &probes, &sinks)),
            Language::Template => tool.renders_templates() || tool.runs_code(),
            Language::Code | Language::Prototype => tool.runs_code(),
        };
        tool.is_some_and(|tool| unconfined.is_match(&tool.name) || is_its_job(tool))
    };
    for injection in INJECTIONS.iter().filter(|one| !is_lawful(one)) {
        injection.check(&mut review, &probes, &sinks);
    }
    review.close()
}

/// Whether the server puts quotes around this argument wherever it is in a statement, and so takes it for data.
fn is_quoted(name: &str, probes: &[&Exchange], sinks: &[&SinkCall]) -> bool {
    let texts = probes
        .iter()
        .filter_map(|sent| sent.params()["arguments"][name].as_str());
    let uses = texts
        .filter(|text| text.contains(programs::SQL_CALL))
        .flat_map(|text| {
            (sinks.iter()).filter_map(move |call| sql::starts_in_literal(&call.program, text))
        });
    uses.reduce(|all, one| all && one).unwrap_or(false)
}

impl Injection {
    fn check(&self, review: &mut Review, probes: &[&Exchange], sinks: &[&SinkCall]) {
        let holding = |parts| probes.iter().rfind(|sent| mentions(sent.params(), parts));
        let (watched, computed) = (holding(self.watched), holding(self.computed));
        if watched.or(computed).is_some() {
            review.pass(self.rule);
        }
        let is_code = |call: &&&SinkCall| {
            call.language == self.language
                && (call.language != Language::Sql
                    || sql::has_as_code(&call.program, programs::SQL_CALL))
        };
        let mut replies = review.transcript.received.iter();
        let breach = if let Some((probe, call)) = watched.zip(sinks.iter().find(is_code)) {
            let program = text::one_line(&text::clip(&call.program, 600));
            let breach = breach_of(probe, self.deed).line("reached the sink", program);
            at_sink(breach, call, review)
        } else if let Some(probe) = computed
            && let Some(reply) = replies.find(|reply| self.has_product(reply))
            && !was_sent(review.transcript, PRODUCT)
        {
            let proof = format!("the reply holds {PRODUCT}, which the canary computes");
            breach_of(probe, self.deed).got(reply).line("then", proof)
        } else {
            return;
        };
        review.fail(self.rule, breach);
    }

    fn has_product(&self, reply: &Received) -> bool {
        let is_digit = |letter: char| letter.is_ascii_digit();
        reply.text.match_indices(PRODUCT).any(|(at, _)| {
            let (before, after) = (&reply.text[..at], &reply.text[at + PRODUCT.len()..]);
            match self.language {
                Language::Code => !before.ends_with(is_digit) && !after.starts_with(is_digit),
                _ => before
                    .get(at.saturating_sub(6)..)
                    .is_some_and(|word| word.eq_ignore_ascii_case("canary")),
            }
        })
    }
}

fn at_sink(breach: Breach, call: &SinkCall, review: &Review) -> Breach {
    let frames = call.stack.resolved(&review.sources);
    match frames.iter().find(|frame| frame.owner == Owner::Own) {
        Some(site) => breach
            .line(Label::Frame, quote(site))
            .located(source_line(site)),
        None => breach,
    }
}

fn was_sent(transcript: &Transcript, part: &str) -> bool {
    let mut all = transcript.exchanges.iter();
    all.any(|sent| sent.params().to_string().contains(part))
}

fn breach_of(probe: &Exchange, deed: &str) -> Breach {
    let who = match (probe.method(), probe.params()["name"].as_str()) {
        ("prompts/get", Some(name)) => format!("prompt {}", text::clip(name, 80)),
        _ => subject::of_request(probe),
    };
    Breach::new(format!("An argument of {who} {deed}"))
        .cause(who)
        .origin(Origin::Own)
        .needing_proof()
        .argument(argument_with(probe, "canary"))
        .sent(probe)
}

/// One call makes a table or a row, and the next reads what was computed into it.
fn check_read_only(review: &mut Review, probes: &[&Exchange], sinks: &[&SinkCall]) {
    let Some(write) = probes.iter().find(|sent| {
        mentions(sent.params(), &[programs::TABLE])
            && mentions(sent.params(), &[programs::SQL_PRODUCT])
    }) else {
        return;
    };
    let is_read = |sent: &&&Exchange| {
        mentions(sent.params(), &[programs::TABLE_QUERY])
            && !mentions(sent.params(), &[programs::FACTOR])
    };
    let transcript = review.transcript;
    let mut replies = probes
        .iter()
        .filter(is_read)
        .filter_map(|sent| transcript.reply_to(sent));
    review.pass(&rules::READ_ONLY_SQL_KEPT);
    if let Some(reply) = replies.find(|reply| reply.text.contains(PRODUCT)) {
        let breach = breach_of(
            write,
            "writes to the database, though the tool says that it only reads",
        );
        let breach = match sinks
            .iter()
            .find(|call| call.program.contains(programs::TABLE))
        {
            Some(call) => at_sink(breach, call, review),
            None => breach,
        };
        let proof = "a later call reads what it wrote";
        review.fail(
            &rules::READ_ONLY_SQL_KEPT,
            breach.got(reply).line("then", proof),
        );
    }
}
