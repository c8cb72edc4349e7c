//! Seeded mangling of good samples, for the parsers of our own.

use std::panic::{AssertUnwindSafe, catch_unwind};

const AWKWARD: [&str; 24] = [
    "\0",
    "\r",
    "\n",
    "\"",
    "\\",
    "*",
    "${",
    "}",
    "[",
    ":",
    "-",
    "<",
    "&#",
    "=?",
    "é",
    "İ",
    "😀",
    "\u{200D}",
    "\u{202E}",
    "\u{FEFF}",
    "0",
    "-1",
    "1e308",
    "99999999999999999999",
];

/// Gives `parse` so many mangled samples, times `TIDINGS_FUZZ`. If it panics, the input is shown.
pub fn fuzz(samples: &[impl AsRef<[u8]>], rounds: u64, parse: impl Fn(&[u8])) {
    let times = std::env::var("TIDINGS_FUZZ").map_or(1, |times| times.parse().unwrap());
    for seed in 0..rounds * times {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut input = random.choice(samples).unwrap().as_ref().to_vec();
        for _ in 0..random.usize(1..=4) {
            let other = random.choice(samples).unwrap().as_ref();
            let (place, piece) = (span(input.len(), &mut random), span(other.len(), &mut random));
            let put = match random.u8(0..6) {
                0 => Vec::new(),
                1 => vec![random.u8(..)],
                2 => other[piece].to_vec(),
                3 => input[place.clone()].repeat(random.usize(2..50)),
                _ => random.choice(AWKWARD).unwrap().into(),
            };
            input.splice(place, put);
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| parse(&input)));
        assert!(outcome.is_ok(), "seed {seed}: {:?}", String::from_utf8_lossy(&input));
    }
}

pub fn fuzz_text(samples: &[impl AsRef<[u8]>], rounds: u64, parse: impl Fn(&str)) {
    fuzz(samples, rounds, |bytes| parse(&String::from_utf8_lossy(bytes)));
}

fn span(length: usize, random: &mut fastrand::Rng) -> std::ops::Range<usize> {
    let (start, longest) = (random.usize(0..=length), random.choice([0, 1, 3, 30]).unwrap());
    start..length.min(start + longest)
}
