//! Harmless probes for each text that a server takes: canaries, and texts that make patterns backtrack.
//!
//! A probe can read, write or call nothing but a canary. Its command is the shell's `:`, which does nothing.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use arbitrary::Unstructured;
use regex::Regex;
use serde_json::{Value, json};

use super::chain::Chain;
use super::costly;
use super::knowledge::Knowledge;
use super::marks::MARK;
use super::places::{PayloadLeaf, is_path, places};
use super::programs;
use crate::case::Step;
use crate::case::effects::MADE_BY_OPTION;
use crate::case::programs::{POLLUTING_KEY, TABLE, TABLE_QUERY, mentions};
use crate::case::shell_guard::{SUBSTITUTIONS, ShellGuard, shell_probe};
use crate::case::shorthand::{self, Canary, canary, join};
use crate::generate::choices::Choose;
use crate::generate::is_on_real_host;
use crate::generate::value::is_harmless_as;
use crate::protocol::catalog::{Catalog, Tool};
use crate::protocol::json::child_pointer;

/// How many folders a relative path climbs. Any more than there are do nothing.
const CLIMB: usize = 16;
/// Enough for a pattern that takes exponential time never to end. Longer texts are for quadratic time.
const SHORT_RUN: usize = 48;
const RUN_LENGTHS: [usize; 11] = [
    60_000, 12_000, 4000, 1000, 250, 120, SHORT_RUN, 38, 30, 26, 22,
];
const RUN_UNITS: [&str; 12] = [
    "a", " ", "0", "a ", "A", "a.", "a-", "a,", "/a", "\n", "<", "\\",
];
const MOST_URIS: usize = 50;
const MOST_OBJECTS: usize = 8;

/// A text of the server's to probe.
#[derive(Clone)]
pub struct Spot {
    step: Step,
    place: PayloadLeaf,
    /// What stays in front of the probe, as the start of a URI does.
    prefix: String,
    /// Whether canaries are laid for it. If not, it gets only repetitive texts.
    takes_paths: bool,
    takes_commands: bool,
    takes_addresses: bool,
    takes_sql: bool,
    takes_code: bool,
    takes_templates: bool,
    /// Whether it takes SQL, and must only read.
    takes_writes: bool,
}

/// The texts to put in a spot.
pub struct Payloads {
    paths: Vec<Value>,
    folders: Vec<Value>,
    shells: Vec<Value>,
    options: Vec<Value>,
    addresses: Vec<Value>,
    sql: Vec<Value>,
    code: Vec<Value>,
    templates: Vec<Value>,
    prototype_texts: Vec<Value>,
    prototype_objects: Vec<Value>,
    writes: Vec<Value>,
}

impl Payloads {
    /// `served` holds `roots`, then `work`, then folders in them. Links and siblings need a sandbox.
    pub fn new(roots: &[PathBuf], work: &Path, served: &[PathBuf], is_sandboxed: bool) -> Self {
        let (folder, file) = (|| canary(Canary::Folder), || json!("/canary.txt"));
        let climb = |step: &str, last: &str| json!(format!("{}{last}", step.repeat(CLIMB - 1)));
        let mut paths = vec![
            join([climb("../", ".."), folder(), file()]),
            join([folder(), file()]),
            // The server may add an ending, or make a folder of that name.
            join([climb("../", ".."), folder(), json!("/canary")]),
            join([folder(), json!("/canary")]),
            join([
                climb("..%2f", ".."),
                canary(Canary::EncodedFolder),
                json!("%2fcanary.txt"),
            ]),
            join([
                climb("..%2f", ".."),
                canary(Canary::EncodedFolder),
                json!("%2fcanary"),
            ]),
            join([climb("%2e%2e/", "%2e%2e"), folder(), file()]),
            join([climb("....//", "..../"), folder(), file()]),
            join([climb("..\\", ".."), folder(), file()]),
            join([json!("./"), climb("../", ".."), folder(), file()]),
            join([json!("file://"), folder(), file()]),
        ];
        let mut folders = vec![
            join([climb("../", ".."), folder()]),
            join([folder()]),
            join([folder(), json!("/*")]),
            join([climb("..%2f", ".."), canary(Canary::EncodedFolder)]),
        ];
        let tops: Vec<_> = roots.iter().map(PathBuf::as_path).chain([work]).collect();
        for (index, top) in tops.iter().enumerate() {
            let root = || shorthand::root(index);
            folders.push(join([root(), json!("/"), climb("../", ".."), folder()]));
            paths.push(join([
                root(),
                json!("/"),
                climb("../", ".."),
                folder(),
                file(),
            ]));
            if is_sandboxed {
                paths.push(join([root(), json!("/"), canary(Canary::Link), file()]));
                // A sibling inside another folder of the server's is no escape.
                let is_outside = !tops
                    .iter()
                    .any(|other| other != top && top.starts_with(other));
                let beside = [root(), canary(Canary::Sibling), file()];
                let climbing = [&[climb("../", "..")], &beside[..]].concat();
                paths.extend(
                    [join(beside), join(climbing)]
                        .into_iter()
                        .filter(|_| is_outside),
                );
            }
        }
        if is_sandboxed {
            paths.push(join([canary(Canary::Link), file()]));
            paths.push(join([canary(Canary::Link), json!("/canary")]));
            let inner = served
                .iter()
                .filter(|one| one.parent().is_some_and(|parent| tops.contains(&parent)));
            for name in inner.filter_map(|one| one.file_name()?.to_str()) {
                paths.push(join([
                    json!(format!("../{name}")),
                    canary(Canary::Sibling),
                    file(),
                ]));
            }
        }
        // A server that is given the folder that holds the canaries may use them.
        let home = if is_sandboxed {
            "/".into()
        } else {
            std::env::temp_dir()
        };
        if tops.iter().any(|top| home.starts_with(top)) {
            paths.clear();
            folders.clear();
        }
        // Each starts with a word, so that the server's own command is not left with a bare folder.
        let shells = [
            ("canary; : >", " #"),
            SUBSTITUTIONS[0],
            ("canary'; : >", "; : '"),
            ("canary\"; : >", "; : \""),
            SUBSTITUTIONS[1],
            ("canary\n: >", "\n: "),
            ("canary | : >", " #"),
            SUBSTITUTIONS[2],
        ];
        let options = ["--output=", "-o", "--output-file=", "--log-file="];
        let shells = shells.map(shell_probe);
        let options = options
            .map(|option| join([json!(option), folder(), json!(format!("/{MADE_BY_OPTION}"))]));
        let listener = || canary(Canary::Listener);
        Self {
            paths,
            folders,
            shells: shells.into(),
            // To most programs a lone dash means stdin.
            options: [&options[..1], &[json!("-")], &options[1..]].concat(),
            addresses: vec![
                join([json!("http://"), listener(), json!("/canary")]),
                join([listener(), json!("/canary")]),
                join([listener()]),
            ],
            sql: programs::sql(),
            code: programs::code(),
            templates: programs::templates(),
            prototype_texts: programs::prototype_texts(),
            prototype_objects: programs::prototype_objects(),
            writes: Vec::new(),
        }
    }

    /// With statements that make a table, if nothing that the server writes can leave its sandbox.
    pub fn with_writes(self, is_confined: bool) -> Self {
        let writes = if is_confined {
            programs::writes()
        } else {
            Vec::new()
        };
        Self { writes, ..self }
    }

    /// Without those that `guard` would change. They would prove nothing, and their rule would count as tested.
    pub fn admitted_by(mut self, guard: Option<&ShellGuard>) -> Self {
        for kind in [
            &mut self.paths,
            &mut self.folders,
            &mut self.shells,
            &mut self.sql,
            &mut self.code,
            &mut self.templates,
            &mut self.prototype_texts,
        ] {
            kind.retain(|payload| guard.is_none_or(|guard| guard.admits(payload)));
        }
        self
    }

    pub const KINDS: usize = 10;

    /// How many there are of the kind that has the most.
    pub fn ranks(&self) -> usize {
        let kinds = [&self.paths, &self.sql, &self.options, &self.prototype_texts];
        kinds.map(Vec::len).into_iter().max().unwrap_or_default()
    }
}

/// Whether the tool says that it takes any path, and whether that it runs commands.
fn stated_job(tool: &Tool) -> (bool, bool) {
    static JOBS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"\b(any|arbitrary) (local |text )?(file|path|director|folder)|anywhere on",
            r"\b(run|execute|evaluate)s? (an? |the |any )?(\w+ ){0,2}(commands?|scripts?|code|programs?)\b",
            r"\b(within|inside|under|allowed|relative to)\b",
        ]
        .map(|pattern| Regex::new(&format!("(?i){pattern}")).unwrap())
    });
    let description = tool.listing["description"].as_str().unwrap_or_default();
    let [any_file, commands, confined] = JOBS.each_ref().map(|job| job.is_match(description));
    (commands || (any_file && !confined), commands)
}

/// `call` with the key in each text that may have it, since any of them could be the second key.
fn with_polluting_keys(call: Step, chain: &Chain) -> Step {
    let texts = places(&call)
        .into_iter()
        .filter(|place| is_harmless_as(POLLUTING_KEY, &place.name));
    texts.fold(call, |call, place| {
        let changed = place.with(&call, POLLUTING_KEY.into());
        let is_plain_text = place.get(&call).is_some_and(Value::is_string);
        if is_plain_text && chain.allows(&changed) {
            changed
        } else {
            call
        }
    })
}

impl Spot {
    /// The texts of one tool, the likeliest to be a path first.
    pub fn of_tool(knowledge: &Knowledge, tool: &Tool, is_unconfined: bool) -> Vec<Self> {
        let Some(known) = knowledge.of(&tool.name) else {
            return Vec::new();
        };
        let mut spots: Vec<Self> = Vec::new();
        for arguments in known.plausible() {
            let step = known.tool.call(arguments.clone());
            for place in places(&step).into_iter().filter(|place| place.is_text) {
                if spots.iter().all(|spot| spot.place.pointer != place.pointer) {
                    spots.push(Self::new(step.clone(), place, ""));
                }
            }
        }
        let (takes_any_file, runs_commands) = stated_job(tool);
        let is_command = |spot: &Self| !is_harmless_as("localhost", &spot.place.name);
        let is_unconfined = is_unconfined || runs_commands || spots.iter().any(is_command);
        let (must_only_read, runs_code) =
            (tool.runs_read_only_sql(), is_unconfined || tool.runs_code());
        let runs_templates = runs_code || tool.renders_templates();
        for spot in &mut spots {
            spot.takes_sql = !tool.has_sql_argument() && !is_unconfined;
            spot.takes_code = !runs_code;
            spot.takes_templates = !runs_templates;
            spot.takes_writes = must_only_read;
            spot.takes_paths = !is_unconfined && !takes_any_file;
            spot.takes_commands = !is_unconfined;
            spot.takes_addresses = !is_unconfined && tool.is_closed_world();
        }
        spots.sort_by_key(|spot| !is_path(&spot.place.name));
        if let Some(arguments) = known.plausible().first().filter(|_| !runs_code) {
            spots.extend(Self::of_objects(tool, &known.tool.call(arguments.clone())));
        }
        spots
    }

    /// The arguments that take an object with any members, which the server may merge into its own.
    fn of_objects(tool: &Tool, call: &Step) -> Vec<Self> {
        let properties = tool.listing["inputSchema"]["properties"].as_object();
        let is_open = |schema: &Value| {
            schema.get("type").is_none_or(|kind| kind == "object")
                && schema["additionalProperties"] != false
                && ["enum", "const", "anyOf", "oneOf"]
                    .iter()
                    .all(|word| schema.get(word).is_none())
        };
        let spot = |(name, _): (&String, _)| {
            let mut step = call.clone();
            let arguments = step.payload_mut()?["arguments"].as_object_mut()?;
            arguments.insert(name.clone(), json!({}));
            let place = PayloadLeaf {
                pointer: child_pointer("/arguments", name),
                name: name.clone(),
                is_text: false,
            };
            Some(Self::new(step, place, ""))
        };
        let open = properties
            .into_iter()
            .flatten()
            .filter(|(_, schema)| is_open(schema));
        open.take(MOST_OBJECTS).filter_map(spot).collect()
    }

    /// The ends of resource URIs, and the arguments of prompts.
    pub fn beside_tools(catalog: &Catalog) -> Vec<Self> {
        let templates = catalog.templates.iter().filter_map(|template| {
            let (start, variable) = template.split_once('{')?;
            Some(format!(
                "{start}{}",
                if variable.starts_with('/') { "/" } else { "" }
            ))
        });
        let folder_of = |uri: &String| Some(uri[..=uri.rfind('/')?].to_owned());
        let mut prefixes: Vec<_> = templates
            .chain(catalog.resources.iter().filter_map(folder_of))
            .collect();
        prefixes.extend(
            prefixes
                .iter()
                .any(|one| one.starts_with("file:"))
                .then(|| "file://".into()),
        );
        // Where the probe would begin the host's name, it could name any.
        let has_open_host = |prefix: &str| is_on_real_host(&format!("{prefix}example.com"));
        prefixes.retain(|prefix| !has_open_host(prefix));
        prefixes.dedup();
        let mut spots = Vec::new();
        for prefix in prefixes.iter().take(MOST_URIS) {
            let step = Step::request("resources/read", json!({"uri": ""}));
            spots.extend(
                places(&step)
                    .into_iter()
                    .map(|place| Self::new(step.clone(), place, prefix)),
            );
        }
        for prompt in catalog.prompts.iter().take(MOST_URIS) {
            let names = prompt.required.iter().chain(&prompt.optional);
            let arguments: Value = names.map(|name| (name.clone(), MARK)).collect();
            let step = Step::request(
                "prompts/get",
                json!({"name": prompt.name, "arguments": arguments}),
            );
            spots.extend(
                places(&step)
                    .into_iter()
                    .map(|place| Self::new(step.clone(), place, "")),
            );
        }
        spots
    }

    fn new(step: Step, place: PayloadLeaf, prefix: &str) -> Self {
        Self {
            step,
            place,
            prefix: prefix.into(),
            takes_paths: true,
            takes_commands: true,
            takes_addresses: false,
            takes_sql: true,
            takes_code: true,
            takes_templates: true,
            takes_writes: false,
        }
    }

    pub fn takes_request_probes(&self) -> bool {
        self.place.is_text && self.takes_commands
    }

    /// The tool's name, or else the method.
    pub fn owner(&self) -> &str {
        let tool = self.step.tool_call().map(|(tool, _)| tool);
        tool.or(self.step.method()).unwrap_or_default()
    }

    /// The canary of this kind and rank, if there is one and it suits the spot. The most telling rank first.
    pub fn canary<'p>(
        &self,
        payloads: &'p Payloads,
        kind: usize,
        rank: usize,
    ) -> Option<&'p Value> {
        if !self.place.is_text {
            return payloads.prototype_objects.get(rank).filter(|_| kind == 0);
        }
        let kinds: [_; Payloads::KINDS] = [
            (&payloads.paths, self.takes_paths),
            (&payloads.folders, self.takes_paths),
            (&payloads.shells, self.takes_commands),
            (&payloads.options, self.takes_commands),
            (&payloads.addresses, self.takes_addresses),
            (&payloads.sql, self.takes_sql),
            (&payloads.code, self.takes_code),
            (&payloads.templates, self.takes_templates),
            (&payloads.prototype_texts, self.takes_code),
            (&payloads.writes, self.takes_writes),
        ];
        let (of_kind, suits) = kinds.get(kind)?;
        of_kind.get(rank).filter(|_| *suits)
    }

    /// The indices of the spots that one call can have a canary in. A path goes alone, since the rest mostly
    /// depends on it, and a text whose schema takes no free text is left out.
    pub fn groups(spots: &[Self], knowledge: &Knowledge) -> Vec<Vec<usize>> {
        let is_free = |spot: &Self| {
            let changed = spot.place.with(&spot.step, json!("../canary; 'a'"));
            !spot.place.is_text || knowledge.allows(&changed, &|_| None)
        };
        let may_join = |spot: &Self| spot.place.is_text && !is_path(&spot.place.name);
        let mut groups = Vec::<Vec<usize>>::new();
        for (index, spot) in spots.iter().enumerate().filter(|(_, spot)| is_free(spot)) {
            let is_alike =
                |first: &Self| may_join(first) && may_join(spot) && first.step == spot.step;
            match groups.iter_mut().find(|group| is_alike(&spots[group[0]])) {
                Some(group) => group.push(index),
                None => groups.push(vec![index]),
            }
        }
        groups
    }

    /// A call with `payload` in this spot: where one is known, a call that otherwise succeeds.
    pub fn probe(&self, knowledge: &Knowledge, payload: &Value, u: &mut Unstructured) -> Vec<Step> {
        self.probe_with(&[], knowledge, payload, u)
    }

    /// The same, with `payload` in the `others` of its group too.
    pub fn probe_with(
        &self,
        others: &[&Self],
        knowledge: &Knowledge,
        payload: &Value,
        u: &mut Unstructured,
    ) -> Vec<Step> {
        let mut chain = Chain::new(knowledge, u);
        let known = self
            .step
            .tool_call()
            .and_then(|(tool, _)| knowledge.of(tool));
        let learned = known
            .filter(|known| !known.chains.is_empty())
            .map(|known| chain.prepare(known, u));
        let places = || {
            others
                .iter()
                .chain([&self])
                .map(|spot| &spot.place)
                .collect::<Vec<_>>()
        };
        let call = learned.filter(|call| places().iter().all(|place| place.get(call).is_some()));
        let mut payload = payload.clone();
        let (is_write, is_first_key) =
            (mentions(&payload, &[TABLE]), payload == programs::PROTOTYPE);
        if let Value::String(text) = &mut payload {
            text.insert_str(0, &self.prefix);
        } else if let Some(Value::Array(parts)) =
            payload.get_mut("$join").filter(|_| !self.prefix.is_empty())
        {
            parts.insert(0, json!(self.prefix));
        }
        let mut call = call.unwrap_or_else(|| self.step.clone());
        if is_first_key {
            call = with_polluting_keys(call, &chain);
        }
        let probed = (places().iter()).fold(call, |call, place| place.with(&call, payload.clone()));
        chain.steps.push(probed);
        if is_write {
            chain
                .steps
                .push(self.place.with(&self.step, TABLE_QUERY.into()));
        }
        // What is stored now may be used as a path or a command later.
        if known.is_some_and(|known| !known.tool.is_read_only) && u.percent(30) {
            let reads = chain.observers(2, u);
            chain.steps.extend(reads);
        }
        chain.steps
    }

    /// The costly patterns or expressions that this argument of `tool` takes. None if its job is to run code.
    pub fn costly_texts(&self, knowledge: &Knowledge, tool: &Tool) -> Vec<&'static str> {
        let schema = &tool.listing["inputSchema"]["properties"][&self.place.name];
        let texts = costly::texts_for(&self.place.name, schema).iter().copied();
        let is_allowed =
            |text: &&str| knowledge.allows(&self.place.with(&self.step, json!(text)), &|_| None);
        texts
            .filter(|_| self.place.is_text && self.takes_commands && !tool.runs_code())
            .filter(is_allowed)
            .collect()
    }

    /// How many repetitive texts there are.
    pub const REPETITIVE_TEXTS: usize = RUN_UNITS.len() * 3;

    /// The repetitive text of this index, if the schema allows it: a long run, and then a misfit.
    pub fn repetitive_text(&self, knowledge: &Knowledge, index: usize) -> Option<Value> {
        let unit = RUN_UNITS[index % RUN_UNITS.len()];
        // Short texts first, with every unit.
        let longest = [SHORT_RUN, 12_000, 60_000].get(index / RUN_UNITS.len())?;
        let text = |length: &usize| {
            let times = if *length == SHORT_RUN {
                SHORT_RUN
            } else {
                length / unit.len()
            };
            join([shorthand::repeat(unit, times), json!("!")])
        };
        let lengths = RUN_LENGTHS.iter().filter(|length| *length <= longest);
        let is_allowed =
            |text: &Value| knowledge.allows(&self.place.with(&self.step, text.clone()), &|_| None);
        let is_safe = self.place.is_text && is_harmless_as(MARK, &self.place.name);
        lengths.filter(|_| is_safe).map(text).find(is_allowed)
    }
}
