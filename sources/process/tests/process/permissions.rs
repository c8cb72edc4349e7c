//! What may be run below full access.

use std::{os::unix::fs::symlink, sync::Arc};

use serde_json::json;
use tidings_io::shell::{Shell, ShellError};

use crate::support::{Folder, MINUTE, output};

fn folder() -> Folder {
    let folder = Folder::new();
    folder.append("work/notes", "one; two\n");
    folder.append("work/sub/more", "three\n");
    folder.append("outside", "hidden\n");
    symlink(folder.path("outside"), folder.path("work/link")).unwrap();
    symlink(folder.path("made"), folder.path("work/dangling")).unwrap();
    folder
}

async fn assert_denied(shell: &Arc<dyn Shell>, cases: &[(&str, &str)]) {
    for (command, reason) in cases {
        let executed = shell.execute("ada", command, MINUTE).await.map(drop);
        let spawned = shell.spawn("ada", command, None).await.map(drop);
        for outcome in [executed, spawned] {
            let is_denied =
                matches!(&outcome, Err(ShellError::Denied(why)) if why.contains(reason));
            assert!(is_denied, "{command}: {outcome:?}");
        }
    }
}

#[tokio::test]
async fn read_only_is_the_default_and_runs_readers_in_a_folder_that_lasts() {
    let folder = folder();
    let (shell, _) = folder.shell(json!({"allowed_paths": "work"}));
    assert_eq!(output(&shell, "  grep -n '; t' notes\r\n").await, "1:one; two\n");
    assert_eq!(output(&shell, r#"echo '$(id)' "a > b" \; /etc"#).await, "$(id) a > b ; /etc\n");
    output(&shell, "cd sub").await;
    assert_eq!(output(&shell, "head -1 more").await, "three\n");
    assert!(matches!(shell.execute("ada", "cd more", MINUTE).await, Err(ShellError::Invalid(_))));
}

#[tokio::test]
async fn a_command_that_only_starts_like_a_reader_is_refused() {
    let folder = folder();
    let (shell, _) = folder.shell(json!({"cwd": "work"}));
    let (syntax, unlisted) = ("needs a shell", "not allowed");
    let cases = [
        ("ls; touch made", syntax),
        ("ls && touch made", syntax),
        ("ls\ntouch made", syntax),
        ("cat notes | tee made", syntax),
        ("echo x > made", syntax),
        ("echo $(touch made)", syntax),
        ("echo `touch made`", syntax),
        ("ls *", syntax),
        ("env touch made", unlisted),
        ("sh -c 'touch made'", unlisted),
        ("PATH=. ls", unlisted),
        ("./ls", unlisted),
        ("lsof", unlisted),
        ("touch made", unlisted),
        ("grep -r secret", "takes only"),
        ("wc --files0-from=notes", "takes only"),
    ];
    assert_denied(&shell, &cases).await;
    assert!(!folder.path("work/made").exists());
}

#[tokio::test]
async fn paths_stay_within_the_allowed_folders() {
    let folder = folder();
    let (shell, _) = folder.shell(json!({"permission": "read_write", "cwd": "work"}));
    let absolute = format!("cat {}", folder.path("outside").display());
    let commands = [
        &absolute,
        "cat ../outside",
        "cat link",
        "cd ..",
        "touch dangling",
        "mkdir -p a/../../made",
    ];
    assert_denied(&shell, &commands.map(|command| (command, "is not within"))).await;
    assert!(!folder.path("made").exists());

    for command in ["mkdir -p a/b", "cp notes a/b/copy", "rm notes"] {
        output(&shell, command).await;
    }
    assert_eq!(output(&shell, "cat sub/../a/b/copy").await, "one; two\n");
}

#[tokio::test]
async fn its_own_files_are_out_of_reach_even_in_an_allowed_folder() {
    let folder = folder();
    let (shell, _) = folder.shell(json!({"permission": "read_write"}));
    let commands =
        ["cat private/token", "mv private open", "cp -r . work/all", "mkdir -p logins/x"];
    assert_denied(&shell, &commands.map(|command| (command, "Tidings' own files"))).await;
    assert_eq!(output(&shell, "ls private").await, "token\n");
}

#[tokio::test]
async fn listed_commands_match_word_for_word() {
    let folder = folder();
    symlink("/bin/echo", folder.path("say")).unwrap();
    let listed = ["./say exact ../outside", "./say one *", "./say many ..."];
    let (shell, _) = folder.shell(json!({"cwd": "work", "allow_commands": listed}));
    for words in ["exact ../outside", "one notes", "many", "many -x --y=notes sub"] {
        assert_eq!(output(&shell, &format!("./say {words}")).await, format!("{words}\n"));
    }
    let (unlisted, outside) = ("./say many ...", "is not within");
    let cases = [
        ("./say exact", unlisted),
        ("./say exact ../outside more", unlisted),
        ("./say one --option", unlisted),
        ("./say manyfold", unlisted),
        ("./say one ../outside", outside),
        ("./say many --file=../outside", outside),
        ("./say many -xflink", outside),
    ];
    assert_denied(&shell, &cases).await;
}

#[tokio::test]
async fn denied_texts_and_the_limits_of_a_command_hold_at_full_access_too() {
    let folder = folder();
    let (shell, _) =
        folder.shell(json!({"permission": "admin", "custom_denied_patterns": "touch"}));
    assert_denied(&shell, &[("true && touch made", "\"touch\"")]).await;
    let padded = |bytes: usize| format!("echo fits #{}", "a".repeat(bytes - "echo fits #".len()));
    assert_eq!(output(&shell, &padded(100 << 10)).await, "fits\n");
    for command in ["echo \0".to_owned(), padded((100 << 10) + 1)] {
        let outcome = shell.execute("ada", &command, MINUTE).await;
        assert!(matches!(outcome, Err(ShellError::Invalid(_))));
    }
}
