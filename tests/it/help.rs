//! Help, completions, colour and closed pipes, for every command.

use crate::results::with_sample;
use crate::sandbox::{SILMILL, Sandbox};

/// On the sample, and in this order, each of these writes to standard output.
pub const PRINTING_COMMANDS: [&str; 13] = [
    "run dumps -o out",
    "opt dumps/graph-6.2/Graph.ossa.sil",
    "verify dumps",
    "diff out out",
    "diff out out --format json",
    "diff out out --format csv",
    "impact dumps --format csv",
    "impact dumps --format json",
    "explain dumps Graph",
    "passes",
    "completions bash",
    "record out --history history.sqlite",
    "export out --format prometheus",
];

fn commands(sandbox: &Sandbox) -> Vec<String> {
    let help = sandbox.output("--help");
    let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.split_whitespace().next()).filter(|&name| name != "help");
    names.map(str::to_owned).collect()
}

#[test]
fn each_command_has_examples_that_use_only_its_own_flags() {
    let sandbox = Sandbox::new();
    assert!(commands(&sandbox).contains(&"run".to_owned()));
    for command in commands(&sandbox) {
        let help = sandbox.output(&format!("{command} --help"));
        let (usage, examples) = help.split_once("\nExample").unwrap_or_else(|| panic!("{command} has no example"));
        let call = format!("silmill {command}");
        let calls: Vec<_> = examples.lines().filter_map(|line| shlex::split(line.split_once(&call)?.1)).collect();
        assert!(!calls.is_empty(), "{command}");
        for flag in calls.concat().iter().filter(|word| word.starts_with("--")) {
            assert!(usage.contains(flag.split('=').next().unwrap()), "{command} has no {flag}");
        }
    }
}

#[test]
fn completions_know_every_command() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish"] {
        let script = sandbox.output(&format!("completions {shell}"));
        assert!(commands(&sandbox).iter().all(|command| script.contains(command)) && script.contains("emit-sil"));
    }
}

#[test]
fn no_color_turns_colour_off() {
    let sandbox = Sandbox::new();
    sandbox.write("cut.sil", "sil @f : $@convention(thin) () -> () {\nbb0:\n");
    for arguments in ["verify cut.sil", "run --no-such-flag"] {
        let is_coloured = |no_color: &str| {
            let mut command = sandbox.command(SILMILL, arguments);
            command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color).output().unwrap().stderr.contains(&0x1B)
        };
        assert_eq!([is_coloured(""), is_coloured("1")], [true, false], "{arguments}");
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = with_sample();
    for arguments in PRINTING_COMMANDS {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = sandbox.command(SILMILL, arguments).stdout(writer).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !errors.contains("error"), "{arguments}: {errors}");
    }
}
