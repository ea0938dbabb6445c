//! Makes a new input out of known ones.

use fastrand::Rng;

const LONGEST: usize = 2_000;

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "{", "}", "[", "]", ",", ":", "\"", "\\", "=", "\n", "\r\n", " ", "\0", ".", "..", "-", "+",
    "null", "true", "0", "-0", "1e999", "0.5", "1e-9", "NaN", "inf", "ms", "d", "GB",
    "9007199254740991", "9007199254740992", "9223372036854775807", "18446744073709551616",
    "\\u0000", "\\ud83d", "\\ude00", "\\u00e9", "\u{feff}", "\u{85}", "é", "😀", "٣",
    "\"seq\":1,", "\"body\":", "\"headSeq\":2,", "\"start_seq\":\"5\",", "\"messages\":",
];

pub fn mutate(rng: &mut Rng, corpus: &[Vec<u8>]) -> Vec<u8> {
    let mut input = rng.choice(corpus).unwrap().clone();
    for _ in 0..rng.choice([1, 1, 1, 2, 5]).unwrap() {
        let at = rng.usize(..=input.len());
        let replaced = at..input.len().min(at + rng.choice([0, 0, 1, 1, 3, 20]).unwrap());
        let piece = match rng.u8(..8) {
            0 => Vec::new(),
            1 => vec![rng.u8(..)],
            2 => vec![rng.alphanumeric() as u8],
            3 => {
                let other = rng.choice(corpus).unwrap();
                let from = rng.usize(..=other.len());
                other[from..rng.usize(from..=other.len())].into()
            }
            // Reaches the limits on depth and on the length of names and numbers.
            4 => rng.choice(WORDS).unwrap().repeat(rng.usize(2..300)).into(),
            _ => rng.choice(WORDS).unwrap().as_bytes().into(),
        };
        input.splice(replaced, piece);
    }
    input.truncate(LONGEST);
    input
}
