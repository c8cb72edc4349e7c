//! The fields of a mail, for rules.

use tidings_core::{
    Fields, Holds, THREAD_KEY,
    conversation::ARCHIVED_KEY,
    guardrail::{SENDER_FAILED_KEY, SENDERS_KEY},
};

use super::Reader;

impl Reader {
    pub fn fields(&self) -> Fields {
        let senders = SENDERS_KEY;
        let verified = match self.trusted_receivers.as_slice() {
            [] => Holds::one_of(
                [false],
                "no sender is verified until `trusted_receivers` names your mail server",
            ),
            _ => Holds::flag(),
        };
        Fields::only(&[
            "subject",
            "attachments",
            "message_id",
            "in_reply_to",
            THREAD_KEY,
            "list_id",
            "unsubscribe",
            "unverified_reason",
            "problem",
        ])
        .of_types(&[self.record_type])
        .with("from", Holds::Sender { bare: "from_address", all: senders })
        .with("from_address", Holds::Addresses { all: senders })
        .with(senders, Holds::Addresses { all: senders })
        .with("to", Holds::Addresses { all: "to" })
        .with("cc", Holds::Addresses { all: "cc" })
        .with("reply_to", Holds::Addresses { all: "reply_to" })
        .with("automated", Holds::flag())
        .with("from_self", Holds::flag())
        .with("sender_verified", verified)
        .with(SENDER_FAILED_KEY, Holds::mark())
        .with("placeholder", Holds::mark())
        .with(ARCHIVED_KEY, Holds::mark())
    }
}
