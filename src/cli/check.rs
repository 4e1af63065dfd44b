//! `convlane check`: the property tests' cases, on the user's own machine.

use super::Options;
use convlane::{Backend, Error, Result};
use convlane_check::{Search, families};
use indicatif::ProgressBar;
use serde_json::json;
use std::time::{Duration, Instant};

/// Test every backend against f64 loops on random cases
#[derive(clap::Args)]
pub struct Args {
    /// About how long to run
    #[arg(long, default_value = "10", value_name = "N", value_parser = duration)]
    seconds: Duration,
    /// The same seed gives the same cases
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// Only the families of cases whose names start with this, such as gemm or conv
    #[arg(default_value = "", hide_default_value = true)]
    family: String,
}

fn duration(text: &str) -> Result<Duration> {
    Duration::try_from_secs_f64(text.parse().map_err(Error::invalid)?).map_err(Error::invalid)
}

impl Args {
    pub(super) fn run(self, options: &Options) -> Result<()> {
        let backends = options.backend.map_or_else(|| Backend::available().collect(), |b| vec![b]);
        let backend_names: Vec<_> = backends.iter().map(|backend| backend.name()).collect();
        let chosen = self.families()?;
        let progress = ProgressBar::new(chosen.len() as u64);
        let (start, mut total, mut failed) = (Instant::now(), 0, 0);
        for (index, family) in chosen.iter().enumerate() {
            let time = self.seconds.saturating_sub(start.elapsed()) / (chosen.len() - index) as u32;
            let search = Search { seed: self.seed, cases: usize::MAX, time, ..Search::default() };
            let mut row =
                json!({ "family": family.name, "backends": backend_names, "seed": self.seed });
            let text = match (family.search)(&search, &backends) {
                Ok(cases) => {
                    total += cases;
                    (row["passed"], row["cases"]) = (true.into(), cases.into());
                    format!("{cases:>8} cases passed")
                }
                Err(failure) => {
                    failed += 1;
                    (row["passed"], row["failure"]) = (false.into(), failure.as_str().into());
                    format!("FAILED: {failure}\n")
                }
            };
            progress.suspend(|| options.print(row, format_args!("{:<24} {text}", family.name)))?;
            progress.inc(1);
        }
        progress.finish_and_clear();
        if failed > 0 {
            let (count, seed) = (chosen.len(), self.seed);
            return Err(Error::Invalid(format!(
                "{failed} of {count} families failed, seed {seed}"
            )));
        }
        options.print(
            json!({ "passed": true, "cases": total, "backends": backend_names, "seed": self.seed }),
            format_args!("{total} cases passed on each of: {}", backend_names.join(", ")),
        )
    }

    fn families(&self) -> Result<Vec<&'static families::Entry>> {
        let chosen: Vec<_> =
            families::ALL.iter().filter(|family| family.name.starts_with(&self.family)).collect();
        if chosen.is_empty() {
            let names: Vec<_> = families::ALL.iter().map(|family| family.name).collect();
            let (wanted, names) = (&self.family, names.join(", "));
            return Err(Error::Invalid(format!(
                "no family starts with {wanted:?}; choose from {names}"
            )));
        }
        Ok(chosen)
    }
}
