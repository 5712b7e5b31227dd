//! `--help` and shell completions.

use crate::support::*;

#[test]
fn every_command_has_an_example() {
    let project = Project::new();
    let help = project.cli(&["--help"]).passes().prints("Examples:").stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"run"));
    for command in commands.into_iter().filter(|command| *command != "help") {
        project.cli(&[command, "--help"]).passes().prints("Example").prints(&format!("  dubtape {command}"));
    }
}

#[test]
fn completions_know_the_flags_whatever_config_is_there() {
    let project = Project::new();
    project.write("dubtape.toml", "not toml");
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        project.cli(&["completions", shell]).passes().prints("carry-over");
    }
}
