use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::Outcome;
use crate::app::{Drift, Project};
use crate::config::units::{Budget, Time};
use crate::config::{Flags, Upstream};
use crate::report::changes::Format;
use crate::report::console;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  dubtape drift --sample 50 --budget 2\n  dubtape drift refund --provider openai --model gpt-5-mini"
)]
pub struct Args {
    /// Only these scopes and those below them, by name or glob
    #[arg(value_name = "SCOPE")]
    scopes: Vec<String>,

    /// Only this provider's calls, such as openai
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,

    /// Ask this model in place of the recorded one
    #[arg(long)]
    model: Option<String>,

    /// How many recorded calls to send, spread over the scopes
    #[arg(long, value_name = "N", default_value = "20")]
    sample: NonZeroUsize,

    /// Another number picks another sample
    #[arg(long, value_name = "N", default_value_t)]
    seed: u64,

    /// Stop at this many dollars or calls, such as 2.50 or 100calls [default: the config's, else 1]
    #[arg(long, value_name = "LIMIT")]
    budget: Option<Budget>,

    /// How long to wait for one answer
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = |text: &str| Time::try_from(text.to_owned()))]
    timeout: Time,

    /// How to show it
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,

    /// Ask another address in place of a provider or host, such as openai=http://127.0.0.1:8080/v1 (repeatable)
    #[arg(long, value_name = "NAME=URL")]
    upstream: Vec<Upstream>,

    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    upstream_ca: Option<PathBuf>,
}

pub fn execute(args: Args, project: Project) -> Outcome {
    let Args { scopes, provider, model, sample, seed, budget, timeout, format, upstream, upstream_ca } = args;
    let (gate, flags) = (project.gate.clone(), Flags { budget, upstream, upstream_ca, ..Flags::default() });
    let drift = Drift {
        scopes,
        provider: provider.map(|name| name.to_lowercase().replace(['.', ':'], "-")),
        model,
        sample,
        seed,
        timeout: timeout.0,
    };
    let (report, status) = drift.execute(project.with(flags))?;
    console::out(&gate.scrub(&report.render(format)));
    Ok(status)
}
