use serde_json::json;
use tidings_io::shell::Shell;
use tidings_process::{CommandConfig, ProcessConfig};

use crate::support::Folder;

#[test]
fn watching_a_command_gives_agents_no_shell_unless_it_is_asked_for() {
    for (settings, has_shell, has_stream) in [
        (json!({}), true, false),
        (json!({"watch": ["true"]}), false, true),
        (json!({"watch": ["true"], "permission": "read_only"}), true, true),
    ] {
        let adapter = Folder::new().build::<ProcessConfig>(settings).unwrap();
        assert_eq!(
            (adapter.extras.has::<dyn Shell>(), adapter.stream.is_some()),
            (has_shell, has_stream)
        );
    }
}

#[test]
fn a_setting_that_cannot_work_is_refused_by_its_key() {
    let folder = Folder::new();
    for (settings, key) in [
        (json!({"watch": []}), "watch"),
        (json!({"watch": ["tail -f log"]}), "watch"),
        (json!({"watch": ["true"], "include_lines": "("}), "include_lines"),
        (json!({"watch": ["true"], "allow_commands": "git status"}), "allow_commands"),
        (json!({"exclude_lines": "debug"}), "exclude_lines"),
        (json!({"permission": "admin", "allowed_paths": "work"}), "allowed_paths"),
        (json!({"allow_commands": "..."}), "allow_commands"),
        (json!({"allow_commands": "git ... status"}), "allow_commands"),
        (json!({"custom_denied_patterns": ""}), "custom_denied_patterns"),
        (json!({"batch_seconds": -1}), "batch_seconds"),
    ] {
        assert_eq!(folder.build::<ProcessConfig>(settings).err().unwrap().key, key);
    }
    let at_once = json!({"run": ["true"], "timeout_seconds": 0});
    assert_eq!(folder.build::<CommandConfig>(at_once).err().unwrap().key, "timeout_seconds");
}
