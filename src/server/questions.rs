//! Answers a probe that is loading the server's code: whose a file is, and what to run in its place.
//!
//! Node loads synchronously and has no synchronous socket, so both sides use files in the probe's folder.
//! A question is a line of `questions`, with `text-ID` and `map-ID` beside it. Its answer is `answer-ID`, with `script-ID`.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::regular_file::open_regular;
use crate::source::{self, Owner, Sources, Unwatched};

/// The server can ask too. These bound what one process makes us read and write.
const LONGEST_QUESTIONS: u64 = 8 << 20;
const MOST_BYTES_MOVED: usize = 512 << 20;
const LONGEST_PATH: usize = 1024;
/// Questions come in bursts. A pause is this share of the quiet time so far, which delays a start by 3% at most.
const PAUSE_DIVISOR: u32 = 32;
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// Answers on a thread of its own, until it is dropped.
pub struct Answerer {
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

#[derive(Deserialize)]
struct Question {
    id: u64,
    file: String,
    #[serde(flatten)]
    topic: Topic,
}

#[derive(Deserialize)]
#[serde(tag = "about", rename_all = "lowercase")]
enum Topic {
    /// The process starts in this file.
    Entry,
    Owner,
    Script {
        reads_maps: bool,
    },
    /// V8 has a script of this name and length.
    Places {
        length: usize,
    },
}

struct Desk {
    folder: PathBuf,
    sources: Sources,
    cache: Option<PathBuf>,
    bytes_moved: usize,
}

impl Answerer {
    /// `folder` has to stay until this is dropped.
    pub fn start(folder: PathBuf, sources: Sources, cache: Option<PathBuf>) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let desk = Desk {
            folder,
            sources,
            cache,
            bytes_moved: 0,
        };
        let thread = thread::Builder::new().spawn(move || desk.serve(&stopped))?;
        Ok(Self {
            running: Some((stop, thread)),
        })
    }
}

impl Drop for Answerer {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

impl Desk {
    fn serve(mut self, stopped: &Receiver<()>) {
        let (mut log, mut unread, mut quiet_since) = (None, Vec::new(), Instant::now());
        let pause =
            |since: Instant| (since.elapsed() / PAUSE_DIVISOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        while stopped.recv_timeout(pause(quiet_since)) == Err(RecvTimeoutError::Timeout) {
            if let Some(end) = memchr::memchr(b'\n', &unread) {
                let line: Vec<_> = unread.drain(..=end).collect();
                if let Ok(question) = serde_json::from_slice::<Question>(&line) {
                    self.reply_to(&question);
                    quiet_since = Instant::now();
                }
            }
            log = log.or_else(|| {
                Some(open_regular(&self.folder.join("questions"))?.take(LONGEST_QUESTIONS))
            });
            let _ = log.as_mut().map(|log| log.read_to_end(&mut unread));
        }
    }

    fn reply_to(&mut self, question: &Question) {
        let is_fair = question.file.len() <= LONGEST_PATH && self.bytes_moved < MOST_BYTES_MOVED;
        let answer = if is_fair {
            self.answer(question)
        } else {
            json!({})
        };
        let [draft, name] = ["draft", "answer"].map(|kind| self.path(kind, question.id));
        let _ = self
            .write(&draft, &answer.to_string())
            .and_then(|()| fs::rename(draft, name));
    }

    fn answer(&mut self, Question { id, file, topic }: &Question) -> Value {
        let sources = self.sources.clone();
        if matches!(topic, Topic::Entry) {
            let is_settled = sources.note_entry(file);
            return json!({
                "is_settled": is_settled,
                "cache": self.cache.as_deref().and_then(Path::to_str),
                "is_launcher": source::is_launcher(file),
                "foreign": sources.foreign_folders(),
            });
        }
        let owner = sources.note_loaded(file);
        let is_own = owner == Owner::Own;
        match *topic {
            Topic::Script { reads_maps } if is_own || owner == Owner::Sdk => {
                let text = self.read("text", *id);
                let hooked = text.and_then(|text| {
                    sources.instrument(file, text, || self.read("map", *id), reads_maps)
                });
                let is_blind = is_own && hooked.is_none();
                if is_blind {
                    sources.note_unwatched(Unwatched::Unreadable(file.clone()));
                }
                let script = self.path("script", *id);
                let has_script = hooked
                    .flatten()
                    .is_some_and(|text| self.write(&script, &text).is_ok());
                json!({"is_own": is_own, "is_blind": is_blind, "has_script": has_script})
            }
            Topic::Places { length } if is_own => self.places(&sources, *id, file, length),
            // The SDK's scripts have hooks, and its Python has none.
            Topic::Places { .. } if owner == Owner::Sdk => json!({}),
            _ if is_own => json!({"is_own": true}),
            _ => json!({"foreign": Vec::from_iter(sources.note_foreign(file))}),
        }
    }

    fn places(&mut self, sources: &Sources, id: u64, file: &str, length: usize) -> Value {
        if !sources.is_served(file) {
            sources.note_bypassed(file);
            return json!({});
        }
        let served = sources.offsets_in_served(file, length);
        match served.or_else(|| sources.offsets_in_compiled(file, self.read("text", id)?)) {
            Some((script, offsets)) => json!({"script": script, "offsets": offsets}),
            None => json!({"needs_text": true}),
        }
    }

    fn path(&self, kind: &str, id: u64) -> PathBuf {
        self.folder.join(format!("{kind}-{id}"))
    }

    fn read(&mut self, kind: &str, id: u64) -> Option<String> {
        let (file, mut text) = (open_regular(&self.path(kind, id))?, String::new());
        let outcome = file.take(source::LARGEST_FILE).read_to_string(&mut text);
        self.bytes_moved += *outcome.as_ref().unwrap_or(&(source::LARGEST_FILE as usize));
        (outcome.ok()? < source::LARGEST_FILE as usize).then_some(text)
    }

    /// A link that the server has put there is not followed.
    fn write(&mut self, path: &Path, text: &str) -> io::Result<()> {
        self.bytes_moved += text.len();
        File::create_new(path)?.write_all(text.as_bytes())
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_link_in_the_folder_is_neither_read_nor_written_through() {
        let folder = tempfile::tempdir().unwrap();
        let [private, target] = ["private.js", "target"].map(|name| folder.path().join(name));
        let text = "try { run() } catch {}";
        fs::write(&private, text).unwrap();
        let (folder, sources) = (folder.path().into(), Sources::default());
        let mut desk = Desk {
            folder,
            sources,
            cache: None,
            bytes_moved: 0,
        };
        std::os::unix::fs::symlink(&private, desk.path("text", 1)).unwrap();
        std::os::unix::fs::symlink(&target, desk.path("script", 2)).unwrap();
        for id in [2, 3] {
            fs::write(desk.path("text", id), text).unwrap();
        }
        let has_script = [1, 2, 3].map(|id| {
            let (file, topic) = ("/srv/a.js".into(), Topic::Script { reads_maps: false });
            desk.answer(&Question { id, file, topic })["has_script"] == true
        });
        assert_eq!((has_script, target.exists()), ([false, false, true], false));
    }
}
