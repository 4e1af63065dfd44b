//! `convlane bench`: times an operation on each backend, beside plain loops.
//!
//! A *form*, such as `gemm`, is one file. For each size it describes a [`Case`], prepares a
//! [`Contender`] for each engine, and hands them to [`Bench::compare`].

mod conv;
mod inputs;
mod int8;
mod network;
mod products;
mod report;
mod signal;
mod table;
mod timing;
mod vectors;

use super::{Options, cpu};
use clap::Parser;
use convlane::{Backend, Engine, Error, Result, formats};
use std::path::PathBuf;
use std::time::Duration;
use table::Table;
use timing::{Case, Contender};

/// What `bench` runs when no form is named.
#[rustfmt::skip]
const TOUR: &[&str] = &[
    "gemm 8x8x8",
    "gemm 256x256x256",
    "gemm 256x256x256 --int8",
    "gemm 1x1000x512",
    "toeplitz 1024",
    "fir 65536 63",
    "filter 256x256",
    "conv --input 64x1x28x28 --kernel 6x1x5x5 --padding 2",
    "conv --input 1x64x28x28 --kernel 64x64x3x3 --padding 1",
    "dot 4096",
    "norm 4096",
    "model lenet5 --batch-size 256",
    "train lenet5",
];

#[derive(Parser)]
enum Form {
    Gemm(products::Args),
    Toeplitz(signal::ToeplitzArgs),
    Fir(signal::FirArgs),
    Filter(signal::FilterArgs),
    Conv(conv::Args),
    Dot(vectors::DotArgs),
    Norm(vectors::NormArgs),
    Model(network::ModelArgs),
    Train(network::TrainArgs),
}

impl Form {
    fn run(self, bench: &mut Bench<'_>) -> Result<()> {
        match self {
            Self::Gemm(args) => args.run(bench),
            Self::Toeplitz(args) => args.run(bench),
            Self::Fir(args) => args.run(bench),
            Self::Filter(args) => args.run(bench),
            Self::Conv(args) => args.run(bench),
            Self::Dot(args) => args.run(bench),
            Self::Norm(args) => args.run(bench),
            Self::Model(args) => args.run(bench),
            Self::Train(args) => args.run(bench),
        }
    }
}

/// Time an operation on each backend, beside plain loops; with no operation, a short tour
#[derive(clap::Args)]
#[command(subcommand_value_name = "OPERATION", subcommand_help_heading = "Operations")]
pub struct Args {
    #[command(subcommand)]
    form: Option<Form>,
    /// Time a range of sizes, up to the given one if there is one
    #[arg(long, global = true)]
    sweep: bool,
    /// Also write the results, with charts, as a web page
    #[arg(long, global = true, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// How long to time each row for
    #[arg(long, global = true, default_value = "0.1", value_parser = duration)]
    seconds: Duration,
}

fn duration(seconds: &str) -> Result<Duration> {
    Duration::try_from_secs_f64(seconds.parse().map_err(Error::invalid)?).map_err(Error::invalid)
}

impl Args {
    pub(super) fn run(self, options: &Options) -> Result<()> {
        self.report.as_deref().map(formats::check_writable).transpose()?;
        let mut bench = Bench::new(options, self.sweep, self.seconds)?;
        match self.form {
            Some(form) => form.run(&mut bench)?,
            None => {
                for stop in TOUR {
                    let words = ["bench"].into_iter().chain(stop.split(' '));
                    Form::try_parse_from(words).map_err(Error::invalid)?.run(&mut bench)?;
                }
            }
        }
        self.report.map_or(Ok(()), |path| report::write(&path, &bench.machine, &bench.tables))
    }
}

/// What every figure of a run was measured on.
struct Machine {
    cpu: String,
    threads: usize,
    /// One core's best multiply-add rate so far, with the fastest backend.
    peak_gflops: f64,
}

/// One run of the command.
struct Bench<'a> {
    options: &'a Options,
    engine: Engine,
    machine: Machine,
    sweep: bool,
    budget: Duration,
    tables: Vec<Table>,
}

impl<'a> Bench<'a> {
    fn new(options: &'a Options, sweep: bool, budget: Duration) -> Result<Self> {
        let engine = Engine::default().with_threads(options.threads.unwrap_or(1))?;
        let (cpu, threads) = (cpu::name(), engine.threads());
        let machine = Machine { cpu, threads, peak_gflops: 0.0 };
        Ok(Self { options, engine, machine, sweep, budget, tables: Vec::new() })
    }

    /// An engine for each row, slowest first: the backend that was named, or else all of them.
    fn engines(&self) -> Result<Vec<Engine>> {
        let backends: Vec<_> = match self.options.backend {
            Some(named) => vec![named],
            None => cpu::backends().collect(),
        };
        backends
            .into_iter()
            .rev()
            .map(|backend| self.engine.clone().with_backend(backend))
            .collect()
    }

    /// The sizes to time: the `given` one, or under `--sweep` those of `range` that are `below`
    /// it and then itself.
    fn sizes<T>(
        &self,
        given: Option<T>,
        range: impl IntoIterator<Item = T>,
        below: impl Fn(&T, &T) -> bool,
    ) -> Result<Vec<T>> {
        if !self.sweep && given.is_none() {
            return Err(Error::invalid("give a size, or --sweep for a range of sizes"));
        }
        let wanted = |size: &T| self.sweep && given.as_ref().is_none_or(|given| below(size, given));
        let mut sizes: Vec<T> = range.into_iter().filter(wanted).collect();
        sizes.extend(given);
        Ok(sizes)
    }

    /// Times the contenders in turns and prints their table.
    fn compare(&mut self, case: Case, mut contenders: Vec<Contender<'_>>) -> Result<()> {
        /// Above this, the plain loops would take minutes, so they run only when named.
        const MOST_LOOP_FLOPS: f64 = 3e9;
        let is_loops = |contender: &Contender<'_>| contender.backend == Backend::Loops.name();
        match self.options.backend {
            Some(_) => contenders.retain(|contender| contender.backend != timing::AUTOVEC),
            None => contenders.retain(|row| !is_loops(row) || case.flops <= MOST_LOOP_FLOPS),
        }
        contenders.sort_by_key(|row| (!is_loops(row), row.backend != timing::AUTOVEC));
        let timings = timing::race(&case, contenders, self.budget, &mut self.machine.peak_gflops)?;
        let table = Table::new(case, timings, &self.machine);
        table.print(self.options, &self.machine, self.tables.is_empty())?;
        self.tables.push(table);
        Ok(())
    }
}
