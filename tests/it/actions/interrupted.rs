//! Ctrl-C while an action runs.

use std::{
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    process::Command,
};

use super::*;
use crate::support::eventually;

#[test]
fn the_action_runs_to_its_end_and_is_recorded() {
    for unattended in [false, true] {
        let (user, model) = (User::default(), proposer("cart"));
        let script = "#!/bin/sh\ntouch began\nuntil [ -e go ]; do sleep 0.1; done\necho done\n";
        let script = user.write("restart", script);
        std::fs::set_permissions(&script, PermissionsExt::from_mode(0o700)).unwrap();
        let action = ACTION.replace("mktemp", script.to_str().unwrap());
        let (logs, grant) = (user.with_failing_cart(""), grant("sentinel", unattended));
        let config = user.configure(&format!("{logs}{action}{grant}{}", model.toml("primary")));
        let mut command = match unattended {
            true => user.command(&["ask"]),
            false => {
                let report = user.ask(&[]);
                user.command(&[
                    "proposals",
                    "approve",
                    report["proposals"][0]["id"].as_str().unwrap(),
                ])
            }
        };
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        eventually("the action", || config.with_file_name("began").exists().then_some(()));
        Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
        let mut said = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let is_waiting = said.any(|line| line.contains("stopping"));
        std::fs::write(config.with_file_name("go"), "").unwrap();
        assert_eq!((is_waiting, child.wait().unwrap().code()), (true, Some(130)));
        assert!(user.stdout(&["audit"]).contains("succeeded p-"));
    }
}
