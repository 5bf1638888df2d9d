//! All that a run knows of the server's source. Its processes and jobs share it, so each file is parsed once.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use serde_json::Value;

use super::disk::{Disk, is_script, is_typescript};
use super::former;
use super::frame::{Act, Clause, Edition, Frame, Owner, RawFrame};
use super::lines::{Lines, Position};
use super::map::{self, Map};
use super::ownership::{Ownership, path_in_package};
use super::places::Places;
use super::script::Script;
use super::written::Written;

/// The server chooses what is asked about, so each store has an end.
const MOST_BYTES: usize = 256 << 20;
const MOST_FILES: usize = 20_000;
const MOST_REMEMBERED: usize = 20_000;
const MOST_UNWATCHED: usize = 8;
const LONGEST_NAME: usize = 1024;
/// The number of a clause is that of its script, and then the byte of its site.
const BITS_OF_SITE: u32 = 32;

/// A handle to what is known, which reads frames as those of one [`Edition`].
#[derive(Clone, Default)]
pub struct Sources {
    shared: Arc<Shared>,
    edition: Edition,
}

/// Code of the server's that no probe sees into.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unwatched {
    /// A runtime with no probe, or a program that a script only starts.
    Program(String),
    /// It does not parse, or is too large.
    Unreadable(String),
    /// A loader got it past the probe.
    Bypassed(String),
}

#[derive(Default)]
struct Shared {
    ownership: Ownership,
    disk: Disk,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By number. Each is parsed outside the lock, by the first that asks.
    scripts: Vec<(Arc<Lines>, Arc<OnceLock<Script>>)>,
    /// The numbers of the texts that each file has had.
    versions: HashMap<String, Vec<usize>>,
    /// The script that a probe last loaded for each file, and the lengths that it was given.
    served: HashMap<String, (usize, BTreeSet<usize>)>,
    /// Nothing for a file that cannot be read.
    written: HashMap<String, Option<Arc<Written>>>,
    bytes: usize,
    frames: HashMap<(RawFrame, Edition), Frame>,
    clauses: HashMap<u64, Option<Arc<Clause>>>,
    /// Folders that have no file for a probe to instrument.
    foreign: BTreeSet<String>,
    unwatched: BTreeSet<Unwatched>,
    first_own_file: Option<PathBuf>,
    has_sdk: bool,
}

impl State {
    fn has_room_for(&mut self, bytes: usize) -> bool {
        let has_room = self.bytes + bytes <= MOST_BYTES
            && self.scripts.len() + self.written.len() < MOST_FILES;
        self.bytes += if has_room { bytes } else { 0 };
        has_room
    }
}

/// A script that has been parsed.
struct Loaded(usize, Arc<OnceLock<Script>>);

impl std::ops::Deref for Loaded {
    type Target = Script;

    fn deref(&self) -> &Script {
        self.1.wait()
    }
}

/// What the judges ask.
impl Sources {
    pub fn new(command: &[&OsStr], disk: Disk) -> Self {
        let (ownership, mut state) = (Ownership::new(command, &disk), State::default());
        let program = command
            .first()
            .and_then(|program| Path::new(program).file_stem()?.to_str());
        let runtime = program.filter(|name| ["deno", "bun"].contains(name));
        state
            .unwatched
            .extend(runtime.map(|name| Unwatched::Program(name.into())));
        let state = state.into();
        let shared = Arc::new(Shared {
            ownership,
            disk,
            state,
        });
        Self {
            shared,
            edition: Edition::default(),
        }
    }

    pub fn in_edition(&self, edition: Edition) -> Self {
        Self {
            shared: self.shared.clone(),
            edition,
        }
    }

    pub fn resolve(&self, raw: &RawFrame) -> Frame {
        let key = (raw.clone(), self.edition);
        if let Some(known) = self.state().frames.get(&key) {
            return known.clone();
        }
        let file = map::path_of(&raw.file);
        let owner = self.shared.ownership.of(&file, &raw.function);
        let frame = match self.script_at(&file, &owner, raw) {
            Some((script, byte)) => self.frame_in(&script, byte, &raw.function),
            // Node has followed a map, or a loader's. What it calls the function varies with the build.
            None if is_typescript(&file) => self.frame(&file, (raw.line, raw.column), owner, ""),
            None => self.frame(&file, (raw.line, raw.column), owner, &raw.function),
        };
        let frames = &mut self.state().frames;
        if frames.len() >= MOST_REMEMBERED {
            frames.clear();
        }
        if raw.file.len() + raw.function.len() <= LONGEST_NAME {
            frames.insert(key, frame.clone());
        }
        frame
    }

    /// The frame as 18f4810 named it: in the file that ran, with no map. Stored symptoms have this form.
    pub fn former(&self, raw: &RawFrame) -> Frame {
        let (file, frame) = (map::path_of(&raw.file), self.resolve(raw));
        let Some((script, byte)) = self.script_at(&file, &frame.owner, raw) else {
            return frame;
        };
        let (line, column) = script.lines.position_of(byte);
        let (function, text) = (
            former::function_at(&script.lines, line),
            script.lines.quote((line, column)),
        );
        Frame {
            file: file.into(),
            line,
            column,
            function,
            text,
            ..frame
        }
    }

    /// By the number that the instrumented code gives to `__shakedownCatch(error, number)`. It is the same in all processes.
    pub fn clause(&self, number: u64) -> Option<Arc<Clause>> {
        if let Some(known) = self.state().clauses.get(&number) {
            return known.clone();
        }
        let script = self.numbered((number >> BITS_OF_SITE) as usize)?;
        let site = script
            .lines
            .text
            .floor_char_boundary(number as u32 as usize);
        let origin = script.origin_of(site);
        let own = (*origin.owner == Owner::Own)
            .then(|| self.written(origin.file))
            .flatten();
        let mut others: Vec<_> = self.state().written.clone().into_iter().collect();
        others.sort_by(|a, b| a.0.cmp(&b.0));
        let others: Vec<_> = others
            .into_iter()
            .filter_map(|(_, written)| written)
            .collect();
        let clause = own.and_then(|written| written.clause(origin.position, &others));
        let clause = Some(Arc::new(clause.unwrap_or_else(|| Clause {
            at: self.frame_in(&script, site, ""),
            guarded: None,
            tested: BTreeSet::new(),
        })));
        let clauses = &mut self.state().clauses;
        if clauses.len() < MOST_REMEMBERED {
            clauses.insert(number, clause.clone());
        }
        clause
    }

    /// Whether a trace with this frame is the server's, and not one from a log that it shows.
    pub fn is_of_server(&self, frame: &Frame) -> bool {
        let is_installed = frame.owner == Owner::Own && path_in_package(&frame.file).is_some();
        frame.owner == Owner::Sdk
            || is_installed
            || self.shared.ownership.is_near_command(&frame.file)
    }

    /// What tells a line from the others of its file, wherever edits move it.
    pub fn fingerprint(&self, file: &str, line: usize) -> Option<String> {
        self.written(&map::path_of(file))?.fingerprint(line)
    }

    pub fn first_own_file(&self) -> Option<PathBuf> {
        self.state().first_own_file.clone()
    }

    /// Whether the server could read it too.
    pub fn is_visible(&self, file: &Path) -> bool {
        self.shared.disk.visible(file).is_some()
    }

    /// The types that a TypeScript frame gives to the answer of the request that it makes, as JSON Schema.
    pub fn types_at(&self, frame: &Frame) -> Vec<Value> {
        let is_own = frame.owner == Owner::Own && is_typescript(&frame.file);
        let own = is_own.then(|| self.written(&frame.file)).flatten();
        own.map_or(Vec::new(), |own| {
            own.types_at((frame.line, frame.column), |file| self.written(file))
        })
    }

    pub fn unwatched(&self) -> Vec<Unwatched> {
        self.state().unwatched.iter().cloned().collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared
            .state
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// The script that a frame is in, and the byte.
    fn script_at(&self, file: &str, owner: &Owner, raw: &RawFrame) -> Option<(Loaded, usize)> {
        let served = self.state().served.get(file).map(|(number, _)| *number);
        let (script, edition) = match served {
            Some(number) => (self.numbered(number)?, self.edition),
            None if is_script(file)
                && !is_typescript(file)
                && matches!(owner, Owner::Own | Owner::Sdk) =>
            {
                let disk = &self.shared.disk;
                (
                    self.load(file, disk.read(file)?, |map| disk.read(map))?,
                    Edition::Plain,
                )
            }
            None => return None,
        };
        let byte = script.byte_at((raw.line, raw.column), edition)?;
        (!script.is_compiled_in_place()).then_some((script, byte))
    }

    fn frame_in(&self, script: &Script, byte: usize, function: &str) -> Frame {
        let origin = script.origin_of(byte);
        let function = if origin.file == script.file {
            function
        } else {
            ""
        };
        self.frame(origin.file, origin.position, origin.owner.clone(), function)
    }

    fn frame(&self, file: &str, position: Position, owner: Owner, function: &str) -> Frame {
        match (owner == Owner::Own).then(|| self.written(file)).flatten() {
            Some(written) => written.frame(position, function),
            None => Frame {
                file: file.into(),
                line: position.0,
                column: position.1,
                function: function.into(),
                text: String::new(),
                owner,
                act: Act::Other,
            },
        }
    }

    fn written(&self, file: &str) -> Option<Arc<Written>> {
        if let Some(known) = self.state().written.get(file) {
            return known.clone();
        }
        self.keep_written(file, self.shared.disk.read(file))
    }

    /// The first text that is known of a file stays.
    fn keep_written(&self, file: &str, text: Option<String>) -> Option<Arc<Written>> {
        let mut state = self.state();
        if let Some(Some(known)) = state.written.get(file) {
            return Some(known.clone());
        }
        state
            .has_room_for(file.len() + text.as_ref().map_or(0, String::len))
            .then_some(())?;
        let is_script = is_script(file);
        let written = text
            .map(|text| Written::new(file, Lines::new(text, is_script).into(), is_script).into());
        state.written.insert(file.into(), written.clone());
        written
    }

    fn numbered(&self, number: usize) -> Option<Loaded> {
        let cell = self.state().scripts.get(number)?.1.clone();
        cell.get().is_some().then_some(Loaded(number, cell))
    }

    /// `read_map` is called only for a text that is new.
    fn load(
        &self,
        file: &str,
        text: String,
        read_map: impl FnOnce(&Path) -> Option<String>,
    ) -> Option<Loaded> {
        let mut state = self.state();
        let mut versions = state.versions.get(file).into_iter().flatten().copied();
        let number = match versions.find(|number| state.scripts[*number].0.text == text) {
            Some(number) => number,
            None => {
                state.has_room_for(text.len()).then_some(())?;
                let number = state.scripts.len();
                state
                    .scripts
                    .push((Lines::new(text, true).into(), Arc::default()));
                state.versions.entry(file.into()).or_default().push(number);
                number
            }
        };
        let (lines, cell) = state.scripts[number].clone();
        drop(state);
        cell.get_or_init(|| {
            let read_map =
                |map: &Path| read_map(map).filter(|json| self.state().has_room_for(json.len()));
            let map = Map::of(file, &lines.text, read_map).map(|map| self.with_owners(file, map));
            let first_clause = (number as u64) << BITS_OF_SITE;
            let script = Script::new(
                file,
                lines.clone(),
                map,
                &self.shared.ownership,
                first_clause,
            );
            if script.owner == Owner::Own && !script.is_compiled_in_place() {
                let written = Written::new(file, lines, true);
                self.state()
                    .written
                    .entry(file.into())
                    .or_default()
                    .get_or_insert(written.into());
            }
            script
        });
        Some(Loaded(number, cell))
    }

    /// Gives each source of a map its owner, and keeps the text of the server's own.
    fn with_owners(&self, script: &str, mut map: Map) -> (Map, Vec<(Owner, bool)>) {
        let owners = map.sources.iter_mut().map(|source| {
            // A path that leaves a published package leads to another part of the same project.
            let is_installed = path_in_package(&source.name).is_some();
            let owner = self
                .shared
                .ownership
                .of(if is_installed { &source.name } else { script }, "");
            let content = source.content.take();
            let has_text = owner == Owner::Own
                && match content {
                    Some(_) => self.keep_written(&source.file, content).is_some(),
                    None => self.written(&source.file).is_some(),
                };
            (owner, has_text)
        });
        let owners = owners.collect();
        (map, owners)
    }
}

/// What the probes ask. Nothing that they are told comes from a file that they did not send.
impl Sources {
    /// For the file that a process starts in. False if it is the runtime's, so that the next one tells more.
    pub fn note_entry(&self, file: &str) -> bool {
        if self.shared.ownership.adopt_package_of(file) {
            let mut state = self.state();
            state.foreign.clear();
            state.frames.clear();
        }
        self.shared.ownership.of(file, "") != Owner::Runtime
    }

    /// For a file that a process is loading.
    pub fn note_loaded(&self, file: &str) -> Owner {
        let owner = self.shared.ownership.of(file, "");
        let mut state = self.state();
        if owner == Owner::Own {
            state.first_own_file.get_or_insert_with(|| file.into());
        }
        state.has_sdk |= owner == Owner::Sdk;
        owner
    }

    /// Notes that a probe need not ask about the files beside this one, if that is so.
    pub fn note_foreign(&self, file: &str) -> Option<String> {
        // A module that is one file has other packages beside it.
        let is_alone = path_in_package(file).is_some_and(|path| !path.contains(['/', '\\']));
        let folder = Path::new(file)
            .parent()?
            .to_str()
            .filter(|folder| !is_alone && !folder.ends_with("bin"))?;
        let foreign = &mut self.state().foreign;
        if foreign.len() < MOST_FILES {
            foreign.insert(folder.into());
        }
        Some(folder.into())
    }

    pub fn foreign_folders(&self) -> Vec<String> {
        self.state().foreign.iter().cloned().collect()
    }

    /// The text to run in place of a script, if that has hooks. Nothing at all if it cannot be watched.
    pub fn instrument(
        &self,
        file: &str,
        text: String,
        read_map: impl FnOnce() -> Option<String>,
        reads_maps: bool,
    ) -> Option<Option<Arc<str>>> {
        let script = self
            .load(file, text, |_| read_map())
            .filter(|script| script.is_parsed)?;
        let hooked = script.text(self.edition, reads_maps);
        let length = match &hooked {
            Some(hooked) if hooked.is_ascii() => hooked.len(),
            Some(hooked) => hooked.encode_utf16().count(),
            None => script.lines.unit_of(script.lines.text.len()),
        };
        let mut state = self.state();
        state.has_sdk |= script.has_sdk();
        let served = state.served.entry(file.into()).or_default();
        if served.0 != script.0 {
            *served = (script.0, BTreeSet::new());
        }
        served.1.insert(length);
        Some(hooked)
    }

    pub fn is_served(&self, file: &str) -> bool {
        self.state().served.contains_key(file)
    }

    /// The number of the script that V8 has for `file`, and the offset of each of its places. Nothing if `length`
    /// is not that of a text that was served, and so a loader has compiled it.
    pub fn offsets_in_served(&self, file: &str, length: usize) -> Option<(usize, Vec<usize>)> {
        let (number, lengths) = self.state().served.get(file)?.clone();
        let script = self
            .numbered(number)
            .filter(|_| lengths.contains(&length))?;
        Some(offsets(&script, self.edition))
    }

    /// The same for what a loader has made of a file.
    pub fn offsets_in_compiled(&self, file: &str, text: String) -> Option<(usize, Vec<usize>)> {
        Some(offsets(&self.load(file, text, |_| None)?, Edition::Plain))
    }

    pub fn places(&self, script: usize) -> Option<Arc<Places>> {
        Some(self.numbered(script)?.places.clone())
    }

    /// Whether the probes have seen code of the server's, and none that speaks MCP through an SDK.
    pub fn may_be_launcher(&self) -> bool {
        let state = self.state();
        state.first_own_file.is_some() && !state.has_sdk
    }

    /// For a script of the server's own that runs, and that no probe has asked about.
    pub fn note_bypassed(&self, file: &str) {
        let is_explained = self
            .state()
            .unwatched
            .contains(&Unwatched::Unreadable(file.into()));
        // Code that is made at run time can have any name.
        if !is_explained && Path::new(file).is_file() {
            self.note_unwatched(Unwatched::Bypassed(file.into()));
        }
    }

    pub fn note_unwatched(&self, unwatched: Unwatched) {
        let all = &mut self.state().unwatched;
        if all.len() < MOST_UNWATCHED {
            all.insert(unwatched);
        }
    }
}

fn offsets(script: &Loaded, edition: Edition) -> (usize, Vec<usize>) {
    let places = script.places.all.iter();
    (
        script.0,
        places
            .map(|place| script.offset_of(place.spot.byte, edition))
            .collect(),
    )
}
