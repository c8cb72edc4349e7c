//! The small parsers that take what a user or an agent types. The others are fuzzed where they live.

use jiff::{Timestamp, tz::TimeZone};
use tidings_core::{Glob, PushedRecord, text, time};
use tidings_engine::{Engine, Schedule, SourceSpec};
use tidings_store::Query;
use tidings_testkit::fuzz_text;

#[test]
fn no_time_or_schedule_panics() {
    let samples = [
        "2026-03-14T09:30:00.5+01:00",
        "Sat, 14 Mar 2026 09:00:00 GMT",
        "14 March 2026 9:30 pm",
        "14.03.2026",
        "1773480600",
        "1h30m",
        "1.5 days",
        "yesterday",
        "*/15 9-17 1,15 jan mon-fri",
    ];
    let (now, zone) = (Timestamp::UNIX_EPOCH, TimeZone::get("Europe/Paris").unwrap());
    fuzz_text(&samples, 2000, |typed| {
        drop(time::parse_timestamp(typed, &zone));
        drop(time::parse_since(typed, now, &zone));
        drop(typed.parse::<Schedule>().map(|schedule| schedule.next_after(now, &zone)));
    });
}

#[test]
fn no_pattern_or_query_panics() {
    fuzz_text(
        &["*@[a-c!]?.net", "dependabot[bot]", "\"red build\" OR inv* 東京都"],
        2000,
        |typed| {
            drop(Glob::new(typed).map(|glob| glob.matches(typed)));
            Query::parse(typed);
        },
    );
}

#[test]
fn cleaning_leaves_nothing_for_a_second_cleaning() {
    let sample = "a\u{200B}b 👩\u{200D}💻 ❤\u{FE0F} می\u{200C}خ \u{1B}[31mred\r\n🏴\u{E0067}\u{E0062}\u{E007F}";
    fuzz_text(&[sample], 2000, |sent| {
        let (cleaned, _) = text::visible(sent);
        assert_eq!(text::visible(&cleaned).0, cleaned);
        assert!(!text::one_line(sent).contains(['\n', '\r']));
    });
}

#[test]
fn a_pushed_line_is_refused_or_cleaned() {
    let sample = r#"{"id": 7, "content": "a\u200b\r\nb", "summary": "c\n", "timestamp": 1773480600.5,
        "version": "v1.2", "priority": "High", "metadata": {"k\u00ad": [1e3, {"d": null}]},
        "blocks": [{"id": "e", "content": "f"}]}"#;
    let source = SourceSpec::new("local", "push", Default::default());
    assert!(PushedRecord::read_line(sample, &TimeZone::UTC).is_ok());
    fuzz_text(&[sample], 2000, |line| {
        if let Ok(record) = PushedRecord::read_line(line, &TimeZone::UTC) {
            let cleaned = Engine::explain(&source, record);
            assert!(!cleaned.id.is_empty() && !cleaned.summary.contains('\n'));
            assert_eq!(text::visible(&cleaned.content).0, cleaned.content);
        }
    });
}
