//! What the tests of every Tidings crate share: real servers, strict fakes and a movable clock.
//!
//! Helpers here panic when they cannot do their job, since that is a failed test.
#![allow(clippy::unwrap_used)]

mod clock;

pub use clock::ManualClock;
