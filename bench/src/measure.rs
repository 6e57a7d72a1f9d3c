//! Runs programs, measures them, and checks that their outputs agree.

use crate::build::{Builder, Variant};
use crate::outcome::Outcome;
use crate::suite::Case;
use anyhow::{Context, Result, ensure};
use std::fs::{self, File};
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::Instant;

/// One run of one program.
pub struct Sample {
    /// Wall time from start to exit.
    pub seconds: f64,
    /// Of all its threads, in the program and in the kernel.
    pub cpu_seconds: f64,
    /// The peak of the resident set.
    pub mebibytes: f64,
    pub output: String,
    pub status: ExitStatus,
}

/// Runs `case` at `scale`, as each of `variants` in turn.
pub fn round(
    builder: &Builder,
    case: &Case,
    scale: usize,
    variants: impl Iterator<Item = Variant>,
    samples: &mut Samples,
) -> Result<()> {
    for variant in variants {
        let mut command = builder.command(variant, case)?;
        command.args([scale, case.threads].map(|number| number.to_string()));
        command.env_remove("RACEWATCH_OPTIONS");
        let outcome = Outcome::of(case, variant);
        command.env("TSAN_OPTIONS", outcome.options(case, variant));
        let log = builder.output.join(format!("errors.{}", process::id()));
        let sample = run(command.stderr(File::create(&log)?))?;
        let errors = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        fs::remove_file(log)?;
        ensure!(
            outcome.is_shown_by(sample.status, &errors),
            "{errors}\n{command:?} should end as {outcome:?}, and has not ({})",
            sample.status
        );
        if outcome == Outcome::Clean {
            eprint!("{errors}");
        }
        if let Some(first) = samples.0.iter().flatten().next() {
            ensure!(
                sample.output == first.output,
                "{case} printed {:?} as {}, but {:?} in its first run",
                sample.output,
                variant.name(),
                first.output
            );
        }
        samples.0[variant as usize].push(sample);
    }
    Ok(())
}

/// The variants, starting with another in each round, so that none always follows the same one.
pub fn in_turn(round: usize) -> impl Iterator<Item = Variant> {
    Variant::ALL.into_iter().cycle().skip(round).take(3)
}

/// The runs of one case, by variant.
#[derive(Default)]
pub struct Samples([Vec<Sample>; 3]);

impl Samples {
    /// The median.
    pub fn seconds(&self, variant: Variant) -> f64 {
        median(self.0[variant as usize].iter().map(|run| run.seconds))
    }

    /// The median.
    pub fn cpu_seconds(&self, variant: Variant) -> f64 {
        median(self.0[variant as usize].iter().map(|run| run.cpu_seconds))
    }

    /// The median.
    pub fn mebibytes(&self, variant: Variant) -> f64 {
        median(self.0[variant as usize].iter().map(|run| run.mebibytes))
    }
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The caller judges the status.
pub fn run(command: &mut Command) -> Result<Sample> {
    command.stdin(Stdio::null()).stdout(Stdio::piped());
    // A hook makes std fork. After a vfork, the kernel would count our own peak as the child's.
    // SAFETY: the hook does nothing.
    unsafe { command.pre_exec(|| Ok(())) };
    // A fork still counts what we have now, which includes what malloc keeps of freed blocks.
    // SAFETY: it has no preconditions.
    unsafe { libc::malloc_trim(0) };
    let started = Instant::now();
    let child = command.spawn();
    let mut child = child.with_context(|| format!("cannot run {command:?}"))?;
    let mut output = String::new();
    let mut stdout = child.stdout.take().context("no pipe")?;
    stdout.read_to_string(&mut output)?;
    let (status, usage) = wait(child)?;
    let seconds = started.elapsed().as_secs_f64();

    let of = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok(Sample {
        seconds,
        cpu_seconds: of(usage.ru_utime) + of(usage.ru_stime),
        mebibytes: usage.ru_maxrss as f64 / 1024.0,
        output,
        status,
    })
}

/// Std's `wait` does not tell what the child used.
fn wait(child: Child) -> Result<(ExitStatus, libc::rusage)> {
    let id = child.id().try_into()?;
    let (mut status, mut usage) = (0, MaybeUninit::zeroed());
    // SAFETY: both pointers are writable, and a zeroed `rusage` is valid.
    let (result, usage) = unsafe {
        let result = libc::wait4(id, &mut status, 0, usage.as_mut_ptr());
        (result, usage.assume_init())
    };
    ensure!(result == id, io::Error::last_os_error());
    Ok((ExitStatus::from_raw(status), usage))
}

/// The processor, in words.
pub fn hardware() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let line = info.lines().find(|line| line.starts_with("model name"));
    let model = line.and_then(|line| line.split_once(": "));
    let model = model.map_or("an unknown processor", |(_, model)| model);
    let cores = thread::available_parallelism().map_or(1, usize::from);
    format!("{cores} cores of {model}")
}

/// The load average of the last minute, which tells whether the machine was quiet.
pub fn load() -> String {
    let loads = fs::read_to_string("/proc/loadavg").unwrap_or("unknown".into());
    loads.split(' ').next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_we_have_freed_is_not_the_programs() {
        drop(std::hint::black_box(vec![1_u8; 200 << 20]));
        let mut blocks: Vec<_> = (0..2000).map(|_| vec![1_u8; 16 << 10]).collect();
        // The last block keeps the heap from shrinking by itself.
        let _last = std::hint::black_box(blocks.pop());
        drop(std::hint::black_box(blocks));
        let peak = run(&mut Command::new("true")).unwrap().mebibytes;
        assert!(peak < 16.0, "{peak}");
    }

    #[test]
    fn the_median_ignores_outliers() {
        assert_eq!(median([9.0, 1.0, 2.0].into_iter()), 2.0);
        assert_eq!(median([9.0, 1.0, 2.0, 3.0].into_iter()), 2.5);
    }
}
