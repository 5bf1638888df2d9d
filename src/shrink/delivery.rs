//! Passes over how a step travels on HTTP, and over how we play the client in it.

use super::search::least;
use super::shrinker::Shrinker;
use crate::case::http::HttpDetail;
use crate::case::shorthand::{self, Shorthand};
use crate::case::{Action, Follow, Step};

pub fn simplify_deliveries(shrinker: &mut Shrinker) {
    for index in 0..shrinker.best.size().0 {
        shrinker.attempt_step(index, |step| step.delivery.answers = None);
        shrinker.attempt_step(index, |step| step.delivery.follow = Follow::Yes);
        let Some(detail) = shrinker
            .step(index)
            .and_then(|step| step.delivery.http.clone())
        else {
            continue;
        };
        let mut attempt = |change: &dyn Fn(&mut HttpDetail)| {
            shrinker.attempt_step(index, |step| change_detail(step, change))
        };
        attempt(&|http| {
            *http = HttpDetail {
                verb: http.verb.take(),
                ..HttpDetail::default()
            }
        });
        attempt(&|http| http.token = None);
        attempt(&|http| http.body = None);
        attempt(&|http| http.drop_after = None);
        for (name, value) in &detail.headers {
            let mut try_value = |value: serde_json::Value| {
                attempt(&|http| {
                    http.headers
                        .get_mut(name)
                        .into_iter()
                        .for_each(|old| *old = value.clone())
                })
            };
            if let Some(Shorthand::Repeat { unit, times }) = Shorthand::of(value) {
                least(times as u128, |times| {
                    try_value(shorthand::repeat(unit.clone(), times as usize))
                });
            }
            attempt(&|http| drop(http.headers.shift_remove(name)));
        }
        if shrinker
            .step(index)
            .is_some_and(|step| step.action != Action::Bodyless)
        {
            shrinker.attempt_step(index, |step| change_detail(step, &|http| http.verb = None));
        }
    }
}

fn change_detail(step: &mut Step, change: &dyn Fn(&mut HttpDetail)) {
    step.delivery.http.iter_mut().for_each(|http| change(http));
    step.delivery
        .http
        .take_if(|http| **http == HttpDetail::default());
}
