//! The sentences that the word counts read. The benchmark's peers read the same ones.

use std::sync::LazyLock;

/// The number of different sentences.
pub const SENTENCES: usize = 1 << 12;
const WORDS: usize = 10_000;
const WORDS_PER_SENTENCE: usize = 10;

/// Ten words each, out of 10,000 distinct ones of three to eight letters.
pub fn sentences() -> &'static [String] {
    static ALL: LazyLock<Vec<String>> = LazyLock::new(|| {
        let word = |number: usize| {
            let stem = [number / 676, number / 26 % 26, number % 26].map(|letter| char::from(b'a' + letter as u8));
            String::from_iter(stem) + &"ingly"[..number % 6]
        };
        let mut words = Vec::from_iter((0..SENTENCES * WORDS_PER_SENTENCE).map(|place| word(place % WORDS)));
        fastrand::Rng::with_seed(1).shuffle(&mut words);
        words.chunks(WORDS_PER_SENTENCE).map(|sentence| sentence.join(" ")).collect()
    });
    &ALL
}
