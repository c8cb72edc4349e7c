//! The secrets in a config, which no agent's text may hold.

use tidings_core::Secret;

use crate::tree::Node;

/// It goes by the names of the keys, so that it finds those among a program's variables too.
pub(crate) fn in_tree(root: &Node) -> Vec<Secret> {
    fn under(key: &str, node: &Node, found: &mut Vec<Secret>) {
        let is_named_so = ["key", "token", "secret", "password", "hash"]
            .iter()
            .any(|it| key.to_lowercase().ends_with(it));
        match node.text() {
            Some(text) if is_named_so || key == "url" && node.place.is_expanded => {
                found.push(Secret::new(text))
            }
            // An address may have a password in it.
            Some(text) => found.extend(
                text.split_once("://")
                    .and_then(|it| it.1.split_once('@')?.0.split_once(':'))
                    .map(|it| Secret::new(it.1)),
            ),
            None => {}
        }
        node.items().iter().for_each(|item| under(key, item, found));
        node.entries().iter().for_each(|(key, inner)| under(key, inner, found));
        if key == "env" {
            let given = node.entries().iter().filter(|(_, inner)| inner.place.is_expanded);
            let values = given.filter_map(|(_, inner)| inner.text());
            found.extend(values.filter(|it| looks_random(it)).map(Secret::new));
        }
    }
    let mut found = Vec::new();
    under("", root, &mut found);
    found
}

/// Unlike a name or a path, which a variable may hold too.
fn looks_random(value: &str) -> bool {
    value.len() >= 16 && !value.starts_with('/') && !value.contains(' ')
}
