//! What a process uses. It is read from /proc, so it needs Linux.

use std::{fs, process::Child, time::Duration};

use crate::support::Server;

pub(crate) struct Usage {
    pub(crate) resident_mb: f64,
    /// The part of that which is not mapped from files.
    pub(crate) own_mb: f64,
    pub(crate) peak_mb: f64,
    /// User and system time, in hundredths of a second.
    ticks: f64,
}

impl Usage {
    pub(crate) fn of(server: &Server) -> Self {
        Self::of_process(&server.process).unwrap()
    }

    /// `None` once it has exited.
    pub(crate) fn of_process(process: &Child) -> Option<Self> {
        let read =
            |name: &str| fs::read_to_string(format!("/proc/{}/{name}", process.id())).unwrap();
        let status = read("status");
        let megabytes = |key: &str| {
            let kibibytes = status.lines().find_map(|line| {
                line.strip_prefix(key)?.trim().strip_suffix(" kB")?.parse::<f64>().ok()
            });
            Some(kibibytes? * 1.024 / 1000.0)
        };
        let ticks = read("stat")
            .split(' ')
            .skip(13)
            .take(2)
            .map(|field| field.parse::<f64>().unwrap())
            .sum();
        Some(Self {
            resident_mb: megabytes("VmRSS:")?,
            own_mb: megabytes("RssAnon:")?,
            peak_mb: megabytes("VmHWM:")?,
            ticks,
        })
    }

    /// The usage after a wait, and the percentage of a core that it took meanwhile.
    pub(crate) async fn after(server: &Server, wait: Duration) -> (Self, f64) {
        let before = Self::of(server).ticks;
        tokio::time::sleep(wait).await;
        let usage = Self::of(server);
        let percent = (usage.ticks - before) / wait.as_secs_f64();
        (usage, percent)
    }
}
