//! What the pages and `/health` know of the whole site.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use gstcodi::unstable::OutputStatus;
use serde::Serialize;

use super::{
    descriptors::Descriptors,
    history::History,
    status::{Status, Statuses},
};
use crate::{lock, shard::Shard};

/// Dropped results are a problem for this long.
const DROPPED_NOTICE: Duration = Duration::from_secs(3600);

/// Something that needs an operator, other than a camera that has failed.
#[derive(Serialize)]
pub struct Problem {
    pub kind: &'static str,
    pub message: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cameras: Vec<String>,
}

pub struct SiteStatus {
    pub statuses: Statuses,
    pub history: Arc<History>,
    pub shard: Shard,
    descriptors: Arc<Descriptors>,
    outputs: Box<dyn Fn() -> Vec<OutputStatus> + Send + Sync>,
    refused_list: Mutex<Option<String>>,
    /// How many results each output has dropped, and when that number was first seen.
    dropped: Mutex<HashMap<String, (u64, Instant)>>,
}

impl SiteStatus {
    pub fn new(
        statuses: Statuses,
        history: Arc<History>,
        descriptors: Arc<Descriptors>,
        shard: Shard,
        outputs: impl Fn() -> Vec<OutputStatus> + Send + Sync + 'static,
    ) -> Self {
        let (refused_list, dropped) = Default::default();
        let outputs = Box::new(outputs);
        Self { statuses, history, shard, descriptors, outputs, refused_list, dropped }
    }

    pub fn cameras(&self) -> Vec<Arc<Status>> {
        lock(&self.statuses).clone()
    }

    pub fn camera(&self, name: &str) -> Option<Arc<Status>> {
        let cameras = self.cameras();
        super::query::named(name, &cameras, |camera| &camera.name).cloned()
    }

    /// After each reload.
    pub fn set_refused_list(&self, error: Option<&anyhow::Error>) {
        *lock(&self.refused_list) = error.map(|error| format!("{error:#}"));
    }

    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut add = |kind, message, cameras| problems.push(Problem { kind, message, cameras });
        if let Some(cause) = &*lock(&self.refused_list) {
            add(
                "list",
                format!("The camera list was refused, and the earlier one stays: {cause}"),
                vec![],
            );
        }
        for (message, cameras) in self.refused_scenes() {
            add("scene", message, cameras);
        }
        for output in (self.outputs)() {
            let OutputStatus { destination, dropped, .. } = &output;
            if let Some(cause) = &output.problem {
                let state = if output.connected { "has a fault" } else { "is down" };
                add("output", format!("The output {destination} {state}: {cause}"), vec![]);
            }
            if self.has_dropped_lately(&output) {
                add(
                    "dropped",
                    format!("Results were dropped on the way to {destination}: {dropped} so far"),
                    vec![],
                );
            }
        }
        if let Some(message) = self.descriptors.problem() {
            add("descriptors", message, vec![]);
        }
        if let Some(cause) = self.history.problem() {
            add("history", format!("The history is not being saved: {cause}"), vec![]);
        }
        problems
    }

    /// Each cause, with its cameras. Many may share a scene.
    fn refused_scenes(&self) -> BTreeMap<String, Vec<String>> {
        let mut causes = BTreeMap::<_, Vec<_>>::new();
        for camera in self.cameras() {
            if let Some(cause) = camera.refused_scene() {
                causes.entry(cause).or_default().push(camera.name.clone());
            }
        }
        causes
    }

    fn has_dropped_lately(&self, output: &OutputStatus) -> bool {
        let (mut dropped, new) = (lock(&self.dropped), (output.dropped, Instant::now()));
        let seen = dropped.entry(output.name.clone()).or_insert(new);
        if seen.0 != output.dropped {
            *seen = new;
        }
        output.dropped > 0 && seen.1.elapsed() < DROPPED_NOTICE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_that_were_dropped_are_a_problem_after_the_broker_is_back() {
        let kinds = |dropped| {
            let broker = OutputStatus {
                name: "mqtt".into(),
                destination: "mqtt://broker".into(),
                connected: true,
                since: std::time::SystemTime::now(),
                problem: None,
                sent: 9,
                dropped,
            };
            let descriptors = Descriptors::new(Arc::default()).unwrap().into();
            let site = SiteStatus::new(
                Arc::default(),
                Arc::default(),
                descriptors,
                Shard::ALL,
                move || vec![broker.clone()],
            );
            site.problems().iter().map(|problem| problem.kind).collect::<Vec<_>>()
        };
        assert_eq!([0, 3].map(kinds), [vec![], vec!["dropped"]]);
    }
}
