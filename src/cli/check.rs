use super::Outcome;
use crate::app::{self, Project, Status};
use crate::config::units::Age;
use crate::report::console;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dubtape check\n  dubtape check --strict --older-than 6mo")]
pub struct Args {
    /// Rename cassettes whose key has changed, and take out the secrets that today's rules find
    #[arg(long)]
    fix: bool,

    /// Also fail on answers that are carried over, or past the config's `older-than`
    #[arg(long)]
    strict: bool,

    /// Fail on answers past this age, such as 90d or 6mo
    #[arg(long, value_name = "AGE")]
    older_than: Option<Age>,
}

pub fn execute(&Args { fix, strict, older_than }: &Args, project: &Project) -> Outcome {
    let checked = app::Check { fix, strict, older_than }.execute(project)?;
    console::out(&console::plain(&project.gate, &checked.text()));
    Ok(match (checked.broken.len(), checked.findings()) {
        (0, 0) => Status::Passed,
        (0, _) => Status::Finding,
        _ => Status::Error,
    })
}
