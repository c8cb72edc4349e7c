# The demo's config. Edit it and send the demo SIGHUP to see what changes.
listen: 127.0.0.1:0
sources:
  mail:
    type: push                       # in real use, imap or gmail
    deny: {from_address: ["*@prizes.example"]}
  github:
    type: github
    token: sample
    api_url: SERVICES
    allow_repos: ["harbour/*"]
  chat:
    type: telegram_bot
    bot_token: "1000:sample"
    api_url: SERVICES
    source: {enabled: true, allow_chats: [-1001]}
    actions: {reply: ask}
  ci: {type: push}
  status-page: {type: feed, url: SERVICES/status.xml}   # nothing is there, so it fails
  notes:
    type: file
    paths: [./notes]
    permission_rules:
      - {pattern: plan.md, permission: human}
      - {pattern: "*.md", permission: read_write}
consumers:
  on-call: {sources: [ci]}
jobs:
  - id: on-call
    debounce_seconds: 3
    # In real use, `agent: claude-code` and `prompt: Say what broke.`
    run: [sh, -c, 'echo "Woken with $(grep -c "^### ") messages on standard input."']
