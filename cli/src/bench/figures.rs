//! What a benchmark has measured.

use std::{
    fmt, fs,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;

use super::stream::Timing;

/// The process's CPU time and peak memory since a starting point.
pub struct Usage {
    start: Instant,
    cpu_time: Duration,
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

impl Usage {
    pub fn from_now() -> Self {
        // Resets Linux's record of the peak. If that fails, the peak includes the loading.
        let _ = fs::write("/proc/self/clear_refs", "5");
        Self { start: Instant::now(), cpu_time: cpu_time() }
    }

    fn peak_megabytes() -> Option<f64> {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        Some(line.trim().strip_suffix(" kB")?.parse::<f64>().ok()? * 1024.0 / 1e6)
    }
}

#[derive(Serialize)]
pub struct Figures {
    device: String,
    arithmetic: String,
    streams: usize,
    first_count_ms: f64,
    median_ms: f64,
    longest_ms: f64,
    cpu_ms: f64,
    counts_per_second: f64,
    peak_mb: Option<f64>,
    /// The first stream's.
    counts: Vec<Option<u32>>,
}

impl Figures {
    pub fn new(
        stats: &gst::StructureRef,
        first_count: Duration,
        timings: &[Vec<Timing>],
        usage: &Usage,
    ) -> Result<Self> {
        let milliseconds = |time: Duration| 1000.0 * time.as_secs_f64();
        let mut times: Vec<_> = timings.iter().flatten().map(|timing| timing.time).collect();
        times.sort_unstable();
        let longest = *times.last().context("nothing was counted")?;
        Ok(Self {
            device: stats.get("device")?,
            arithmetic: stats.get("arithmetic")?,
            streams: timings.len(),
            first_count_ms: milliseconds(first_count),
            median_ms: milliseconds(times[times.len() / 2]),
            longest_ms: milliseconds(longest),
            cpu_ms: milliseconds(cpu_time().saturating_sub(usage.cpu_time)) / times.len() as f64,
            counts_per_second: times.len() as f64 / usage.start.elapsed().as_secs_f64(),
            peak_mb: Usage::peak_megabytes(),
            counts: timings[0].iter().map(|timing| timing.count).collect(),
        })
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "device           {}, in {}", self.device, self.arithmetic)?;
        writeln!(f, "streams          {}", self.streams)?;
        writeln!(f, "first count      {:.0} ms, loading included", self.first_count_ms)?;
        writeln!(
            f,
            "a count          {:.1} ms median, {:.1} ms longest",
            self.median_ms, self.longest_ms
        )?;
        writeln!(f, "CPU time         {:.1} ms a count", self.cpu_ms)?;
        writeln!(f, "counts a second  {:.2}", self.counts_per_second)?;
        match self.peak_mb {
            Some(peak) => writeln!(f, "peak memory      {peak:.0} MB, the decoded frames included"),
            None => Ok(()),
        }
    }
}
