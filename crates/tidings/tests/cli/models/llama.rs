//! The same against llama.cpp. The models are tiny, so this shows that the parts fit, not that they are wise.

use std::{
    fs,
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};
use tidings_testkit::{Dovecot, eventually, fake_model::APIS};

use super::{scan, tool, triage_home};
use crate::support::{Home, each, imap_source, peer};

struct Llama {
    process: Child,
    url: String,
}

impl Llama {
    async fn start(arguments: &[&str]) -> Self {
        let port = tidings_testkit::free_port();
        let process = Command::new(peer("llama/bin/llama-server"))
            .current_dir(peer("models"))
            .args([
                "--host",
                "127.0.0.1",
                "--port",
                &port.to_string(),
                "-c",
                "4096",
                "-np",
                "1",
                "--temp",
                "0",
            ])
            // Its threads spin while they wait for each other, which crawls on a busy machine.
            .args(["--threads", "1"])
            .args(arguments)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let llama = Self { process, url: format!("http://127.0.0.1:{port}") };
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let health = || client.get(format!("{}/health", llama.url)).send();
        eventually(async || health().await.is_ok_and(|reply| reply.status() == 200)).await;
        llama
    }

    fn config(&self, api: &str) -> Value {
        json!({"api": api, "name": "small", "base_url": self.url, "timeout_seconds": 900, "json_schema": api == "openai"})
    }
}

impl Drop for Llama {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

const LETTER: &str = "Dear customer, thank you for being with City Water for all these years. We hope that \
    this letter finds you well, and that you have enjoyed the summer. We are writing to tell you that your \
    bill of 84 euros is due on the third of May. You can pay it at any bank, or on our web site, which we \
    have lately made faster and easier to use. Our staff are always glad to hear from you, and will answer \
    any question that you may have about your bill, your meter or your pipes. Please remember that saving \
    water helps everyone: turn off the tap while you brush your teeth, and mend a leak as soon as you see \
    it. We would also like to tell you about our open day, at which children can see how water is cleaned. \
    This letter was made by a machine, and is valid without a signature. With our very best wishes for the \
    rest of the year, your team at City Water.";

#[tokio::test]
#[ignore = "a slow peer"]
async fn a_real_model_condenses_and_triages() {
    let llama = Llama::start(&["-m", "chat.gguf"]).await;
    for api in APIS {
        let source = json!({"type": "push", "condense": true, "condense_prompt": "Summarize the text in one sentence."});
        let home = Home::with(&json!({"model": llama.config(api), "sources": {"a": source}}));
        let pushed = home.run_with_input(&["push", "a", "--format", "text"], LETTER);
        let message = &home.json(&["poll"])["messages"][0];
        assert_eq!(message["condensed"], true, "{api}: {}", pushed.stderr);
        println!("{api} condensed it to {}", message["content"]);
        assert!(message["content"].as_str().unwrap().len() < LETTER.len());
        assert_eq!(
            tool(&home, "get_message", json!({"seq": 1, "original": true}))["messages"][0]["content"],
            LETTER
        );
    }

    let home = triage_home(llama.config("openai"));
    home.push("mail", ["Please pay the water bill of 84 euros by Friday"]);
    let run = &home.json(&["jobs", "run", "inbox-processor"])["run"];
    assert!(run["output_tokens"].as_u64() > Some(10), "{run}");
    println!("triage found {}", run["output"]);
    let cited = each(&home.json(&["tasks"])["tasks"], "/messages");
    assert!(!cited.is_empty() && cited.iter().all(|seqs| seqs == "[1]"), "{run}");
}

#[tokio::test]
#[ignore = "a slow peer"]
async fn a_real_model_reads_a_scan() {
    let llama =
        Llama::start(&["-m", "eyes.gguf", "--mmproj", "eyes-projector.gguf", "-fa", "off"]).await;
    let dovecot = Dovecot::start();
    dovecot.deliver(
        "INBOX",
        [scan("post", "scans@example.net", &fs::read(peer("models/scan.png")).unwrap())],
    );
    for api in APIS {
        let mut source = imap_source(&dovecot);
        source["match"] = json!({"attachment_contains": "scan"});
        source["vision"] = json!({"enabled": true, "prompt": "What does the text say?"});
        let home = Home::with(&json!({"model": llama.config(api), "sources": {"scans": source}}));
        home.json(&["sync"]);
        let read = home.all("scans").pop().unwrap();
        println!("{api} read {}", read["summary"]);
        assert!(
            read["summary"].as_str().unwrap().to_lowercase().contains("water"),
            "{api}: {read}"
        );
    }
}
