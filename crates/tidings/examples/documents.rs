//! Documents of one's own, which get history, merging and permissions from Tidings.

use std::{
    collections::BTreeMap,
    error::Error,
    io,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tidings::{
    Documents, ErrorKind, Outcome, Permission, Reconciliation, Registration, Resolution, Tidings,
};

#[derive(Default)]
struct Wiki(Mutex<BTreeMap<String, String>>);

impl Wiki {
    fn pages(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Documents for Wiki {
    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        Ok(self.pages().iter().map(|(path, text)| (path.clone(), text.len() as u64)).collect())
    }

    fn read(&self, path: &str) -> io::Result<Option<String>> {
        Ok(self.pages().get(path).cloned())
    }

    fn write(&self, path: &str, expected: Option<&str>, text: Option<&str>) -> io::Result<bool> {
        let mut pages = self.pages();
        if pages.get(path).map(String::as_str) != expected {
            return Ok(false);
        }
        match text {
            Some(text) => pages.insert(path.into(), text.into()),
            None => pages.remove(path),
        };
        Ok(true)
    }

    fn permission(&self, path: &str) -> Permission {
        if path == "policy" { Permission::Human } else { Permission::Admin }
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let home = tempfile::tempdir()?;
    let tidings = Tidings::builder(home.path())
        .register(Registration::documents("wiki", Wiki::default()))
        .open()
        .await?;
    let (ada, wiki) =
        (tidings.agent("ada")?, tidings.registered::<Wiki>("wiki").ok_or("it is not registered")?);
    assert_eq!(ada.source_of("wiki/plan").await?, "wiki");
    assert_eq!(
        ada.create("wiki/plan", "Ship on Thursday\n").await?,
        Outcome::Applied { version: 1 }
    );
    assert!(matches!(ada.create("wiki/policy", "Agents decide\n").await?, Outcome::Pending { .. }));
    assert_eq!(
        ada.load("wiki/../plan").await.map_err(|error| error.kind()),
        Err(ErrorKind::Denied)
    );

    // A person and the agent change the same line.
    let (mut plan, mut changes) = (ada.load("wiki/plan").await?, tidings.subscribe("wiki").await?);
    wiki.pages().insert("plan".into(), "Ship on Friday\n".into());
    tidings.pull("wiki").await?;
    assert_eq!(changes.next().await?.summary, "wiki/plan was modified");
    plan.content = "Ship on Monday\n".into();
    assert_eq!(ada.save(&plan).await?, Outcome::Conflict);
    assert!(matches!(
        ada.reconcile("wiki/plan", None).await?,
        Reconciliation::NeedsResolution { .. }
    ));
    let agent_wins = Resolution::AgentWins;
    assert_eq!(
        ada.reconcile("wiki/plan", Some(agent_wins)).await?,
        Reconciliation::Resolved(agent_wins)
    );
    println!("{}", ada.diff("wiki/plan", Some(1), None).await?);

    assert!(matches!(ada.delete("wiki/plan").await?, Outcome::Applied { .. }));
    let history = ada.history("wiki/plan").await?;
    let persons =
        history.iter().find(|version| version.author == "outside").ok_or("their edit is lost")?;
    assert!(matches!(ada.roll_back("wiki/plan", persons.version).await?, Outcome::Applied { .. }));
    assert_eq!(wiki.pages()["plan"], "Ship on Friday\n");
    Ok(())
}

#[test]
fn it_runs() -> Result<(), Box<dyn Error>> {
    main()
}
