//! Shares the process's file descriptors among the cameras. GLib aborts when they run out, so a
//! camera connects only when there is room, and stays connected only when there is plenty.

use std::{
    fs, io,
    sync::{
        Arc, Once,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use tokio::{
    sync::{Mutex, Notify},
    time::{Instant, sleep},
};

use super::{log, publisher::Publisher};

/// What RTSP over TCP may take while it is being set up. It keeps four or six.
pub const FOR_TCP: usize = 10;
/// The same for any other source, such as RTSP over UDP.
pub const FOR_ANY: usize = 20;
/// Left for the status page, the outputs and the scenes' files.
const MIN_FREE: usize = 32;
/// Left for the cameras that take turns.
const FOR_TURNS: usize = 128;
const RETRY_PERIOD: Duration = Duration::from_millis(50);
const MAX_YIELD_TIME: Duration = Duration::from_secs(3);

pub struct Descriptors {
    limit: usize,
    publisher: Arc<Publisher>,
    reserved: Arc<AtomicUsize>,
    /// First come, first served.
    queue: Mutex<()>,
    shortage: Notify,
    warning: Once,
    /// Each camera that waits for room, or has none to stay connected, holds a clone.
    turns: Arc<()>,
}

/// While one lives, the site has [a problem](Descriptors::problem).
pub struct Turn {
    _share: Arc<()>,
}

/// Holds room for a connection. It has taken its descriptors only when its first frame comes.
pub struct Reservation(Arc<AtomicUsize>, usize);

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}

impl Descriptors {
    pub fn new(publisher: Arc<Publisher>) -> io::Result<Self> {
        let (reserved, queue, shortage, turns) = Default::default();
        let (limit, warning) = (raise_limit()?, Once::new());
        Ok(Self { limit, publisher, reserved, queue, shortage, warning, turns })
    }

    /// Waits for room to connect. Also returns whether there is room to stay connected.
    pub async fn reserve(&self, wanted: usize) -> (Reservation, bool) {
        let _first = self.queue.lock().await;
        let free = loop {
            if let Some(free) = self.free().checked_sub(MIN_FREE + wanted) {
                break free;
            }
            let _turn = self.take_turn();
            sleep(RETRY_PERIOD).await;
        };
        self.reserved.fetch_add(wanted, Ordering::Relaxed);
        (Reservation(self.reserved.clone(), wanted), free >= FOR_TURNS.min(self.limit / 8))
    }

    /// Has the connected cameras take turns, if the outputs are about to need their descriptors.
    pub async fn make_room(&self) {
        let deadline = Instant::now() + MAX_YIELD_TIME;
        while self.free() < MIN_FREE / 2 && Instant::now() < deadline {
            self.shortage.notify_waiters();
            sleep(RETRY_PERIOD).await;
        }
    }

    /// Ends when [`Self::make_room`] asks cameras to disconnect.
    pub async fn shortage(&self) {
        self.shortage.notified().await;
    }

    fn free(&self) -> usize {
        let open = match fs::read_dir("/dev/fd") {
            Err(error) if error.raw_os_error() == Some(libc::EMFILE) => self.limit,
            listing => listing.map_or(0, Iterator::count),
        };
        let reserved = self.reserved.load(Ordering::Relaxed);
        self.limit.saturating_sub(open + reserved + self.publisher.sockets_to_come())
    }

    pub fn take_turn(&self) -> Turn {
        self.warning.call_once(|| log(&format!("warning: {}", self.describe_shortage())));
        Turn { _share: self.turns.clone() }
    }

    pub fn problem(&self) -> Option<String> {
        (Arc::strong_count(&self.turns) > 1).then(|| self.describe_shortage())
    }

    fn describe_shortage(&self) -> String {
        format!(
            "Some cameras cannot stay connected and wait their turn, since only {} files may be \
             open. Raise the hard limit of `ulimit -n` to 16 for each camera",
            self.limit
        )
    }
}

/// The soft limit is low only for the sake of `select`, which nothing here uses.
fn raise_limit() -> io::Result<usize> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live `rlimit`.
    if unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) } != 0 {
        return Err(io::Error::last_os_error());
    }
    let raised = libc::rlimit { rlim_cur: limit.rlim_max, ..limit };
    // SAFETY: as above.
    let is_raised = unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raised) } == 0;
    Ok(if is_raised { raised } else { limit }.rlim_cur.try_into().unwrap_or(usize::MAX))
}
