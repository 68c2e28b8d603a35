//! Reads masking samples, in the notation that `rules.toml` describes. Tokens are generated, so
//! that no scanner takes a sample for a leak.

use std::sync::LazyLock;

use regex::{Captures, Regex};

pub struct Sample {
    pub text: String,
    /// `text` with `«»` in place of each secret.
    pub expected: String,
    pub secrets: Vec<String>,
}

impl Sample {
    pub fn new(template: &str, rng: &mut fastrand::Rng) -> Self {
        static GENERATOR: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\{([ahUbd])(\d+)\}").unwrap());
        static SECRET: LazyLock<Regex> = LazyLock::new(|| Regex::new("⟦([^⟧]*)⟧").unwrap());
        const BASE64: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz+/";
        let marked = GENERATOR.replace_all(template, |generator: &Captures| {
            let alphabet = match &generator[1] {
                "a" => &BASE64[..62],
                "h" => b"0123456789abcdef",
                "U" => &BASE64[..36],
                "d" => &BASE64[..10],
                _ => BASE64,
            };
            (0..generator[2].parse().unwrap())
                .map(|_| char::from(*rng.choice(alphabet).unwrap()))
                .collect::<String>()
        });
        Self {
            text: SECRET.replace_all(&marked, "$1").into_owned(),
            expected: SECRET.replace_all(&marked, "«»").into_owned(),
            secrets: SECRET.captures_iter(&marked).map(|secret| secret[1].to_owned()).collect(),
        }
    }
}

/// Each line is a sample. `\n` is a line break, and `\\n` a backslash and an `n`. A line
/// that starts with `? ` is a known miss, and is skipped.
pub fn read_samples(source: &str, seed: u64) -> Vec<Sample> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let unescape = |line: &str| {
        line.split(r"\\n").map(|part| part.replace(r"\n", "\n")).collect::<Vec<_>>().join(r"\n")
    };
    source
        .lines()
        .filter(|line| !line.starts_with("? "))
        .map(|line| Sample::new(&unescape(line), &mut rng))
        .collect()
}
