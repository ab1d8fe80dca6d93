//! Keeps the cameras that run in step with the list.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{Instant, sleep};

use super::{
    camera::{self, Camera},
    list::List,
    settings::Settings,
    status::Roster,
};
use crate::{lock, pipeline::Pipeline};

/// A camera that takes longer to stop is left to itself.
const STOP_DEADLINE: Duration = Duration::from_secs(8);

pub struct Site {
    cameras: Vec<Camera>,
    roster: Roster,
    publish: Settings,
    /// It shows that `publish` works, and keeps the metrics up while no camera does.
    publisher: Option<Pipeline>,
}

impl Site {
    pub fn new(roster: Roster) -> Self {
        Self { cameras: Vec::new(), roster, publish: Settings::default(), publisher: None }
    }

    /// Leaves the cameras alone whose entries are as they were, and says what has changed.
    pub async fn follow(&mut self, list: List) -> Result<String> {
        self.publisher = camera::publishing(&list.publish).context("[publish]")?;
        let stays =
            |own: &Camera| self.publish == list.publish && list.cameras.contains(&own.entry);
        let (mut kept, gone): (Vec<_>, Vec<_>) = self.cameras.drain(..).partition(stays);
        let (unchanged, started) = (kept.len(), list.cameras.len() - kept.len());
        let changes = format!("{unchanged} unchanged, {} stopped, {started} started", gone.len());
        // First, so that their last word does not follow the first of those that replace them.
        stop(gone).await;
        self.publish = list.publish;
        for entry in list.cameras {
            self.cameras.push(match kept.iter().position(|own| own.entry == entry) {
                Some(index) => kept.swap_remove(index),
                None => Camera::start(entry, self.publish.clone()),
            });
        }
        *lock(&self.roster) = self.cameras.iter().map(|own| own.status.clone()).collect();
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
