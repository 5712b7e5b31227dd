use clap::CommandFactory;
use clap_complete::Shell;

use crate::app::Status;
use crate::report::console;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  dubtape completions bash > ~/.local/share/bash-completion/completions/dubtape
  dubtape completions fish > ~/.config/fish/completions/dubtape.fish")]
pub struct Args {
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

pub fn execute(args: &Args) -> Status {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "dubtape", &mut script);
    console::out(&super::gate_without_a_project().scrub(&String::from_utf8_lossy(&script)));
    Status::Passed
}
