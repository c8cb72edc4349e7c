use reqwest::{Client, redirect::Policy};
use serde_json::json;
use tidings_testkit::{Certificates, Postgres, eventually, nginx::Nginx};

use crate::support::{Browser, ENTER, Home};

#[tokio::test(flavor = "multi_thread")]
async fn the_operator_token_signs_a_browser_in_until_it_signs_out() {
    let home = Home::empty();
    let server = home.serve();
    let browser = Browser::start().await;
    browser.go(&server.api.url).await;
    let agents =
        home.json(&["token", "create", "agent", "--can", "read,control,approve"])["token"].take();
    browser.type_in("#token", &format!("{}{ENTER}", agents.as_str().unwrap())).await;
    browser.sees(".flash", "not the operator token").await;
    browser.type_in("#token", &format!("{}{ENTER}", server.api.token)).await;
    browser.sees("#tabs", "Inbox").await;

    let cookie = browser.cookies().await[0].take();
    assert_eq!((&cookie["httpOnly"], &cookie["sameSite"]), (&json!(true), &json!("Strict")));
    browser.click(".top button").await;
    browser.sees("h1", "Sign in").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_link_works_once_and_a_form_needs_its_session() {
    let home = Home::with(&json!({"sources": {"hook": {"type": "command", "run": ["true"]}}}));
    assert!(home.run(&["open"]).stderr.contains("tidings serve"));
    let server = home.serve();
    let client =
        Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none()).build().unwrap();
    let url = |path: &str| format!("{}{path}", server.api.url);
    let sign_in = async || {
        let link = home.json(&["open"])["url"].as_str().unwrap().to_owned();
        let reply = client.get(&link).send().await.unwrap();
        assert_eq!(client.get(&link).send().await.unwrap().status(), 401, "the link worked twice");
        let cookie =
            reply.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned();
        let page = client.get(url("/sources")).header("cookie", &cookie).send().await.unwrap();
        assert!(
            page.headers()["content-security-policy"]
                .to_str()
                .unwrap()
                .starts_with("default-src 'none'")
        );
        let page = page.text().await.unwrap();
        (cookie, page.split_once(r#"name="csrf" value=""#).unwrap().1[..64].to_owned())
    };
    let ((cookie, csrf), (_, others_csrf)) = (sign_in().await, sign_in().await);
    let pause = async |cookie: &str, csrf: &str| {
        let fields = [("csrf", csrf), ("source", "hook"), ("back", "//elsewhere.example")];
        client
            .post(url("/sources/do/pause"))
            .header("cookie", cookie)
            .form(&fields)
            .send()
            .await
            .unwrap()
    };
    for (cookie, csrf, status) in
        [("", &*csrf, 401), (&cookie, "", 403), (&cookie, &others_csrf, 403)]
    {
        assert_eq!(pause(cookie, csrf).await.status(), status);
    }
    assert_eq!(home.json(&["sources"])["sources"][0]["paused"], false);
    assert_eq!(pause(&cookie, &csrf).await.headers()["location"], "/sources");
    assert_eq!(home.json(&["sources"])["sources"][0]["paused"], true);

    let status = async |path: &str| {
        client.get(url(path)).header("cookie", &cookie).send().await.unwrap().status()
    };
    assert_eq!(status("/api/sources/overview").await, 401, "a cookie is no token");
    std::fs::remove_file(home.path("operator.token")).unwrap();
    tokio::task::block_in_place(|| home.json(&["reload"]));
    assert_eq!(server.api.try_get("/api/tokens").await.0, 401, "the old token outlived its file");
    assert_eq!(status("/sources").await, 401, "a session outlived the operator token");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sign_in_holds_behind_nginx_with_tls_on_either_of_two_nodes() {
    let config = json!({"store": Postgres::shared().database(), "sources": {"hook": {"type": "command", "run": ["true"]}}});
    let (home, other) = (Home::with(&config), Home::with(&config));
    let first = home.serve();
    other.write("operator.token", &first.api.token);
    let second = other.serve();
    // Pages come from one node, and forms go to the other.
    let to = |path: &str, url: &str| {
        format!(
            "location {path} {{ proxy_pass {url}; proxy_set_header Host $http_host; proxy_set_header X-Forwarded-Proto $scheme; }}"
        )
    };
    let certificates = Certificates::issued();
    let nginx = Nginx::with_tls(
        &certificates,
        &(to("/", &first.api.url) + &to("/sources/do/", &second.api.url)),
    );

    let browser = Browser::start().await;
    browser.go(&nginx.url("sources/consumers")).await;
    browser.type_in("#token", &format!("{}{ENTER}", first.api.token)).await;
    browser.sees("#tabs [aria-current]", "Consumers").await;
    let cookies = browser.cookies().await;
    assert_eq!(cookies[0]["secure"], true);

    let link =
        home.json(&["open"])["url"].as_str().unwrap().replace(&format!("{}/", first.api.url), "");
    browser.go(&nginx.url(&link)).await;
    browser.click("#switch-hook").await;
    browser.sees(".flash.good", "paused").await;
    assert_eq!(browser.cookies().await, cookies, "a second link began a second session");
    home.json(&["resume", "hook"]);
    eventually(async || !browser.text("[data-source=hook]").await.contains("paused")).await;

    browser.click(".top button").await;
    browser.sees("h1", "Sign in").await;
}
