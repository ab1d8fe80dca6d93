//! Starts and stops cameras to match the list.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Result;
use tokio::time::{Instant, timeout_at};

use super::{
    camera::Camera,
    descriptors::Descriptors,
    history::History,
    list::List,
    log,
    models::Models,
    publisher::{Outputs, Publisher},
    settings::Settings,
    status::{Status, Statuses},
};
use crate::{lock, printer::print_error};

/// A camera that takes longer to stop is abandoned.
const STOP_DEADLINE: Duration = Duration::from_secs(8);

pub struct Site {
    cameras: Vec<Camera>,
    models: Models,
    statuses: Statuses,
    publish: Settings,
    publisher: Arc<Publisher>,
    descriptors: Arc<Descriptors>,
    history: Arc<History>,
}

impl Site {
    pub fn new(
        statuses: Statuses,
        publisher: Arc<Publisher>,
        descriptors: Arc<Descriptors>,
        history: Arc<History>,
    ) -> Self {
        let (cameras, models, publish) = Default::default();
        Self { cameras, models, statuses, publish, publisher, descriptors, history }
    }

    /// Restarts only the cameras that cannot take their new settings as they run, and returns a
    /// summary. After an error, nothing has changed.
    pub async fn apply(&mut self, list: List) -> Result<String> {
        let has_new_outputs = list.publish != self.publish;
        let outputs = has_new_outputs.then(|| Outputs::open(&list.publish)).transpose()?;
        self.models.hold_for(&list.cameras)?;

        let named = |camera: Camera| (camera.entry.name.clone(), camera);
        let mut running: HashMap<_, _> = self.cameras.drain(..).map(named).collect();
        let mut kept = HashMap::new();
        for entry in &list.cameras {
            if running.get_mut(&entry.name).is_some_and(|camera| camera.adopt(entry)) {
                kept.extend(running.remove_entry(&entry.name));
            }
            if let Some(mistake) = &entry.mistake() {
                log(&format!("{}: warning: {mistake}", entry.name));
            }
        }
        let (unchanged, started) = (kept.len(), list.cameras.len() - kept.len());
        let changes =
            format!("{unchanged} unchanged, {} stopped, {started} started", running.len());
        let is_listed = |name: &String| list.cameras.iter().any(|entry| entry.name == *name);
        let gone: Vec<_> = running.keys().filter(|name| !is_listed(name)).cloned().collect();
        // Stop first, so that an old camera's last result cannot follow its replacement's first.
        stop(running.into_values()).await;
        gone.iter().for_each(|name| self.publisher.remove(name));

        let has_broker = list.publish.has("mqtt-uri");
        self.publisher.expect_broker_clients(if has_broker { list.cameras.len() } else { 0 });
        self.descriptors.make_room().await;
        if let Some(outputs) = outputs {
            self.publisher.replace(outputs.map(Outputs::logged)).await;
            self.publish = list.publish;
        }
        for entry in list.cameras {
            let name = entry.name.clone();
            let status = Arc::new(Status::new(&name, self.history.clone()));
            let start =
                || Camera::start(entry, status, self.publisher.clone(), self.descriptors.clone());
            match kept.remove(&name).map_or_else(start, Ok) {
                Ok(camera) => self.cameras.push(camera),
                Err(error) => print_error(&error.context(name)),
            }
        }
        *lock(&self.statuses) = self.cameras.iter().map(|camera| camera.status.clone()).collect();
        Ok(changes)
    }

    pub async fn stop(self) {
        stop(self.cameras).await;
        self.history.stop();
        self.publisher.replace(None).await;
    }
}

async fn stop(cameras: impl IntoIterator<Item = Camera>) {
    let tasks: Vec<_> = cameras.into_iter().map(Camera::stop).collect();
    let deadline = Instant::now() + STOP_DEADLINE;
    for mut task in tasks {
        if timeout_at(deadline, &mut task).await.is_err() {
            task.abort();
        }
    }
}
