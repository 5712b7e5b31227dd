//! The flags of every command that starts the proxy. Each but `--carry-over` is also a key of `dubtape.toml`.

use std::path::PathBuf;

use super::units::Age;
use super::{Mode, Upstream};

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Proxy options", about = None, long_about = None)]
pub struct Flags {
    /// When to ask the provider [default: $DUBTAPE_MODE, else replay in CI, else auto]
    #[arg(long, value_enum, ignore_case = true)]
    pub mode: Option<Mode>,

    /// Record a provider or host from another address, such as openai=http://127.0.0.1:8080/v1 (repeatable)
    #[arg(long, value_name = "NAME=URL")]
    pub upstream: Vec<Upstream>,

    /// Also trust the certificates in this PEM file when calling a provider
    #[arg(long, value_name = "FILE")]
    pub upstream_ca: Option<PathBuf>,

    /// Store every answer that ended cleanly, such as a 429 or a 500
    #[arg(long)]
    pub keep_errors: bool,

    /// Ask again for answers past this age, such as 30d or 6mo. Implies --mode refresh
    #[arg(long, value_name = "AGE")]
    pub older_than: Option<Age>,

    /// Let an edited request go on with its old answer, so that the edit can be accepted without a key
    #[arg(long)]
    pub carry_over: bool,

    /// Replay with the recorded timing
    #[arg(long)]
    pub pace: bool,

    /// Stop calling providers at this many dollars or calls, such as 2.50 or 100calls
    #[arg(long, value_name = "LIMIT")]
    pub budget: Option<super::units::Budget>,

    /// How a program is pointed at the proxy [default: both]
    #[arg(long, value_enum, ignore_case = true)]
    pub wire: Option<Wire>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Wire {
    /// Base URL variables and HTTPS_PROXY
    #[default]
    Both,
    /// HTTPS_PROXY only, for SDKs that act differently on an unofficial host
    Proxy,
    /// Base URL variables only; a hard-coded host is not caught
    BaseUrl,
}
