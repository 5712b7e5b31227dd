use std::ffi::OsString;

use super::Outcome;
use crate::app::{self, Project};
use crate::cassette::ScopeName;
use crate::config::Flags;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  dubtape run --scope refund -- python agent.py")]
pub struct Args {
    /// Keep this run's cassettes and golden under a name
    #[arg(long, value_name = "NAME")]
    scope: Option<ScopeName>,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,

    #[command(flatten)]
    flags: Flags,
}

pub fn execute(mut args: Args, project: Project) -> Outcome {
    let program = args.command.remove(0);
    let run = app::Run { scope: args.scope, program, arguments: args.command, asked_mode: args.flags.mode };
    Ok(app::block_on(run.execute(project.with(args.flags)))??)
}
