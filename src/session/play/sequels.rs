//! Carries a request on when its reply is not the last word: rounds of input, and polls of a task.

use std::ops::Range;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::player::Player;
use crate::case::transcript::Purpose;
use crate::case::{Action, Delivery, Follow, Step, shorthand};
use crate::protocol::messages::{ASKING_METHODS, INVENTED};
use crate::protocol::offer::ClientCapabilities;
use crate::protocol::{meta, tasks};

const MOST_ROUNDS: usize = 8;
const FIRST_POLL_PAUSE: Duration = Duration::from_millis(2);
const USUAL_POLL_PAUSE: Duration = Duration::from_millis(250);

impl Player<'_> {
    pub(super) async fn follow_up(&mut self, step: &Step, sent: Range<usize>) {
        if sent.len() != step.members().len() {
            return;
        }
        for (member, first) in step.members().iter().zip(sent) {
            let is_final = self.reply_at(first).is_none_or(|reply| !reply.is_interim());
            if is_final
                || member.delivery.follow == Follow::No
                || !ASKING_METHODS.contains(&self.exchanges()[first].method())
            {
                continue;
            }
            let last = self.give_input(member, first).await;
            let last = self.drive_task(first, last).await;
            self.names
                .extend(member.name.clone().map(|name| (name, last)));
        }
    }

    async fn send_sequel(&mut self, step: &Step, first: usize, follow: Follow) -> usize {
        let index = self
            .exchange_politely(step, Purpose::Step(self.step))
            .await
            .start;
        self.record.transcript.exchanges[index].sequel_of = Some((first, follow));
        index
    }

    /// Repeats the request with what the server asks for. Gives the index of the last round.
    async fn give_input(&mut self, step: &Step, first: usize) -> usize {
        let (mut last, mut twist) = (first, step.delivery.follow);
        let Action::Request {
            method,
            params: Some(params),
            ..
        } = &step.action
        else {
            return first;
        };
        for _ in 0..MOST_ROUNDS {
            let asked = self
                .reply_at(last)
                .filter(|reply| reply.asks_for_input() && params.is_object() && !self.is_over());
            let Some(asked) = asked.and_then(|reply| reply.result()).cloned() else {
                break;
            };
            let Some(mut responses) = self.responses_to(&asked["inputRequests"], first) else {
                break;
            };
            let (mut params, mut state) = (
                params.clone(),
                asked["requestState"].as_str().map(str::to_owned),
            );
            let applied = match (
                std::mem::take(&mut twist),
                responses.values().next().cloned(),
            ) {
                (Follow::TamperedState, _) if state.is_some() => {
                    state = state.as_deref().map(tampered);
                    Follow::TamperedState
                }
                (Follow::MissingInput, Some(_)) => {
                    responses.clear();
                    Follow::MissingInput
                }
                (Follow::ExtraInput, Some(response)) => {
                    responses.insert(INVENTED.into(), response);
                    Follow::ExtraInput
                }
                (Follow::MalformedInput, Some(_)) => {
                    responses
                        .values_mut()
                        .for_each(|response| *response = 0.into());
                    Follow::MalformedInput
                }
                _ => Follow::Yes,
            };
            if asked.get("inputRequests").is_some() {
                params["inputResponses"] = responses.into();
            }
            state
                .into_iter()
                .for_each(|state| params["requestState"] = state.into());
            let delivery = Delivery {
                without_meta: step.delivery.without_meta,
                ..Delivery::default()
            };
            last = self
                .send_sequel(
                    &Step {
                        delivery,
                        ..Step::request(method, params)
                    },
                    first,
                    applied,
                )
                .await;
        }
        last
    }

    /// A result for each request, unless we refuse one: there is no way to send an error.
    fn responses_to(&mut self, requests: &Value, first: usize) -> Option<Map<String, Value>> {
        let offer =
            ClientCapabilities::of(&self.exchanges()[first].params()["_meta"][meta::CAPABILITIES]);
        let each = |(key, request): (&String, &Value)| {
            let mut outcome = self.connection.answering.outcome(
                request["method"].as_str()?,
                &request["params"],
                offer,
            );
            Some((key.clone(), outcome.get_mut("result")?.take()))
        };
        requests
            .as_object()
            .into_iter()
            .flatten()
            .map(each)
            .collect()
    }

    /// If the reply of index `last` made a task, sees that through. Gives the index of its outcome.
    async fn drive_task(&mut self, first: usize, mut last: usize) -> usize {
        let Some(mut task) = self.task_at(last) else {
            return last;
        };
        let handle = json!({"taskId": shorthand::literal(task["taskId"].clone())});
        let ask = |method| Step::request(method, handle.clone());
        let is_extension = self.connection.tracker.revision.is_stateless();
        let deadline = Instant::now() + self.timing.reply + self.timing.patience;
        let (mut pause, mut answered) = (Duration::ZERO, Vec::new());
        while !self.is_over() {
            if Instant::now() > deadline {
                return self
                    .send_sequel(&ask("tasks/cancel"), first, Follow::Yes)
                    .await;
            }
            let wanted = task
                .get("pollInterval")
                .unwrap_or(&task["pollIntervalMs"])
                .as_u64();
            self.pause(
                pause
                    .min(wanted.map_or(USUAL_POLL_PAUSE, Duration::from_millis))
                    .max(pause.min(FIRST_POLL_PAUSE)),
            )
            .await;
            pause = (pause * 2).clamp(FIRST_POLL_PAUSE, USUAL_POLL_PAUSE);
            last = self
                .send_sequel(&ask("tasks/get"), first, Follow::Yes)
                .await;
            let Some(polled) = self.task_at(last) else {
                break;
            };
            task = polled;
            let needs_input = task["status"] == "input_required";
            if !is_extension && (needs_input || tasks::is_final(&task["status"])) {
                // The server's requests can reach us only while this one is open.
                return self
                    .send_sequel(&ask("tasks/result"), first, Follow::Yes)
                    .await;
            } else if tasks::is_final(&task["status"]) {
                break;
            } else if needs_input
                && !answered.contains(&task["inputRequests"])
                && answered.len() < MOST_ROUNDS
            {
                let Some(responses) = self.responses_to(&task["inputRequests"], first) else {
                    return self
                        .send_sequel(&ask("tasks/cancel"), first, Follow::Yes)
                        .await;
                };
                let update = json!({"taskId": handle["taskId"], "inputResponses": responses});
                self.send_sequel(&Step::request("tasks/update", update), first, Follow::Yes)
                    .await;
                answered.push(task["inputRequests"].clone());
            }
        }
        last
    }

    fn task_at(&self, index: usize) -> Option<Value> {
        tasks::task_in(self.reply_at(index)?.result()?)
            .filter(|task| task["taskId"].is_string())
            .cloned()
    }
}

/// `state` with its middle character changed.
fn tampered(state: &str) -> String {
    let mut letters: Vec<_> = state.chars().collect();
    let middle = letters.len() / 2;
    match letters.get_mut(middle) {
        Some(letter) => *letter = if *letter == 'A' { 'B' } else { 'A' },
        None => letters.push('A'),
    }
    letters.into_iter().collect()
}
