//! A step as people read and write it: one flat object whose first member says what it does.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Map, Value, json};

use super::answer::{Answer, present};
use super::property::Expectation;
use super::shorthand::{self, MAX_FRAME};
use super::{Action, Delivery, Follow, HttpDetail, Step};

const MAX_PAUSE_MS: f64 = 600_000.0;

/// Declares the form with every member optional, and left out when absent.
macro_rules! form {
    ($($(#[$attribute:meta])* $name:ident: $type:ty,)*) => {
        #[derive(Default, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct StepForm {
            $($(#[$attribute])* #[serde(skip_serializing_if = "Option::is_none")] $name: Option<$type>,)*
        }
    };
}

form! {
    call: String,
    request: String,
    notify: String,
    #[serde(deserialize_with = "present")] message: Value,
    raw: Value,
    list: String,
    together: Vec<Step>,
    pause_ms: f64,
    close: bool,
    reconnect: bool,
    authorization: bool,
    expect: Box<Expectation>,
    #[serde(deserialize_with = "present")] arguments: Value,
    #[serde(deserialize_with = "present")] params: Value,
    #[serde(deserialize_with = "present")] id: Value,
    #[serde(rename = "as")] name: String,
    meta: bool,
    pad_to: usize,
    split_at: Vec<usize>,
    newline: bool,
    previous_session: bool,
    other_user: bool,
    http: Box<HttpDetail>,
    answers: Box<Map<String, Value>>,
    upstream: Vec<Answer>,
    follow: Follow,
}

impl Serialize for Step {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StepForm::from(self.clone()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::try_from(StepForm::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl From<Step> for StepForm {
    fn from(step: Step) -> Self {
        let is_plain_call = step.tool_call().is_some()
            && step
                .payload()
                .and_then(Value::as_object)
                .is_some_and(|params| params.keys().eq(["name", "arguments"]));
        let delivery = step.delivery;
        let mut form = Self {
            name: step.name,
            meta: delivery.without_meta.then_some(false),
            pad_to: delivery.pad_to,
            split_at: Some(delivery.split_at).filter(|offsets| !offsets.is_empty()),
            newline: delivery.without_newline.then_some(false),
            previous_session: delivery.in_previous_session.then_some(true),
            other_user: delivery.as_other_user.then_some(true),
            http: delivery.http,
            answers: delivery.answers,
            upstream: delivery.upstream.map(|answers| answers.to_vec()),
            follow: Some(delivery.follow).filter(|follow| *follow != Follow::Yes),
            ..Self::default()
        };
        match step.action {
            Action::Request {
                params: Some(mut params),
                id,
                ..
            } if is_plain_call => {
                form.call = params["name"].as_str().map(str::to_owned);
                (form.arguments, form.id) = (Some(params["arguments"].take()), id);
            }
            Action::Request { method, params, id } => {
                (form.request, form.params, form.id) = (Some(method), params, id);
            }
            Action::Notify { method, params } => {
                (form.notify, form.params) = (Some(method), params)
            }
            Action::Message(message) => form.message = Some(message),
            Action::Raw(bytes) => form.raw = Some(bytes),
            Action::List(method) => form.list = Some(method),
            Action::Together(steps) => form.together = Some(steps),
            Action::Pause { milliseconds } => form.pause_ms = Some(milliseconds),
            Action::Close => form.close = Some(true),
            Action::Reconnect => form.reconnect = Some(true),
            Action::Bodyless => form.http = Some(form.http.unwrap_or_default()),
            Action::Authorization => form.authorization = Some(true),
            Action::Expect(expectation) => form.expect = Some(expectation),
        }
        form
    }
}

impl TryFrom<StepForm> for Step {
    type Error = String;

    fn try_from(form: StepForm) -> Result<Self, String> {
        let StepForm {
            mut arguments,
            mut params,
            mut id,
            ..
        } = form;
        let actions = [
            form.call.map(|tool| {
                let arguments = arguments.take().unwrap_or_else(|| json!({}));
                let params = Some(json!({"name": tool, "arguments": arguments}));
                Action::Request {
                    method: "tools/call".into(),
                    params,
                    id: id.take(),
                }
            }),
            form.request.map(|method| Action::Request {
                method,
                params: params.take(),
                id: id.take(),
            }),
            form.notify.map(|method| Action::Notify {
                method,
                params: params.take(),
            }),
            form.message.map(Action::Message),
            form.raw.map(Action::Raw),
            form.list.map(Action::List),
            form.together.map(Action::Together),
            form.pause_ms
                .map(|milliseconds| Action::Pause { milliseconds }),
            form.close.filter(|close| *close).map(|_| Action::Close),
            form.reconnect
                .filter(|reconnect| *reconnect)
                .map(|_| Action::Reconnect),
            form.authorization
                .filter(|wanted| *wanted)
                .map(|_| Action::Authorization),
            form.expect.map(Action::Expect),
        ];
        let mut actions = actions.into_iter().flatten();
        let bodyless = form.http.as_ref().map(|_| Action::Bodyless);
        let (Some(action), None) = (actions.next().or(bodyless), actions.next()) else {
            return Err(
                "a step needs exactly one of call, request, notify, message, raw, list, \
                together, pause_ms, close, reconnect, authorization and expect; or http alone"
                    .into(),
            );
        };
        if arguments.is_some() || params.is_some() || id.is_some() {
            return Err(
                "`arguments` goes with call, `params` with request or notify, \
                and `id` with call or request"
                    .into(),
            );
        }
        let delivery = Delivery {
            without_meta: form.meta == Some(false),
            pad_to: form.pad_to,
            split_at: form.split_at.unwrap_or_default(),
            without_newline: form.newline == Some(false),
            in_previous_session: form.previous_session == Some(true),
            as_other_user: form.other_user == Some(true),
            http: form.http,
            answers: form.answers,
            upstream: form.upstream.filter(|all| !all.is_empty()).map(Into::into),
            follow: form.follow.unwrap_or_default(),
        };
        let step = Self {
            action,
            name: form.name,
            delivery,
        };
        check(&step).map(|()| step)
    }
}

fn check(step: &Step) -> Result<(), String> {
    let is_frame = |step: &Step| {
        step.payload().is_some() || step.method().is_some() || step.action == Action::Bodyless
    };
    step.delivery
        .http
        .as_deref()
        .map_or(Ok(()), HttpDetail::check)?;
    for answer in step
        .delivery
        .answers
        .iter()
        .flat_map(|answers| answers.values())
    {
        if answer
            .as_object()
            .is_none_or(|members| !members.keys().eq(["result"]) && !members.keys().eq(["error"]))
        {
            return Err(r#"each of answers is {"result": ...} or {"error": ...}"#.into());
        }
        shorthand::check(answer)?;
    }
    let mut upstream = step.delivery.upstream.iter().flat_map(|all| all.iter());
    upstream.try_for_each(Answer::check)?;
    match &step.action {
        action if step.delivery.as_other_user && *action != Action::Reconnect => {
            return Err("`other_user` goes with reconnect".into());
        }
        Action::Expect(expectation) => expectation.check()?,
        Action::Pause { milliseconds } if !(0.0..=MAX_PAUSE_MS).contains(milliseconds) => {
            return Err(format!("pause_ms must be from 0 to {MAX_PAUSE_MS}"));
        }
        Action::Together(members) => {
            let is_member = |one: &Step| match one.action {
                Action::Pause { .. } | Action::Close => true,
                Action::List(_) => false,
                _ => is_frame(one),
            };
            if !members.iter().all(is_member) {
                return Err(
                    "together holds only call, request, notify, message, raw, http, pause_ms and close"
                        .into(),
                );
            }
        }
        Action::Raw(bytes) => shorthand::check_text(bytes)?,
        Action::Request { id, params, .. } => {
            id.iter().chain(params).try_for_each(shorthand::check)?
        }
        _ => step.payload().map_or(Ok(()), shorthand::check)?,
    }
    if step.weight() > MAX_FRAME {
        return Err(format!(
            "a step may send at most {} MiB; make it smaller",
            MAX_FRAME >> 20
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(step: Value) -> Result<Step, String> {
        serde_json::from_value(step).map_err(|error| error.to_string())
    }

    #[test]
    fn every_form_survives_a_round_trip() {
        for form in [
            json!({"call": "add", "arguments": {"a": 1}, "id": 0, "as": "sum"}),
            json!({"request": "ping", "params": null, "id": null, "meta": false}),
            json!({"notify": "x", "pad_to": 99, "split_at": [1], "newline": false}),
            json!({"message": null}),
            json!({"raw": ["a", {"$hex": "ff"}]}),
            json!({"together": [{"request": "ping"}, {"raw": ""}]}),
            json!({"call": "a", "arguments": {}, "upstream": [{"to": "GET /a", "json": null}, {"fault": "cut"}]}),
            json!({"list": "tools/list"}),
            json!({"pause_ms": 0.5}),
            json!({"close": true}),
            json!({"reconnect": true}),
            json!({"authorization": true}),
            json!({"http": {"verb": "GET", "headers": {"Accept": null}, "token": "none", "drop_after": 1}}),
            json!({"call": "a", "arguments": {}, "answers": {"roots/list": {"error": 0}}, "follow": "no"}),
        ] {
            assert_eq!(
                serde_json::to_value(read(form.clone()).unwrap()).unwrap(),
                form
            );
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (form, words) in [
            (json!({"call": "a", "request": "b"}), "exactly one of"),
            (
                json!({"call": "a", "params": {}}),
                "`arguments` goes with call",
            ),
            (
                json!({"call": "a", "argumnets": {}}),
                "unknown field `argumnets`",
            ),
            (json!({"raw": {"$hex": "f"}}), "$hex"),
            (
                json!({"raw": {"$repeat": "ab", "times": u64::MAX}}),
                "at most 256 MiB",
            ),
            (
                json!({"together": [{"reconnect": true}]}),
                "together holds only",
            ),
            (
                json!({"call": "a", "upstream": [{"status": 99}]}),
                "from 200 to 599",
            ),
            (json!({"pause_ms": -1}), "pause_ms must be"),
            (
                json!({"http": {"headers": {"A": "a\r\nB: b"}}}),
                "no control character",
            ),
            (json!({"http": {"verb": "G T"}}), "cannot be sent as a verb"),
            (
                json!({"call": "a", "answers": {"roots/list": {}}}),
                "each of answers",
            ),
        ] {
            let error = read(form).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}
