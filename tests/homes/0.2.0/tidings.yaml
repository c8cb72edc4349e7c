timezone: UTC
message_ttl_days: 36500
max_deliveries: 2
sources:
  ci: {type: push, deny: {branch: scratch}, drop_hook: ["true"]}
  news: {type: push}
  orders: {type: command, run: [echo, '{"cursor": "page-7"}'], schedule: 36500d}
  notes:
    type: file
    paths: [notes]
    permission_rules: [{pattern: plan.md, permission: human}, {pattern: "*", permission: admin}]
consumers: {ada: {sources: [ci]}, bob: {sources: [ci]}, cy: {sources: [ci]}, di: {sources: [ci]}}
jobs:
  - {id: digest, run: [echo, done], schedule: 36500d}
  - {id: broken, run: ["false"], schedule: 36500d, run_if: [{type: messages, sources: [news]}]}
