use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::Outcome;
use crate::app::test::{Outputs, Test};
use crate::app::{self, Project, Status};
use crate::config::Flags;
use crate::report::console;
use crate::report::suite::Shard;
use crate::scenario::{self, select::Filter};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dubtape test\n  dubtape test 'billing/*' --tag smoke --mode record\n  \
                        dubtape test --shard 2/4 --json shard-2.json")]
pub struct Args {
    /// Scenarios by name, folder, glob or path [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// Only scenarios with this tag (repeatable)
    #[arg(long, value_delimiter = ',')]
    tag: Vec<String>,

    /// No scenarios with this tag (repeatable)
    #[arg(long, value_name = "TAG", value_delimiter = ',')]
    skip_tag: Vec<String>,

    /// Only scenarios in this category (repeatable)
    #[arg(long)]
    category: Vec<String>,

    /// Only scenarios that cover this requirement (repeatable)
    #[arg(long, value_name = "REQUIREMENT")]
    covers: Vec<String>,

    /// Only scenarios with a priority from 0 to N
    #[arg(long, value_name = "N")]
    priority: Option<u32>,

    /// Only scenarios that failed when they last ran
    #[arg(long, alias = "last-failed")]
    failed: bool,

    /// Run one of N parts, such as 2/4
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,

    /// Print the selection and run nothing
    #[arg(long, group = "action")]
    list: bool,

    /// How many scenarios run at once [default: the number of cores, but at least 4]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    /// Start nothing more after a failure
    #[arg(long)]
    fail_fast: bool,

    /// In the modes live and record, try a failed scenario again this often
    #[arg(long, value_name = "N")]
    retries: Option<u32>,

    /// Run again when a file changes
    #[arg(long, group = "action")]
    watch: bool,

    /// Write a JSON report; - is stdout
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,

    /// Write a JUnit report; - is stdout
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Run nothing, and add up the JSON reports of all shards
    #[arg(long, value_name = "FILE", num_args = 1.., group = "action", conflicts_with_all = ["names", "shard"])]
    merge: Vec<PathBuf>,

    /// Print the JSON Schema of a scenario file
    #[arg(long, group = "action")]
    schema: bool,

    #[command(flatten)]
    flags: Flags,
}

pub fn execute(args: Args, project: Project) -> Outcome {
    let Args { names, tag: tags, skip_tag: skip_tags, category: categories, covers, priority, .. } = args;
    let test = Test {
        filter: Filter { names, tags, skip_tags, categories, covers, priority, failed: None },
        only_failed: args.failed,
        shard: args.shard,
        fail_fast: args.fail_fast,
        outputs: Outputs { json: args.json, junit: args.junit },
    };
    let configure = |project: Project| {
        let mut project = project.with(args.flags.clone());
        project.config.jobs = args.jobs.or(project.config.jobs);
        project.config.retries = args.retries.unwrap_or(project.config.retries);
        project
    };
    Ok(if args.schema {
        console::out(&project.gate.scrub(&format!("{:#}", scenario::schema())));
        Status::Passed
    } else if !args.merge.is_empty() {
        test.outputs.merge(&args.merge, &project.gate)?
    } else if args.list {
        test.list(&project)?
    } else if args.watch {
        app::block_on(test.watch(project, configure))??
    } else {
        app::block_on(test.execute(configure(project)))??
    })
}
