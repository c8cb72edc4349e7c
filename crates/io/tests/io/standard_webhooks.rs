use tidings_io::standard_webhooks::Key;

/// The expected value comes from the scheme's own Python library.
#[test]
fn signs_as_the_reference_library_does() {
    let key = Key::new("whsec_aW5ib3gtdGVzdC1rZXktMDEyMzQ1Njc4OWFiY2RlZiE=").unwrap();
    let signature = key.sign("msg_1", "1700000000", br#"{"type":"ping"}"#);
    assert_eq!(signature, "v1,tevMLk2LsFAqpuqQ52Fici5RGIAAQ/tlpineQZRccH0=");
}

#[test]
fn a_key_has_at_least_24_bytes() {
    for (letters, is_taken) in [(31, false), (32, true)] {
        assert_eq!(Key::new(&format!("whsec_{}", "A".repeat(letters))).is_ok(), is_taken);
    }
}
