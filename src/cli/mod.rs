//! The command line: one module for each command, each a thin shell over the library.

mod arrays;
mod bench;
mod check;
mod columns;
mod conv;
mod cpu;
mod datasets;
mod eval;
mod export;
mod filter;
mod inspect;
mod matmul;
mod models;
mod predict;
mod quantize;
mod toeplitz;
mod train;

use clap::{Parser, Subcommand};
use convlane::{Backend, Engine, Result};
use std::fmt::Display;
use std::io::Write;

/// Convolutional networks as linear algebra, on hand-tuned SIMD kernels.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    Cpu(cpu::Args),
    Matmul(matmul::Args),
    Conv(conv::Args),
    Toeplitz(toeplitz::Args),
    Filter(filter::Args),
    Train(train::Args),
    Eval(eval::Args),
    Predict(predict::Args),
    Inspect(inspect::Args),
    Quantize(quantize::Args),
    Export(export::Args),
    Check(check::Args),
    Bench(bench::Args),
}

/// The flags that every command takes.
#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
struct Options {
    /// auto, avx512, avx2, neon, portable, scalar or loops [default: auto]
    #[arg(long, global = true, env = "CONVLANE_BACKEND", value_parser = available_backend)]
    backend: Option<Backend>,
    /// Threads to use [default: all cores; bench: 1]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<usize>,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    json: bool,
}

fn available_backend(name: &str) -> Result<Backend> {
    Ok(name.parse::<Backend>()?.require()?)
}

impl Options {
    fn engine(&self) -> Result<Engine> {
        let engine =
            Engine::default().with_backend(self.backend.unwrap_or_else(Backend::detect))?;
        match self.threads {
            Some(count) => engine.with_threads(count),
            None => Ok(engine),
        }
    }

    /// Prints one result: as `json` under `--json`, and otherwise as `text`.
    fn print(&self, json: serde_json::Value, text: impl Display) -> Result<()> {
        let mut stdout = std::io::stdout().lock();
        Ok(if self.json { writeln!(stdout, "{json}") } else { writeln!(stdout, "{text}") }?)
    }
}

pub fn run() -> Result<()> {
    let Cli { command, options } = Cli::parse();
    match command {
        Command::Cpu(args) => args.run(&options),
        Command::Matmul(args) => args.run(&options),
        Command::Conv(args) => args.run(&options),
        Command::Toeplitz(args) => args.run(&options),
        Command::Filter(args) => args.run(&options),
        Command::Train(args) => args.run(&options),
        Command::Eval(args) => args.run(&options),
        Command::Predict(args) => args.run(&options),
        Command::Inspect(args) => args.run(&options),
        Command::Quantize(args) => args.run(&options),
        Command::Export(args) => args.run(&options),
        Command::Check(args) => args.run(&options),
        Command::Bench(args) => args.run(&options),
    }
}
