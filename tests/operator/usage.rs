//! Bad usage, and shell completions.

use testkit::controller::redleader;
use testkit::process::{Outcome, Port, program};

async fn run(arguments: &[&str]) -> Outcome {
    let mut command = redleader();
    let url = format!("redis://127.0.0.1:{}", Port::claim().number);
    command.args(arguments).env("REDLEADER_REDIS", url);
    Outcome::of(command).await
}

#[tokio::test]
async fn bad_usage_exits_2_with_the_cause_and_no_password() {
    const URL: &str = "redis://:hunter2@127.0.0.1";
    for (arguments, cause) in [
        (&["status", "--output=yaml"][..], "--output: expected table, wide or json"),
        (&["status", URL], "ELECTION: expected a name, not a URL"),
        (&["status", ""], "ELECTION:"),
        (&["status", "--watch", "--check"], "cannot be used with"),
        (&["status", "--filter", URL], "--filter: expected a name, not a URL"),
        (&["history", URL], "ELECTION: expected a name, not a URL"),
        (&["history", "--since=yesterday"], "--since: expected an age such as 12h"),
        (&["plan", "--file=/no/such/file"], "--file: cannot read /no/such/file"),
        (&["plan", "--file", URL], "--file: cannot read"),
        (&["plan", "--site=east"], "a site needs --failover"),
        (&["transfer"], "set --election"),
        (&["transfer", "--election=job", "--force"], "--to"),
        (&["transfer", "--election=job", "--to="], "--to:"),
        (&["transfer", "--election=job", "--to", URL], "--to: expected a name, not a URL"),
        (&["transfer", "--election=job", "--timeout=0s"], "--timeout: it must be more than 0"),
        (&["transfer", "--election=job", "--timeout=30"], "--timeout: expected a duration"),
        (&["transfer", "--election=a", "--election=b"], "--election: it is given more than once"),
        (&["transfer", "--election=a", "--to=b", "--to=c"], "--to: it is given more than once"),
        (&["transfer", "--from=east"], "--to"),
        (&["transfer", "--from=east", "--to=east"], "another site than --from"),
        (&["transfer", "--from=east", "--to=west", "--election=a"], "cannot be used with"),
        (&["transfer", "--election=a", "--to=west", "--dry-run"], "--dry-run"),
        (&["transfer", "--from", URL, "--to=west"], "--from: expected a name, not a URL"),
        (&["completions", "cmd"], "bash"),
    ] {
        let Outcome { code, stdout, stderr } = run(arguments).await;
        assert_eq!((code, &*stdout), (Some(2), ""), "{arguments:?}: {stderr}");
        assert!(stderr.contains(cause) && !stderr.contains("hunter2"), "{arguments:?}: {stderr}");
    }
}

#[tokio::test]
async fn bash_completes_subcommands_and_flags_and_other_shells_have_a_script() {
    let script = run(&["completions", "bash"]).await.success();
    for (typed, completed) in [("tr", "transfer\n"), ("transfer --fo", "--force\n")] {
        let complete = format!(
            "{script}\nCOMP_WORDS=(redleader {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n\
             _redleader redleader \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"\n\
             echo \"${{COMPREPLY[@]}}\""
        );
        let mut bash = program("bash");
        bash.args(["-c", &complete]);
        assert_eq!(Outcome::of(bash).await.success(), completed);
    }
    for shell in ["zsh", "fish"] {
        assert!(run(&["completions", shell]).await.success().contains("failover"));
    }
}
