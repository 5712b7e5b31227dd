use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;

use super::Outcome;
use crate::app::{self, Listen, Project};
use crate::config::Flags;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  dubtape serve --port 8123 --print-env > .dubtape.sh")]
pub struct Args {
    /// The port to listen on [default: the config's, else a free one]
    #[arg(long)]
    port: Option<u16>,

    /// The address to listen on. Any but loopback needs a token
    #[arg(long, value_name = "IP", default_value_t = Ipv4Addr::LOCALHOST.into())]
    listen: IpAddr,

    /// Serve only requests that carry this token, in the URL (/_s/TOKEN/…) or as the proxy user
    #[arg(long, env = "DUBTAPE_TOKEN", hide_env_values = true)]
    token: Option<String>,

    /// How clients reach this proxy, such as host.docker.internal:8123
    #[arg(long, value_name = "HOST:PORT")]
    advertise: Option<http::uri::Authority>,

    /// Print the environment for clients on stdout, as shell commands
    #[arg(long)]
    print_env: bool,

    /// Write that environment to a file, as NAME=value lines
    #[arg(long, value_name = "FILE")]
    env_file: Option<PathBuf>,

    /// Write the CA's certificate and the public roots to a file, and name that file in the environment
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,

    /// Answer with the written turns and faults in this YAML or JSON file
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,

    /// For the plugin of this test runner: print a private URL on stdout, and stop when stdin has a line or closes
    #[arg(long, value_name = "RUNNER", conflicts_with_all = ["listen", "print_env", "env_file", "ca_file"])]
    attached: Option<String>,

    #[command(flatten)]
    flags: Flags,
}

pub fn execute(args: Args, project: Project) -> Outcome {
    let address =
        (args.listen, args.port.or(project.config.port.filter(|_| args.attached.is_none())).unwrap_or(0)).into();
    let token = args.token.filter(|token| !token.is_empty());
    let listen = Listen { address, token, advertise: args.advertise.map(|authority| authority.to_string()) };
    let serve = app::Serve {
        listen,
        print_env: args.print_env,
        env_file: args.env_file,
        ca_file: args.ca_file,
        script: args.script,
        attached: args.attached,
    };
    Ok(app::block_on(serve.execute(project.with(args.flags)))??)
}
