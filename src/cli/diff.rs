use super::Outcome;
use crate::app::{Project, Status, goldens};
use crate::report::changes::Format;
use crate::report::console;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  dubtape diff --base main\n  dubtape diff --base origin/main --format html > changes.html"
)]
pub struct Args {
    /// The branch or commit to compare with. What it gained since this branch left it does not count
    #[arg(long, value_name = "REF")]
    base: String,

    /// How to show it
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

pub fn execute(args: &Args, project: &Project) -> Outcome {
    let report = goldens::diff::compare(project, &args.base)?;
    console::out(&project.gate.scrub(&report.render(args.format)));
    Ok(Status::Passed)
}
