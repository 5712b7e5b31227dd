//! The command line: one file per command, and the one place where errors become text and an exit status.

mod check;
mod completions;
mod decide;
mod diff;
mod drift;
mod import;
mod init;
mod prune;
mod run;
mod serve;
mod show;
mod test;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::app::{Project, Status};
use crate::config::Variables;
use crate::report::console;
use crate::secrets::Gate;

/// An error means that the command could not do its job, and gives exit status 2. A finding is a [`Status`].
type Outcome = Result<Status, Box<dyn std::error::Error>>;

const EXAMPLES: &str = "Examples:
  dubtape run --scope refund -- python agent.py   record on the first run, and replay from then on
  dubtape run --mode replay -- npm test           replay only, as in CI: no network and no keys
  dubtape review                                  decide on the goldens that changed
  dubtape diff --base main                        what this branch does to prompts and behaviour

Exit status: 0 passed; 1 a finding, such as a miss or a changed golden; 2 bad usage, config or file.";

/// Record and replay LLM traffic, with scenarios and golden transcripts
#[derive(Parser)]
#[command(name = "dubtape", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a command behind the proxy: replay what is recorded, and record the rest
    Run(run::Args),
    /// Start a proxy that lasts until it is stopped, for containers and plugins
    Serve(serve::Args),
    /// Run the scenarios in scenarios/
    Test(test::Args),
    /// Go through the changed goldens one by one
    #[command(after_help = "Examples:\n  dubtape review\n  dubtape review 'billing/*'")]
    Review(decide::Args),
    /// Keep the changed goldens, and remove the cassettes that their scopes no longer use
    #[command(after_help = "Examples:\n  dubtape accept\n  dubtape accept tests/test_refund")]
    Accept(decide::Args),
    /// Drop the changed goldens
    #[command(after_help = "Examples:\n  dubtape reject\n  dubtape reject refund")]
    Reject(decide::Args),
    /// Compare the working tree's goldens with a git ref's, for a reviewer
    Diff(diff::Args),
    /// Show a scope's cassettes as a transcript, with tokens and cost
    Show(show::Args),
    /// Validate cassettes, goldens, scenarios and config, without running anything
    Check(check::Args),
    /// Delete the cassettes and goldens that runs have shown to be unused
    Prune(prune::Args),
    /// Send recorded requests to the live provider, and compare how it behaves now
    Drift(drift::Args),
    /// Read the cassettes of vcrpy, Ruby's VCR and go-vcr, and HAR files
    Import(import::Args),
    /// Write a starter config, a first scenario, .gitattributes and a CI workflow
    Init(init::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Command {
    fn execute(self, project: Project) -> Outcome {
        match self {
            Self::Run(args) => run::execute(args, project),
            Self::Serve(args) => serve::execute(args, project),
            Self::Test(args) => test::execute(args, project),
            Self::Review(args) => decide::review(&args, &project),
            Self::Accept(args) => decide::accept(&args, &project),
            Self::Reject(args) => decide::reject(&args, &project),
            Self::Diff(args) => diff::execute(&args, &project),
            Self::Check(args) => check::execute(&args, &project),
            Self::Prune(args) => prune::execute(args, &project),
            Self::Drift(args) => drift::execute(args, project),
            Self::Init(_) => init::execute(&project),
            Self::Import(args) => import::execute(args, project),
            Self::Show(args) => show::execute(&args, &project),
            Self::Completions(args) => Ok(completions::execute(&args)),
        }
    }
}

pub fn main() -> ExitCode {
    let status = match Cli::try_parse() {
        // A shell loads these in any folder, whatever config is there.
        Ok(Cli { command: Command::Completions(args) }) => completions::execute(&args),
        Ok(cli) => execute(cli.command),
        Err(usage) => explain(&usage),
    };
    ExitCode::from(status.code())
}

fn execute(command: Command) -> Status {
    match Project::find() {
        Ok(project) => {
            let gate = project.gate.clone();
            command.execute(project).unwrap_or_else(|error| fail(&gate, &*error))
        }
        Err(error) => fail(&gate_without_a_project(), &error),
    }
}

fn fail(gate: &Gate, error: &dyn std::error::Error) -> Status {
    console::error(gate, &error.to_string());
    Status::Error
}

/// clap quotes the argument that it rejects, which may be a key.
fn explain(usage: &clap::Error) -> Status {
    let text = gate_without_a_project().scrub(&usage.render().ansi().to_string());
    if usage.use_stderr() {
        console::err(&text);
        Status::Error
    } else {
        console::out(&text);
        Status::Passed
    }
}

fn gate_without_a_project() -> Gate {
    Gate::new(&[], &Variables::of_process().pairs()).expect("only a pattern can be invalid")
}
