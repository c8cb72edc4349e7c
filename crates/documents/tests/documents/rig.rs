use std::{fs, path::PathBuf, sync::Arc};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;
use tidings_core::{Clock, Setup, SourceConfig};
use tidings_documents::{FileConfig, files, reply::Window};
use tidings_engine::{
    Engine, Settings, SourceSpec,
    access::Scope,
    approvals::Edited,
    inbox::{Inbox, Poll, Shown},
};
use tidings_store::Store;
use tidings_testkit::ManualClock;

/// One file source, `notes`, on the folder `notes`.
pub(crate) struct Rig {
    pub(crate) engine: Engine,
    pub(crate) store: Store,
    pub(crate) clock: Arc<ManualClock>,
    pub(crate) folder: TempDir,
}

pub(crate) fn args<T: DeserializeOwned>(arguments: Value) -> T {
    serde_json::from_value(arguments).unwrap()
}

impl Rig {
    pub(crate) async fn new(config: Value) -> Self {
        Self::adjusted(config, |_| ()).await
    }

    pub(crate) async fn open() -> Self {
        Self::new(json!({"default_permission": "admin"})).await
    }

    pub(crate) async fn adjusted(mut config: Value, adjust: impl FnOnce(&mut Settings)) -> Self {
        let (folder, clock) = (TempDir::new().unwrap(), ManualClock::new());
        fs::create_dir(folder.path().join("notes")).unwrap();
        config.as_object_mut().unwrap().entry("paths").or_insert(json!(["notes"]));
        let timer: Arc<dyn Clock> = clock.clone();
        let setup = Setup {
            permits: Default::default(),
            name: "notes".into(),
            folder: folder.path().into(),
            logins: folder.path().join("logins"),
            private: Vec::new(),
            clock: timer.clone(),
        };
        let adapter = args::<FileConfig>(config).build(&setup).unwrap();
        let mut settings = Settings {
            sources: vec![SourceSpec::new("notes", "file", adapter)],
            ..Settings::default()
        };
        adjust(&mut settings);
        let store = Store::sqlite(&folder.path().join("tidings.db"), timer.clone()).await.unwrap();
        tidings_documents::attach(&mut settings, &store.archive(), &timer, None).await.unwrap();
        Self {
            engine: Engine::new(store.clone(), timer, settings).await.unwrap(),
            store,
            clock,
            folder,
        }
    }

    pub(crate) fn agent(&self, name: &str) -> Inbox {
        self.engine.inbox(Scope::agent(name, None, None).unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("notes").join(name)
    }

    /// Saves a file as an editor does, by renaming.
    pub(crate) fn save(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let (path, scratch) = (self.path(name), self.path("save.tmp"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&scratch, bytes).unwrap();
        fs::rename(scratch, path).unwrap();
    }

    pub(crate) fn on_disk(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) async fn read(&self, agent: &str, path: &str) -> Window {
        files::read(&self.agent(agent), args(json!({"path": path}))).await.unwrap()
    }

    pub(crate) async fn write(&self, agent: &str, arguments: Value) -> Edited {
        files::write(&self.agent(agent), args(arguments)).await.unwrap()
    }

    pub(crate) async fn edit(&self, arguments: Value) -> Edited {
        files::replace(&self.agent("ada"), args(arguments)).await.unwrap()
    }

    /// Each version's author and text, oldest first. A deletion has no text.
    pub(crate) async fn history(&self, path: &str) -> Vec<(String, String)> {
        let (inbox, mut history) = (self.engine.operator("reader"), Vec::new());
        for row in files::history(&inbox, args(json!({"path": path, "limit": 1000})))
            .await
            .unwrap()
            .versions
            .into_iter()
            .rev()
        {
            let read = files::read(
                &inbox,
                args(json!({"path": path, "version": row.version, "max_tokens": 1_000_000})),
            )
            .await;
            history.push((
                row.author,
                if row.deleted { String::new() } else { read.unwrap().content },
            ));
        }
        history
    }

    pub(crate) async fn sync(&self) {
        let inbox = self.agent("operator");
        assert_eq!(
            self.engine
                .sync(inbox.select_one("notes").unwrap(), &|_, _, _| ())
                .await
                .unwrap()
                .error,
            None
        );
    }

    /// What has come into a source since the last call.
    pub(crate) async fn news(&self, source: &str) -> Vec<Shown> {
        let (page, poll) = self
            .agent("reader")
            .poll(Poll { source: Some(source.into()), ..Poll::default() })
            .await
            .unwrap();
        if let Some(poll) = poll {
            poll.settle(true).await;
        }
        page.messages
    }
}

pub(crate) fn pairs(items: &[(&str, &str)]) -> Vec<(String, String)> {
    items.iter().map(|&(a, b)| (a.into(), b.into())).collect()
}
