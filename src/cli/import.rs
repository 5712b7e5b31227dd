use std::path::PathBuf;

use super::Outcome;
use crate::app::import::{Import, Naming};
use crate::app::{Project, Status};
use crate::cassette::ScopeName;
use crate::config::{Flags, Upstream};
use crate::report::console;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dubtape import --pytest tests\n  dubtape import --scope refund refund.yaml")]
pub struct Args {
    /// Cassettes of vcrpy, Ruby's VCR or go-vcr, HAR files, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// The scope for the files. Those in a folder become scopes below it [default: each file's own name]
    #[arg(long, value_name = "NAME")]
    scope: Option<ScopeName>,

    /// Give each cassette of pytest-recording or pytest-vcr the scope of its test
    #[arg(long, conflicts_with = "scope")]
    pytest: bool,

    /// The output of `pytest --collect-only -q` [default: the tests in pytest's cache]
    #[arg(long, value_name = "FILE", requires = "pytest")]
    tests: Option<PathBuf>,

    /// pytest's rootdir [default: found as pytest finds it]
    #[arg(long, value_name = "DIR", requires = "pytest")]
    rootdir: Option<PathBuf>,

    /// Leave out the files and folders that fit this glob (repeatable)
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// The provider that a recorded address stood for, such as openai=https://gateway.example/v1 (repeatable)
    #[arg(long, value_name = "NAME=URL")]
    upstream: Vec<Upstream>,

    /// Store every answer that ended cleanly, such as a 401 or a 429
    #[arg(long)]
    keep_errors: bool,
}

pub fn execute(args: Args, project: Project) -> Outcome {
    let project = project.with(Flags { upstream: args.upstream, keep_errors: args.keep_errors, ..Flags::default() });
    let naming = match args.scope {
        Some(scope) => Naming::Scope(scope),
        None if args.pytest => Naming::Pytest { rootdir: args.rootdir, tests: args.tests },
        None => Naming::ByPath,
    };
    let imported = Import { paths: args.paths, naming, exclude: args.exclude }.execute(&project)?;
    console::err(&console::plain(&project.gate, &imported.remarks()));
    if imported.is_nothing() {
        console::note(&project.gate, "no answer in these files can be stored, so nothing was imported");
        return Ok(Status::Finding);
    }
    console::out(&console::plain(&project.gate, &imported.result()));
    console::err(&console::plain(&project.gate, &imported.next_step()));
    Ok(Status::Passed)
}
