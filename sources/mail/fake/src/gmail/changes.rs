//! The requests that change the mailbox.

use base64::{Engine, engine::general_purpose::URL_SAFE};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{DESCRIPTION, Failure, Mailbox};

impl Mailbox {
    pub(super) fn post(&mut self, path: &str, body: &[u8]) -> Result<Value, Failure> {
        let body: Value =
            serde_json::from_slice(body).map_err(|error| Failure::Unexpected(error.to_string()))?;
        let conform = |schema| {
            DESCRIPTION
                .iter()
                .try_for_each(|it| it.check(schema, &body))
                .map_err(Failure::Unexpected)
        };
        let id = match path.split('/').collect::<Vec<_>>()[..] {
            ["drafts"] => {
                conform("/schemas/Draft").map(|()| self.take(&body["message"], "DRAFT"))?
            }
            ["messages", "send"] => {
                conform("/schemas/Message").map(|()| self.take(&body, "SENT"))?
            }
            ["messages", id, method] => {
                let change = match method {
                    "modify" => conform("/schemas/ModifyMessageRequest").map(|()| body.clone())?,
                    "trash" => json!({"addLabelIds": ["TRASH"], "removeLabelIds": ["INBOX"]}),
                    "untrash" => json!({"removeLabelIds": ["TRASH"]}),
                    _ => return Err(Failure::Unexpected("no such method".into())),
                };
                let named = |key: &str| {
                    serde_json::from_value::<Vec<String>>(change[key].clone()).unwrap_or_default()
                };
                let labels =
                    &mut self.mails.get_mut(id).ok_or(Failure::Refused(404, "notFound"))?.labels;
                labels.retain(|label| !named("removeLabelIds").contains(label));
                labels.extend(named("addLabelIds"));
                id.to_owned()
            }
            _ => return Err(Failure::Unexpected("no such method".into())),
        };
        Ok(json!({"id": id}))
    }

    fn take(&mut self, message: &Value, label: &str) -> String {
        self.threads_named.push(message["threadId"].clone());
        self.deliver(
            URL_SAFE.decode(message["raw"].as_str().unwrap()).unwrap(),
            &[label],
            Timestamp::now(),
        )
    }
}
