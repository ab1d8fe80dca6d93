//! Starts and stops cameras to match the list.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{Instant, sleep};

use super::{camera::Camera, counting, list::List, settings::Settings, status::Statuses};
use crate::{lock, pipeline::Pipeline};

/// A camera that takes longer to stop is abandoned.
const STOP_DEADLINE: Duration = Duration::from_secs(8);

pub struct Site {
    cameras: Vec<Camera>,
    statuses: Statuses,
    publish: Settings,
    /// It validates `publish`, and keeps the metrics endpoint open while no camera runs.
    publisher: Option<Pipeline>,
}

impl Site {
    pub fn new(statuses: Statuses) -> Self {
        Self { cameras: Vec::new(), statuses, publish: Settings::default(), publisher: None }
    }

    /// Restarts only the cameras whose settings have changed, and returns a summary.
    pub async fn apply(&mut self, list: List) -> Result<String> {
        self.publisher = counting::idle_publisher(&list.publish).context("[publish]")?;
        let stays =
            |camera: &Camera| self.publish == list.publish && list.cameras.contains(&camera.entry);
        let (mut kept, gone): (Vec<_>, Vec<_>) = self.cameras.drain(..).partition(stays);
        let (unchanged, started) = (kept.len(), list.cameras.len() - kept.len());
        let changes = format!("{unchanged} unchanged, {} stopped, {started} started", gone.len());
        // Stop first, so that an old camera's `offline` cannot follow its replacement's `online`.
        stop(gone).await;
        self.publish = list.publish;
        for entry in list.cameras {
            self.cameras.push(match kept.iter().position(|camera| camera.entry == entry) {
                Some(index) => kept.swap_remove(index),
                None => Camera::start(entry, self.publish.clone()),
            });
        }
        *lock(&self.statuses) = self.cameras.iter().map(|camera| camera.status.clone()).collect();
        Ok(changes)
    }

    pub async fn stop(self) {
        stop(self.cameras).await;
    }
}

async fn stop(cameras: Vec<Camera>) {
    cameras.iter().for_each(Camera::ask_to_stop);
    let deadline = Instant::now() + STOP_DEADLINE;
    while !cameras.iter().all(Camera::has_stopped) && Instant::now() < deadline {
        sleep(Duration::from_millis(20)).await;
    }
}
