use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, thread};

use serde_json::{json, Value};

const PLAN_TEXT: &str = "{}";
static PLAN: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(PLAN_TEXT).unwrap());

/// One process, and all that it has said.
struct Server {
    process: Child,
    input: Option<Sender<Vec<u8>>>,
    lines: Receiver<Vec<u8>>,
    heard: Vec<Value>,
    is_up: bool,
}

#[derive(PartialEq)]
enum Wait {
    Done,
    TimedOut,
    Ended,
}

/// With nothing in it that a terminal or a CI runner would act on.
fn shown(line: &[u8]) -> String {
    let text = line.escape_ascii().to_string();
    text.replace("\\\"", "\"").replace("##[", "##\\[")
}

impl Server {
    fn start(heard: Vec<Value>) -> Self {
        let given = env::var("MCP_SERVER").unwrap_or_default();
        let mut words: Vec<_> = given.split_whitespace().collect();
        if words.is_empty() {
            words.extend(items(&PLAN["command"]).iter().map(text));
        }
        let variables = PLAN["environment"].as_object().into_iter().flatten();
        let mut process = Command::new(words[0])
            .args(&words[1..])
            .envs(variables.map(|(name, value)| (name, text(value))))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("cannot start the server");
        let mut stdin = process.stdin.take().unwrap();
        let stdout = BufReader::new(process.stdout.take().unwrap());
        let stderr = BufReader::new(process.stderr.take().unwrap());
        thread::spawn(move || {
            for line in stderr.split(b'\n').map_while(Result::ok) {
                eprintln!("server: {}", shown(&line));
            }
        });
        let ((input, writes), (output, lines)) = (mpsc::channel::<Vec<u8>>(), mpsc::channel());
        thread::spawn(move || writes.iter().try_for_each(|data| stdin.write_all(&data)));
        thread::spawn(move || {
            let mut read = stdout.split(b'\n').map_while(Result::ok);
            read.try_for_each(|line| output.send(line))
        });
        let (input, is_up) = (Some(input), false);
        Self {
            process,
            input,
            lines,
            heard,
            is_up,
        }
    }

    fn write(&self, data: &[u8]) {
        let _ = self.input.as_ref().map(|input| input.send(data.to_vec()));
    }

    fn listen(&mut self, is_done: impl Fn(&[Value]) -> bool, seconds: f64) -> Wait {
        let deadline = Instant::now() + Duration::from_secs_f64(seconds);
        while !is_done(&self.heard) {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Wait::TimedOut;
            };
            match self.lines.recv_timeout(left) {
                Ok(line) => self.take(&line),
                Err(RecvTimeoutError::Timeout) => return Wait::TimedOut,
                Err(RecvTimeoutError::Disconnected) => return Wait::Ended,
            }
        }
        Wait::Done
    }

    fn wait(&mut self, is_done: impl Fn(&[Value]) -> bool, seconds: f64) -> bool {
        let end = self.listen(is_done, seconds);
        assert!(end != Wait::Ended, "the server ended");
        end == Wait::Done
    }

    fn take(&mut self, line: &[u8]) {
        let (said, quote) = (String::from_utf8_lossy(line), shown(line));
        for words in items(&PLAN["never_sent"]).iter().map(text) {
            let is_there = said.to_lowercase().contains(&words.to_lowercase());
            assert!(!is_there, "the server sent {words} in: {quote:.300}");
        }
        let is_message = said.contains("\"jsonrpc\"") && said.as_bytes() == line;
        let is_whole = said.trim().starts_with(['{', '[']) && said.trim().ends_with(['}', ']']);
        assert!(
            PLAN["only_messages"] != true || (is_message && is_whole),
            "the server wrote what is not a message in UTF-8: {quote:.300}"
        );
        let messages = match serde_json::from_str(&said) {
            Ok(Value::Array(batch)) => batch,
            Ok(message) => vec![message],
            // Lone surrogates and deep nesting are lawful JSON that serde_json refuses.
            Err(_) => vec![json!({"id": leading_id(&said)})],
        };
        for message in messages {
            self.is_up |= message.get("method").is_none();
            if let (Some(method), Some(id)) = (message.get("method"), message.get("id")) {
                let error = json!({"code": -32601, "message": "not offered"});
                self.write(&frame(&match text(method) {
                    "ping" => json!({"jsonrpc": "2.0", "id": id, "result": {}}),
                    _ => json!({"jsonrpc": "2.0", "id": id, "error": error}),
                }));
            }
            self.heard.push(message);
        }
    }

    fn timeout(&self) -> f64 {
        let key = if self.is_up {
            "timeout"
        } else {
            "start_timeout"
        };
        PLAN[key].as_f64().unwrap()
    }

    fn ask(&mut self, step: &Value) -> bool {
        let frames = items(&step["send"]).iter().map(frame);
        let pieces = items(&step["bytes"])
            .iter()
            .map(|part| piece(part, &self.heard));
        let data = frames.chain(pieces).collect::<Vec<_>>().concat();
        let only_waits = step["send"].as_array().is_some_and(Vec::is_empty);
        let (since, mut start) = (if only_waits { 0 } else { self.heard.len() }, 0);
        for offset in items(&step["split_at"]).iter().map(count) {
            self.write(&data[start..offset]);
            thread::sleep(Duration::from_millis(10));
            start = offset;
        }
        self.write(&data[start..]);
        let ids = items(&step["await"]);
        let is_done = |heard: &[Value]| {
            ids.iter()
                .all(|id| !reply_to(id, &heard[since..]).is_null())
        };
        self.wait(is_done, self.timeout() * (1.0 + data.len() as f64 / 8e6))
    }

    fn turn_pages(&mut self, step: &Value) {
        let mut request = step["send"][0].clone();
        for page in 1..50 {
            let cursor = &reply_to(&request["id"], &self.heard)["result"]["nextCursor"];
            if !cursor.is_string() {
                return;
            }
            request["params"]["cursor"] = cursor.clone();
            request["id"] = (count(&step["await"][0]) * 100 + page).into();
            self.ask(&json!({"send": [request], "await": [request["id"]]}));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

fn frame(message: &Value) -> Vec<u8> {
    format!("{message}\n").into_bytes()
}

fn leading_id(line: &str) -> Option<Value> {
    let rest = line.split_once("\"id\"")?.1.split_once(':')?.1;
    rest.split([',', '}']).next()?.parse().ok()
}

fn reply_to<'a>(id: &Value, heard: &'a [Value]) -> &'a Value {
    let is_it = |one: &&Value| one.get("method").is_none() && one["id"] == *id;
    heard.iter().rfind(is_it).unwrap_or(&Value::Null)
}

/// Follows a path into a reply, also through JSON text, and then takes the word after a text.
fn look_up(mut value: Value, part: &Value) -> Option<Value> {
    for key in items(&part["at"]).iter().map(text) {
        if let Value::String(inner) = &value {
            value = inner.parse().ok()?;
        }
        value = value
            .get(key)
            .or_else(|| value.get(key.parse::<usize>().ok()?))?
            .clone();
    }
    let Some(after) = part["after"].as_str() else {
        return Some(value);
    };
    let is_break = |letter: char| letter.is_whitespace() || "\"'`,;()[]{}<>=#|*".contains(letter);
    let words = value.as_str()?.split_once(after)?.1.split(is_break);
    let mut words = words.map(|word| word.trim_end_matches(['.', ':', '!', '?']));
    let word = words.find(|word| !word.is_empty())?;
    Some(
        word.parse()
            .ok()
            .filter(Value::is_u64)
            .unwrap_or(word.into()),
    )
}

fn piece(part: &Value, heard: &[Value]) -> Vec<u8> {
    let value = if let Some(plain) = part.as_str() {
        return plain.into();
    } else if let Some(unit) = part.get("repeat") {
        return piece(unit, heard).repeat(count(&part["times"]));
    } else if let Some(hex) = part["hex"].as_str() {
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        return (0..hex.len()).step_by(2).map(byte).collect();
    } else if let Some(name) = part["env"].as_str() {
        let written = PLAN["environment"].get(name).cloned();
        written.unwrap_or_else(|| env::var(name).expect(name).into())
    } else {
        look_up(reply_to(&part["reply"], heard).clone(), part).unwrap_or_default()
    };
    let json = value.to_string();
    match (text(&part["as"]), value.as_str()) {
        ("quoted", Some(_)) => json[1..json.len() - 1].into(),
        ("text", Some(plain)) => plain.into(),
        _ => json.into(),
    }
}

fn is_like(pattern: &Value, value: &Value) -> bool {
    match (pattern, value) {
        (Value::Object(wanted), Value::Object(got)) => {
            let has = |(key, one)| {
                got.get::<String>(key)
                    .is_some_and(|other| is_like(one, other))
            };
            wanted.len() == got.len() && wanted.iter().all(has)
        }
        (Value::Array(wanted), Value::Array(got)) => {
            wanted.len() == got.len()
                && wanted
                    .iter()
                    .zip(got)
                    .all(|(one, other)| is_like(one, other))
        }
        _ => pattern == "<any>" || pattern == value,
    }
}

fn check_replies(heard: &[Value]) {
    let mut methods = heard.iter().filter_map(|one| one.get("method"));
    let has_news = methods.any(|method| !items(&PLAN["methods"]).contains(method));
    let is_sent = |wrong: &Value| {
        heard
            .iter()
            .filter(|one| is_like(&wrong["like"], one))
            .count()
            >= count(&wrong["times"])
    };
    if let (Some(wrong), false) = (PLAN["wrong"].as_array(), has_news) {
        assert!(
            !wrong.iter().all(is_sent),
            "the server still sends {:.300}",
            wrong[0]["like"].to_string()
        );
    }
}

fn play() {
    for name in items(&PLAN["needs"]).iter().map(text) {
        let is_set = env::var_os(name).is_some();
        assert!(is_set, "set {name}, which the server needs");
    }
    let mut server = Server::start(Vec::new());
    for step in items(&PLAN["steps"]) {
        if let Some(seconds) = step["pause"].as_f64() {
            server.wait(|_| false, seconds);
        } else if step["restart"] == true {
            let heard = std::mem::take(&mut server.heard);
            drop(server);
            server = Server::start(heard);
        } else if step["close"] == true {
            server.input = None;
            let has_ended = server.listen(|_| false, server.timeout()) == Wait::Ended;
            assert!(
                has_ended || PLAN["exits"] != true,
                "the server goes on running after its input is closed"
            );
            return check_replies(&server.heard);
        } else {
            assert!(
                server.ask(step) || step["owed"] != true,
                "no reply to request {}",
                step["await"]
            );
            if step["pages"] == true {
                server.turn_pages(step);
            }
        }
    }
    for probes in items(&PLAN["probes"]) {
        assert!(
            items(probes).iter().any(|probe| server.ask(probe)),
            "the server stopped answering"
        );
        server.wait(|_| false, 0.1);
    }
    check_replies(&server.heard);
}
