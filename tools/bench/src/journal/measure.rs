//! Clocks and gauges. CPU time and memory come from `/proc`, and are left out where there is none.

use std::{fs, time::Instant};

use super::Result;

/// Seconds, summed over the work that it was given.
#[derive(Clone, Copy, Default)]
pub struct Stopwatch {
    pub wall: f64,
    /// Of all threads, and of the child processes that ended.
    pub cpu: f64,
}

impl Stopwatch {
    pub fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let (cpu, start) = (cpu_seconds(), Instant::now());
        let outcome = work();
        self.wall += start.elapsed().as_secs_f64();
        self.cpu += cpu_seconds() - cpu;
        outcome
    }
}

fn cpu_seconds() -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let user_and_system = stat
        .rsplit(')')
        .next()
        .unwrap_or_default()
        .split_whitespace()
        .skip(11)
        .take(4);
    user_and_system
        .filter_map(|ticks| ticks.parse::<f64>().ok())
        .sum::<f64>()
        / TICKS_A_SECOND
}

/// The median seconds of `work` on each of two subjects. They take turns, so noise falls on both
/// alike. What `work` returns is dropped off the clock.
pub fn medians<T>(rounds: usize, mut work: impl FnMut(usize) -> Result<T>) -> Result<[f64; 2]> {
    let mut samples = [Vec::new(), Vec::new()];
    for subject in (0..2 * rounds).map(|turn| turn % 2) {
        let start = Instant::now();
        let _outcome = work(subject)?;
        samples[subject].push(start.elapsed().as_secs_f64());
    }
    Ok(samples.map(|mut seconds| *seconds.select_nth_unstable_by(rounds / 2, f64::total_cmp).1))
}

pub fn print_peak_memory() {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kilobytes = status
        .split_whitespace()
        .skip_while(|word| *word != "VmHWM:")
        .nth(1);
    if let Some(kilobytes) = kilobytes.and_then(|number| number.parse::<u64>().ok()) {
        println!("Peak memory so far: {} MB", kilobytes * 1024 / 1_000_000);
    }
}
