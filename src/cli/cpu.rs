//! `convlane cpu`: what this machine offers, and what will be used.

use super::Options;
use convlane::{Backend, Result};
use serde_json::json;
use sysinfo::{CpuRefreshKind, RefreshKind, System};

/// Show the CPU's features, the backends that it can run, and the one in use
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub(super) fn run(self, options: &Options) -> Result<()> {
        let (engine, cpu) = (options.engine()?, name());
        let (backend, threads) = (engine.backend().name(), engine.threads());
        let features: Vec<_> = Backend::cpu_features().collect();
        let available: Vec<_> = backends().map(Backend::name).collect();
        let lines = [
            format!("cpu        {cpu}"),
            format!(
                "features   {}",
                if features.is_empty() { "none".into() } else { features.join(" ") }
            ),
            format!("available  {}", available.join(" ")),
            format!("backend    {backend}"),
            format!("threads    {threads}"),
        ];
        let json = json!({
            "backend": backend, "available": available, "features": features, "cpu": cpu,
            "threads": threads,
        });
        options.print(json, lines.join("\n"))
    }
}

/// The processor's own name for itself.
pub(super) fn name() -> String {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let brand = system.iter().flat_map(System::cpus).next().map(|cpu| cpu.brand().trim());
    brand.filter(|brand| !brand.is_empty()).unwrap_or(std::env::consts::ARCH).into()
}

/// The backends that this CPU can run, fastest first, without the one that exists only for tests.
pub(super) fn backends() -> impl Iterator<Item = Backend> {
    Backend::available().filter(|backend| backend.name() != "portable16")
}
