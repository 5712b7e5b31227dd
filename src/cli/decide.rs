use super::Outcome;
use crate::app::Project;
use crate::app::goldens::decide;

#[derive(clap::Args)]
pub struct Args {
    /// Only these: a scope, a parent scope, or a pattern such as 'billing/*' [default: all that are pending]
    #[arg(value_name = "SCOPE")]
    scopes: Vec<String>,
}

pub fn review(args: &Args, project: &Project) -> Outcome {
    Ok(decide::review(project, &args.scopes)?)
}

pub fn accept(args: &Args, project: &Project) -> Outcome {
    Ok(decide::accept(project, &args.scopes)?)
}

pub fn reject(args: &Args, project: &Project) -> Outcome {
    Ok(decide::reject(project, &args.scopes)?)
}
