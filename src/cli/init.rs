use super::Outcome;
use crate::app::{self, Project, Status};
use crate::report::console;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  dubtape init && dubtape test")]
pub struct Args {}

pub fn execute(project: &Project) -> Outcome {
    let started = app::init(project)?;
    console::out(&console::plain(&project.gate, &started.result()));
    console::err(&console::plain(&project.gate, &started.next_steps()));
    Ok(Status::Passed)
}
