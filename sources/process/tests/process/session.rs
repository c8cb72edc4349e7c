//! `execute` at full access.

use std::{fs, pin::pin};

use rustix::process::Signal;
use serde_json::json;
use tidings_io::shell::{CommandState, ShellError};

use crate::support::{Folder, MINUTE, SECOND, execute, exited, output};

/// Leaves a grandchild that ignores TERM and HUP, and waits for it.
const STUBBORN: &str = r#"sh -c 'trap "" TERM HUP; echo $$ > pid; exec sleep 600' & wait"#;

#[tokio::test]
async fn a_session_keeps_its_folder_variables_and_functions_for_its_caller_alone() {
    let folder = Folder::new();
    let (shell, _) = folder.full_shell();
    output(&shell, "mkdir sub && cd sub; PLAIN=1; export SHARED=2; f() { echo 3; }").await;
    let later = execute(&shell, r#"echo "$PLAIN $SHARED $(f)""#).await;
    assert_eq!((&*later.output, later.cwd.into()), ("1 2 3\n", folder.path("sub")));

    let other = shell.execute("bob", r#"echo "[$SHARED]""#, MINUTE).await.unwrap();
    assert_eq!((&*other.output, other.cwd.into()), ("[]\n", folder.path("")));
}

#[tokio::test]
async fn each_command_gives_its_own_output_and_code_and_none_derails_the_session() {
    let folder = Folder::new();
    let (shell, _) = folder.full_shell();
    output(&shell, "KEPT=yes").await;
    for (command, expected, code) in [
        ("echo out; echo err >&2; (exit 3)", "out\nerr\n", 3),
        ("[ -t 0 ] && [ -t 1 ] && [ -t 2 ] && echo terminal > /dev/tty", "terminal\n", 0),
        ("printf 'no line break'", "no line break", 0),
        ("cat; read -r answer", "", 1),
        ("cat <<'END'\r\nit's\r\nEND\r\n", "it's\n", 0),
        ("echo a # a comment", "a\n", 0),
        (r"printf '\033[31mred\033[0m\r\n\033]0;title\007'", "red\n", 0),
        (r"printf '10%%\r50%%\r100%%\n'", "100%\n", 0),
        (r"printf '\303'; sleep 0.05; printf '\251 \377\n'", "é \u{FFFD}\n", 0),
        (r"printf '0\0/\0\0'; false", "0/", 1),
        ("sh -c 'exit 7' &> /dev/null; (exit 7)", "", 7),
    ] {
        let executed = execute(&shell, command).await;
        assert_eq!((&*executed.output, executed.status), (expected, exited(code)), "{command}");
    }
    for broken in ["echo 'unclosed", "echo \"a", "echo `", "echo ${", "[[ a", "if true; then", ")"]
    {
        assert_ne!(execute(&shell, broken).await.status, exited(0));
        assert_eq!(output(&shell, "{ echo $KEPT; }").await, "yes\n", "after {broken}");
    }
}

#[tokio::test]
async fn the_environment_is_clean_but_for_what_the_config_gives() {
    let folder = Folder::new();
    let (shell, _) = folder.shell(json!({"permission": "admin", "env": {"GIVEN": "yes"}}));
    assert!(std::env::var_os("CARGO_MANIFEST_DIR").is_some());
    let printed = output(&shell, r#"echo "$GIVEN $TERM [$CARGO_MANIFEST_DIR]""#).await;
    assert_eq!(printed, "yes dumb []\n");
}

#[tokio::test]
async fn a_timeout_ends_the_whole_group_and_the_next_shell_starts_where_that_one_was() {
    let folder = Folder::new();
    let (shell, _) = folder.full_shell();
    output(&shell, "cd private; export KEPT='two\nlines'").await;
    let command = format!("echo so far; {STUBBORN}");
    let (executed, ()) = tokio::join!(execute(&shell, &command), async {
        folder.line_in("private/pid").await;
        folder.clock.advance(MINUTE);
    });
    assert_eq!((executed.status, executed.duration), (CommandState::TimedOut, MINUTE));
    assert_eq!(executed.output, "so far\n");
    folder.until_gone("private/pid").await;
    assert_eq!(output(&shell, r#"echo "$KEPT"; ls token"#).await, "two\nlines\ntoken\n");
}

#[tokio::test]
async fn a_call_that_is_dropped_ends_its_command_and_meanwhile_the_session_is_busy() {
    let folder = Folder::new();
    let (shell, _) = folder.full_shell();
    let meanwhile = async {
        folder.line_in("pid").await;
        let mut second = pin!(shell.execute("ada", "true", SECOND));
        tokio::select! {
            biased;
            _ = &mut second => panic!("it did not wait its turn"),
            () = async { folder.clock.advance(SECOND) } => {}
        }
        assert!(matches!(second.await, Err(ShellError::Busy(_))));
    };
    tokio::select! {
        executed = execute(&shell, STUBBORN) => panic!("{executed:?}"),
        () = meanwhile => {}
    }
    folder.until_gone("pid").await;
    assert_eq!(output(&shell, "echo again").await, "again\n");
}

#[tokio::test]
async fn a_session_outlives_its_shell_and_its_folder() {
    let folder = Folder::new();
    let (shell, _) = folder.full_shell();
    let executed = execute(&shell, "echo bye; exit 4").await;
    assert_eq!((&*executed.output, executed.status), ("bye\n", exited(4)));

    output(&shell, "echo $$ > pid").await;
    folder.signal("pid", Signal::KILL).await;
    folder.until_gone("pid").await;
    output(&shell, "mkdir doomed; cd doomed").await;

    fs::remove_dir(folder.path("doomed")).unwrap();
    let refusal = shell.execute("ada", "touch misplaced", MINUTE).await.unwrap_err();
    assert!(refusal.to_string().contains("doomed"), "{refusal}");
    assert_eq!(
        output(&shell, "ls").await.split_whitespace().collect::<Vec<_>>(),
        ["pid", "private"]
    );
}

#[tokio::test]
async fn long_output_keeps_its_start_and_end_and_is_cut_between_characters() {
    let folder = Folder::new();
    let (shell, _) = folder.full_shell();
    let lines = execute(&shell, "seq -f %099g 30000").await;
    let text = &lines.output;
    assert!(lines.truncated && text.len() < 2 << 20 && text.contains(" lines left out]\n"));
    assert!(text.starts_with(&format!("{:099}\n", 1)) && text.ends_with("030000\n"));

    folder.append("wide", "€".repeat(100_000) + "\nnext\n");
    let expected = format!("{} [cut: 234464 more bytes]\nnext\n", "€".repeat(21_845));
    assert!(output(&shell, "cat wide").await == expected);

    folder.append("bar", "working\r".repeat(20_000) + "done\n");
    assert_eq!(output(&shell, "cat bar").await, "done\n");
}
