use proptest::{prelude::*, test_runner::RngSeed};
use tidings_chat::split;

#[test]
fn a_cut_falls_at_the_largest_break_that_is_late_enough() {
    for (text, expected) in [
        ("one two\n\nthree four", &["one two", "three four"][..]),
        ("one two\n  three four", &["one two", "  three four"]),
        ("a\none two three four", &["a\none two", "three four"]),
        ("abcdefghijklmnop", &["abcdefghijkl", "mnop"]),
        ("😀😀😀😀😀😀😀", &["😀😀😀😀😀😀", "😀"]),
        ("exactly 12 c", &["exactly 12 c"]),
        (" \r\n\n", &[]),
    ] {
        assert_eq!(split(text, 12), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn pieces_fit_and_lose_only_white_space(text in "[ab é😀\r\n]{0,200}", limit in 2..40_usize) {
        let pieces = split(&text, limit);
        for piece in &pieces {
            prop_assert!(piece.encode_utf16().count() <= limit && !piece.trim().is_empty());
        }
        let ink = |text: &str| text.split_whitespace().collect::<String>();
        prop_assert_eq!(ink(&pieces.concat()), ink(&text));
    }
}
