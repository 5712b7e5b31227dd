use std::io::IsTerminal;
use std::path::PathBuf;

use super::Outcome;
use crate::app::prune::{self, Prune};
use crate::app::{Project, Status};
use crate::golden::transcript::plural;
use crate::report::console;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  dubtape test && dubtape prune --all\n  dubtape prune --all --check --report shard-*.json"
)]
pub struct Args {
    /// The last run was of every test: also prune `default`, and the scopes whose test is gone
    #[arg(long)]
    all: bool,

    /// List what would be deleted
    #[arg(long)]
    dry_run: bool,

    /// Delete nothing, and fail if anything is unused
    #[arg(long)]
    check: bool,

    /// With --all on a terminal, delete without asking
    #[arg(long, short)]
    yes: bool,

    /// Go by these reports of `dubtape test --json`: one run's, or those of all its shards
    #[arg(long, value_name = "FILE", num_args = 1..)]
    report: Vec<PathBuf>,
}

pub fn execute(args: Args, project: &Project) -> Outcome {
    let plain = |text: &str| console::plain(&project.gate, text);
    let prune = Prune { all: args.all, only_checks: args.check, reports: args.report };
    let plan = prune.plan(project)?;
    console::out(&plain(&plan.list()));
    console::err(&plain(&plan.remarks(args.all)));
    let amount = plan.amount();
    let (ending, status) = match (plan.is_empty(), args.check) {
        (true, true) if !args.all && plan.judged == 0 && !plan.unjudged.is_empty() => {
            return Err("no run shows which cassettes are in use; run the tests in full first".into());
        }
        (true, _) => (format!("Nothing to delete, by the runs of {}.", plural(plan.judged, "scope")), Status::Passed),
        (false, true) => {
            let all = if args.all { " --all" } else { "" };
            (format!("Unused: {amount}. Run the tests, then `dubtape prune{all}`."), Status::Finding)
        }
        _ if args.dry_run => (format!("Would delete {amount}."), Status::Passed),
        _ if args.all && !args.yes && std::io::stdin().is_terminal() => {
            console::err(&plain(&format!("Delete {amount}? [y/N]")));
            let mut reply = String::new();
            std::io::stdin().read_line(&mut reply)?;
            if !matches!(reply.trim().to_lowercase().as_str(), "y" | "yes") {
                ("Nothing was deleted.".into(), Status::Passed)
            } else if prune.plan(project)?.list() != plan.list() {
                return Err("the files changed in the meantime, so nothing was deleted".into());
            } else {
                prune::delete(project, &plan).map(|()| (format!("Deleted {amount}."), Status::Passed))?
            }
        }
        _ => prune::delete(project, &plan).map(|()| (format!("Deleted {amount}."), Status::Passed))?,
    };
    console::out(&plain(&ending));
    Ok(status)
}
