use super::Outcome;
use crate::app::{Project, Status, goldens};
use crate::cassette::ScopeName;
use crate::report::changes::Format;
use crate::report::console;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dubtape show refund\n  dubtape show refund --format html > refund.html")]
pub struct Args {
    /// The scope's name; `default` holds the traffic outside any other
    scope: ScopeName,

    /// How to show it
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

pub fn execute(args: &Args, project: &Project) -> Outcome {
    let inspection = goldens::show::inspect(project, &args.scope)?;
    console::out(&project.gate.scrub(&inspection.render(args.format)));
    Ok(Status::Passed)
}
