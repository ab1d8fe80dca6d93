//! Shares the cores among the counts on one device, first come first served.
//!
//! Counts run on threads that are kept here. So only as many as can work at once hold working
//! memory, and the allocator has it ready for the next.

use std::{
    collections::VecDeque,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    thread::{self, ThreadId},
    time::Duration,
};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result, interrupt};

/// A count that runs beside others takes no more cores than these: more counts at once gain more.
const BUSY_SHARE: usize = 4;
/// How often a count that waits checks for an interrupt.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub(super) struct Cores {
    total: usize,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    taken: usize,
    queue: VecDeque<ThreadId>,
    idle: Vec<ThreadPool>,
}

/// Gives its cores back, whatever becomes of the count.
struct Turn<'a>(&'a Cores, usize);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.state().taken -= self.1;
        self.0.changed.notify_all();
    }
}

impl Cores {
    pub(super) fn new(total: usize) -> Self {
        keep_freed_memory();
        Self { total, state: Mutex::default(), changed: Condvar::new() }
    }

    pub(super) fn of_machine() -> Self {
        let total = thread::available_parallelism().map_or(1, usize::from);
        Self::new(total)
    }

    /// Runs `work` on at most `threads` cores, or on a fair share if that is 0.
    pub(super) fn run<T: Send>(
        &self,
        threads: usize,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        let (turn, interrupt) = (self.wait_for(threads)?, interrupt::watched());
        let pool = self.pool(turn.1)?;
        let run = || pool.install(|| interrupt.watch(work));
        // A thread of the caller's own pool would start its other jobs while it waits, and a count
        // among those would wait for ever for the cores of this one.
        let outcome = match rayon::current_thread_index() {
            Some(_) => thread::scope(|scope| scope.spawn(run).join())
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            None => run(),
        };
        self.state().idle.push(pool);
        outcome
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_for(&self, threads: usize) -> Result<Turn<'_>> {
        let (mut state, caller) = (self.state(), thread::current().id());
        state.queue.push_back(caller);
        let share = loop {
            let is_alone = state.taken == 0 && state.queue.len() == 1;
            let share = match threads {
                0 if is_alone => self.total,
                0 => BUSY_SHARE.min(self.total - state.taken).max(1),
                threads => threads.min(self.total),
            };
            if interrupt::check().is_err() {
                break Err(Error::Interrupted);
            }
            if state.queue.front() == Some(&caller) && state.taken + share <= self.total {
                state.taken += share;
                break Ok(Turn(self, share));
            }
            // Hundreds that wait must not take the cores from the count that runs.
            let interval = POLL_INTERVAL * state.queue.len().div_ceil(8) as u32;
            (state, _) =
                self.changed.wait_timeout(state, interval).unwrap_or_else(PoisonError::into_inner);
        };
        state.queue.retain(|&waiting| waiting != caller);
        self.changed.notify_all();
        share
    }

    fn pool(&self, threads: usize) -> Result<ThreadPool> {
        let mut state = self.state();
        match state.idle.iter().rposition(|pool| pool.current_num_threads() == threads) {
            Some(index) => Ok(state.idle.remove(index)),
            None => ThreadPoolBuilder::new()
                .num_threads(threads)
                .thread_name(|_| "codi-model".into())
                .build()
                .map_err(|error| Error::Inference { cause: format!("no thread starts: {error}") }),
        }
    }
}

/// glibc hands freed memory back to the system, to be faulted in again by the next layer, until
/// it has seen a block of this size freed. That would cost a count a tenth of its time.
fn keep_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(31 << 20)));
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::Interrupt;

    fn wait_until(cores: &Cores, ready: impl Fn(&State) -> bool) {
        while !ready(&cores.state()) {
            thread::sleep(Duration::from_millis(1));
        }
    }

    #[test]
    fn a_count_gets_the_threads_that_it_asks_for_and_no_more_than_there_are() {
        let cores = Cores::new(6);
        let threads = |asked| cores.run(asked, || Ok(rayon::current_num_threads())).unwrap();
        assert_eq!([0, 1, 3, 99].map(threads), [6, 1, 3, 6]);
        assert_eq!(cores.run(1, || Ok(threads(0))).unwrap(), BUSY_SHARE);
        assert_eq!(cores.run(4, || Ok(threads(0))).unwrap(), 2);
    }

    #[test]
    fn counts_may_come_from_a_pool_of_the_caller() {
        let (cores, caller) = (Cores::new(1), ThreadPoolBuilder::new().num_threads(1).build());
        let count = || {
            cores.run(0, || {
                thread::sleep(POLL_INTERVAL);
                Ok(1)
            })
        };
        let (first, second) = caller.unwrap().join(count, count);
        assert_eq!(first.unwrap() + second.unwrap(), 2);
    }

    #[test]
    fn turns_come_in_order_and_an_interrupted_count_leaves_the_queue() {
        let (cores, (done, order)) = (&Cores::new(2), mpsc::channel());
        let interrupts = [(); 6].map(|()| Interrupt::default());
        thread::scope(|scope| {
            let first = cores.wait_for(1).unwrap();
            for (index, interrupt) in interrupts.iter().enumerate() {
                let done = done.clone();
                // Those that want one core could run now, but may not overtake.
                let work = move || cores.run(2 - index % 2, || Ok(done.send(index).is_ok()));
                scope.spawn(move || assert_eq!(interrupt.watch(work).is_ok(), index != 3));
                wait_until(cores, |state| state.queue.len() == index + 1);
            }
            interrupts[3].raise();
            wait_until(cores, |state| state.queue.len() == 5);
            drop(first);
        });
        assert_eq!(order.try_iter().collect::<Vec<_>>(), [0, 1, 2, 4, 5]);
    }
}
