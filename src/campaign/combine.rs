//! Adds up the figures of searches that ran side by side, or one after another.

use super::outcome::{MOST_NOTES, MOST_SAMPLES, Outcome, Sample, Stats};
use crate::finding::Gap;

/// The figures of `all`, which ran at the same time. Catalogs and findings are left out.
pub fn side_by_side<'a>(all: impl IntoIterator<Item = &'a Outcome>) -> Outcome {
    let mut sum = Outcome {
        has_tried_boundaries: true,
        ..Outcome::default()
    };
    let mut timelines = Vec::new();
    for other in all {
        add_counts(&mut sum, other);
        sum.stats.searched = sum.stats.searched.max(other.stats.searched);
        sum.stats.triaged = sum.stats.triaged.max(other.stats.triaged);
        sum.has_tried_boundaries &= other.has_tried_boundaries;
        sum.first_pass.done = sum.first_pass.done.saturating_add(other.first_pass.done);
        sum.first_pass.of = sum.first_pass.of.saturating_add(other.first_pass.of);
        sum.was_interrupted |= other.was_interrupted;
        timelines.push(&other.timeline[..]);
    }
    sum.has_tried_boundaries &= !timelines.is_empty();
    sum.timeline = match timelines[..] {
        [only] => only.to_vec(),
        _ => overlaid(&timelines),
    };
    sum
}

/// The figures of a run that was resumed. Catalogs and findings are left out.
pub fn in_turn(earlier: &Outcome, later: &Outcome) -> Outcome {
    let mut sum = side_by_side([later]);
    add_counts(&mut sum, earlier);
    sum.stats.searched += earlier.stats.searched;
    sum.stats.triaged += earlier.stats.triaged;
    if earlier.first_pass.percent() > later.first_pass.percent() {
        sum.first_pass = earlier.first_pass;
    }
    if let Some((sum, later)) = sum.comparison.as_mut().zip(later.comparison.as_ref()) {
        sum.unsettled.clone_from(&later.unsettled);
    }
    if later.has_tried_boundaries {
        sum.gaps
            .retain(|gap| !gap.is_work_left() || later.gaps.contains(gap));
    }
    if earlier.has_tried_boundaries {
        sum.has_tried_boundaries = true;
        sum.gaps.retain(|gap| *gap != Gap::BoundariesLeft);
    }
    let is_of_one_start = |gap: &Gap| {
        matches!(gap, Gap::DeadlineReached | Gap::EndedEarly { .. })
            || *gap == Gap::TOOLS_NOT_LISTED
    };
    (sum.gaps).retain(|gap| !is_of_one_start(gap) || later.gaps.contains(gap));
    if !later.tools.is_empty() {
        sum.tools.retain(|name, _| later.tools.contains_key(name));
    }
    let shifted = later.timeline.iter().map(|sample| Sample {
        seconds: sample.seconds + earlier.stats.searched.as_secs_f64(),
        requests: sample.requests + earlier.stats.requests,
        ..*sample
    });
    sum.timeline = thinned(earlier.timeline.iter().copied().chain(shifted).collect());
    sum
}

/// Names every field, so that a new one cannot be forgotten here.
fn add_counts(sum: &mut Outcome, other: &Outcome) {
    let Outcome {
        refusal,
        past,
        notes,
        gaps,
        stats,
        tools,
        properties,
        comparison,
        tested,
        sample_calls,
        negative_paths,
        coverage,
        catalogs: _,
        findings: _,
        timeline: _,
        first_pass: _,
        has_tried_boundaries: _,
        was_interrupted: _,
    } = other;
    sum.refusal = sum.refusal.take().or_else(|| refusal.clone());
    for played in past {
        if sum
            .past
            .iter()
            .all(|known| known.recorded.id != played.recorded.id)
        {
            sum.past.push(played.clone());
        }
    }
    for (symptom, note) in notes {
        if let Some(known) = sum.notes.get_mut(symptom) {
            known.sightings += note.sightings;
        } else if sum.notes.len() < MOST_NOTES {
            sum.notes.insert(symptom.clone(), note.clone());
        }
    }
    gaps.iter().for_each(|gap| sum.add_gap(gap.clone()));
    add_stats(&mut sum.stats, stats);
    for (name, tally) in tools {
        let Some(known) = sum.tools.get_mut(name) else {
            sum.tools.insert(name.clone(), tally.clone());
            continue;
        };
        known.calls += tally.calls;
        known.succeeded += tally.succeeded;
        known.errors.merge(&tally.errors);
        known.upstream.merge(&tally.upstream);
        (tally.working_call.iter()).for_each(|call| known.offer_working_call(call.clone()));
        known.first_refusal = (known.first_refusal.take()).or_else(|| tally.first_refusal.clone());
        known.closest_call = (known.closest_call.take()).or_else(|| tally.closest_call.clone());
    }
    properties
        .values()
        .for_each(|tally| sum.add_property(tally));
    match (&mut sum.comparison, comparison) {
        (Some(known), Some(other)) => known.merge(other),
        (known @ None, other) => known.clone_from(other),
        _ => {}
    }
    sum.tested.extend(tested);
    if sample_calls.len() > sum.sample_calls.len() {
        sum.sample_calls.clone_from(sample_calls);
    }
    for (input, fates) in negative_paths {
        let known = sum.negative_paths.entry(input.clone()).or_default();
        known.extend(fates.iter().cloned());
    }
    if let Some(other) = coverage {
        sum.coverage
            .get_or_insert_with(|| other.clone())
            .merge(other);
    }
}

fn add_stats(sum: &mut Stats, other: &Stats) {
    sum.cases += other.cases;
    sum.requests += other.requests;
    sum.triage_requests += other.triage_requests;
    sum.starts += other.starts;
    // An auto-sized histogram takes any other.
    let _ = sum.latency.add(&other.latency);
}

/// Requests add up. Coverage and memory are the highest of any one server.
fn overlaid(timelines: &[&[Sample]]) -> Vec<Sample> {
    let end = |timeline: &&&[Sample]| {
        timeline
            .last()
            .map_or(0, |last| (last.seconds * 1e3) as u64)
    };
    let longest = timelines
        .iter()
        .max_by_key(end)
        .copied()
        .unwrap_or_default();
    let at = |grid: &Sample| {
        let each = || {
            timelines
                .iter()
                .filter_map(|timeline| moment(timeline, grid.seconds))
        };
        Sample {
            seconds: grid.seconds,
            requests: each().map(|sample| sample.requests).sum(),
            coverage: each().filter_map(|sample| sample.coverage).max(),
            resident_bytes: each().filter_map(|sample| sample.resident_bytes).max(),
        }
    };
    longest.iter().map(at).collect()
}

/// The last sample up to `seconds`, with its requests counted on towards the next.
fn moment(timeline: &[Sample], seconds: f64) -> Option<Sample> {
    let next = timeline.partition_point(|sample| sample.seconds <= seconds);
    let last = *timeline.get(next.checked_sub(1)?)?;
    let since = timeline.get(next).map_or(0.0, |next| {
        let share = (seconds - last.seconds) / (next.seconds - last.seconds);
        next.requests.saturating_sub(last.requests) as f64 * share
    });
    Some(Sample {
        requests: last.requests + since as u64,
        ..last
    })
}

fn thinned(mut timeline: Vec<Sample>) -> Vec<Sample> {
    if let Some(last) = timeline.last().filter(|_| timeline.len() > MOST_SAMPLES) {
        let gap = last.seconds / (MOST_SAMPLES - 1) as f64;
        timeline.dedup_by_key(|sample| (sample.seconds / gap) as usize);
    }
    timeline
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// A search that sent ten requests a second, sampled every `step` seconds.
    fn steady(seconds: u64, step: usize) -> Outcome {
        let mut outcome = Outcome::default();
        (outcome.stats.requests, outcome.stats.searched) =
            (seconds * 10, Duration::from_secs(seconds));
        let sample = |second: u64| Sample {
            seconds: second as f64,
            requests: second * 10,
            coverage: Some(second),
            resident_bytes: None,
        };
        outcome.timeline = (0..=seconds).step_by(step).map(sample).collect();
        outcome
    }

    #[test]
    fn rates_add_up_side_by_side_whenever_the_samples_fall() {
        let sum = side_by_side([&steady(60, 4), &steady(60, 5)]);
        assert_eq!(sum.stats.rate(), 20.0);
        for sample in &sum.timeline {
            assert_eq!(sample.requests as f64, sample.seconds * 20.0);
        }
    }

    #[test]
    fn a_run_resumed_many_times_keeps_its_rate_and_a_bounded_timeline() {
        let sum = (0..50).fold(Outcome::default(), |sum, _| in_turn(&sum, &steady(300, 1)));
        assert_eq!((sum.stats.rate(), sum.stats.requests), (10.0, 150_000));
        assert!((MOST_SAMPLES / 2..=MOST_SAMPLES).contains(&sum.timeline.len()));
        assert!(sum.timeline.is_sorted_by_key(|sample| sample.requests));
    }
}
