//! The commands that do more than one request, or none.

mod api;
mod context;
mod login;
mod logs;
mod run;
mod slurm;
mod ssh;
mod verify;
mod window;

use berth_commands::Noun;
use clap::{ArgMatches, Args, Command, FromArgMatches};
use clap_complete::Shell;

use crate::{
    failure::{Failure, Result},
    server::{org_flag, project_flag},
    show, tree,
};

pub struct Builtin {
    pub noun: &'static str,
    pub verb: &'static str,
    pub about: &'static str,
    pub flags: fn(Command) -> Command,
}

#[derive(Args)]
struct Completions {
    shell: Shell,
}

fn in_project<Options: Args>(command: Command) -> Command {
    Options::augment_args(command).args([org_flag(), project_flag()])
}

fn options<Options: FromArgMatches>(matches: &ArgMatches) -> Result<Options> {
    Options::from_arg_matches(matches).map_err(|error| Failure::usage(error.to_string()))
}

/// Each line has a command's words, what it is for, what adds its flags, and what runs it.
macro_rules! builtins {
    ($matches:ident; $($noun:literal $verb:literal, $about:literal, $flags:expr, $run:expr;)+) => {
        impl Builtin {
            pub fn all() -> impl Iterator<Item = Self> {
                [$(Self { noun: $noun, verb: $verb, about: $about, flags: $flags }),+].into_iter()
            }

            pub async fn run(&self, $matches: &ArgMatches) -> Result {
                match (self.noun, self.verb) {
                    $(($noun, $verb) => $run.await,)+
                    _ => Err(Failure::usage("There is no such command.")),
                }
            }
        }
    };
}

builtins! { line;
    "" "login", "Sign in to an installation, by a code that you type into a browser",
        login::Login::augment_args, login::login(line, options(line)?);
    "" "logout", "Sign out, and delete the token that `login` made", |command| command, login::logout(line);
    "" "run", "Run a command on a new instance, print its output, and delete the instance",
        run::flags, run::run(line);
    "" "ssh", "Open a shell in an instance, or run a command there",
        in_project::<ssh::Ssh>, ssh::connect(line, options(line)?);
    "" "ssh-config", "Print an OpenSSH configuration for instances, for ssh, scp, rsync and editors",
        in_project::<ssh::Config>, ssh::config(line, options(line)?);
    "" "logs", "Print what an instance has printed", in_project::<logs::Logs>, logs::run(line, options(line)?);
    "" "api", "Send any request to the API", in_project::<api::Api>, api::run(line, options(line)?);
    "" "completions", "Print the completions for a shell",
        Completions::augment_args, completions(options(line)?);
    "context" "list", "List the stored contexts", context::printing, context::list(line);
    "context" "view", "Show what commands use now, with the variables counted",
        context::printing, context::view(line);
    "context" "use", "Make a context the current one",
        context::Named::augment_args, context::choose(options(line)?);
    "context" "set", "Choose a context's org and project",
        context::Set::augment_args, context::set(line, options(line)?);
    "context" "token", "Print the token that commands use now", |command| command, context::token(line);
    "context" "delete", "Forget a context. Unlike `logout`, this leaves its token working",
        context::Named::augment_args, context::delete(options(line)?);
    "slurm" "usage", "Count the GPU-seconds in saved output of sacct, offline",
        slurm::Usage::augment_args, slurm::usage(line, options(line)?);
    "audit" "verify", "Check an export, offline", verify::Audit::augment_args, verify::audit(options(line)?);
    "trust-report" "verify", "Check a signed report, offline",
        verify::Trust::augment_args, verify::trust(options(line)?);
    "receipt" "verify", "Check receipts, offline",
        verify::Receipts::augment_args, verify::receipts(options(line)?);
}

impl Builtin {
    /// Those that no operation has.
    pub const NOUNS: &'static [Noun] = &[
        Noun { words: "context", about: "Switch between installations, orgs and projects" },
        Noun { words: "slurm", about: "Read Slurm's accounting" },
    ];

    pub fn find(noun: &str, verb: &str) -> Option<Self> {
        Self::all().find(|builtin| (builtin.noun, builtin.verb) == (noun, verb))
    }
}

async fn completions(Completions { shell }: Completions) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut tree::build(&|_| true), "berth", &mut script);
    show::print(script).await
}
