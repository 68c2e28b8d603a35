//! Classifies a value by its shape: random, password-like, or plainly no secret.

use super::{
    names::{SecretName, Sensitivity, is_word},
    words::{WordSet, split_words},
};

const MIN_RANDOM_RUN: usize = 8;
pub(super) const MIN_TOKEN_LENGTH: usize = 16;

/// Values that report a secret's state.
static STATUS_WORDS: WordSet = WordSet::new(
    "true false null nil none undefined yes no on off not empty blank unset set present absent ok \
     expired invalid valid missing required optional failed failure error unknown token redacted \
     filtered hidden masked omitted removed sensitive protected scrubbed revoked denied rejected \
     refused incorrect wrong mismatch malformed unauthorized forbidden enabled disabled timeout \
     success succeeded provided configured loaded rotated refreshed changed updated verified \
     accepted pending locked unavailable n/a bearer basic include omit same-origin eof",
);
/// Words that start the cause in `cannot get token: connection refused`, or continue a sentence.
static SENTENCE_WORDS: WordSet = WordSet::new(
    "connection context dial read write open get post put unexpected permission access rpc cannot \
     can't could couldn't unable tls http status request response secret secrets the a an too is \
     was has have had does did must should will may file key bad network server operation resource \
     signature password user users authentication authorization to for of in at by from with and or \
     but if when that this it its be been are were value field input length only please no such \
     unsupported illegal insufficient exceeded timed lookup client service account credentials \
     flag option argument parameter instead using use command exit code stat failed failing",
);
/// Algorithms and protocols, whose names mix letters and digits as passwords do.
static TECHNICAL_TERMS: WordSet = WordSet::new(
    "sha md hs rs es ps aes rsa ed x oauth base utf argon pbkdf tls tlsv http ipv ec s k v pkcs \
     krb ntlmv int uint",
);

/// Whether `value` is a secret when a key classified as `name` holds it.
pub(super) fn is_secret_value(name: SecretName, value: &str) -> bool {
    if is_absent(value) {
        return false;
    }
    match name.sensitivity {
        Sensitivity::LongRandom => {
            value.len() >= 20
                && is_long_token(value)
                && !is_uuid(value)
                && !value.contains(['.', ':'])
        }
        Sensitivity::Random => is_random(value) && !is_location(value),
        Sensitivity::PasswordLike => is_password_like(value),
        Sensitivity::Token => {
            let is_code = is_word(name.keyword, "cvv|cvc|otp|pin") && value.len() >= 3;
            let is_message = value.contains(' ') && starts_sentence(value) || is_error_code(value);
            !(is_quantity(value) && !is_code
                || is_location(value)
                || is_header_name(value)
                || is_message
                || is_secret_object(name, value))
        }
        Sensitivity::Password => {
            let is_setting = name.is_qualified && is_quantity(value);
            let is_directory = is_word(name.keyword, "pwd|oldpwd") && value.starts_with('/');
            let is_message = value.contains(' ') && value.split(' ').take(2).all(starts_sentence);
            !(is_setting
                || is_message
                || is_path(value) && (is_directory || has_two_slashes(value)))
        }
    }
}

/// `invalid_grant`, `TOKEN_EXPIRED`.
fn is_error_code(value: &str) -> bool {
    static FAULTS: WordSet = WordSet::new(
        "invalid expired missing not failed denied revoked unknown error unauthorized",
    );
    value.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
        && split_words(value).any(|word| FAULTS.contains(word))
}

fn is_header_name(value: &str) -> bool {
    value.starts_with("X-") && !is_random(value)
}

fn has_two_slashes(value: &str) -> bool {
    value.matches('/').nth(1).is_some()
}

/// Whether `value` is empty, already redacted, a status or a reference to a variable.
pub(super) fn is_absent(value: &str) -> bool {
    const REFERENCES: [(&str, &str); 6] =
        [("${", "}"), ("$(", ")"), ("{{", "}}"), ("%(", ")s"), ("<", ">"), ("%", "%")];
    let word = value.trim_matches(|c| "*<>(){}[].:`?-_…• ".contains(c));
    let is_reference = REFERENCES.iter().any(|(open, close)| {
        let inner = value.strip_prefix(open).and_then(|rest| rest.strip_suffix(close));
        inner.is_some_and(|inner| !is_random(inner))
    });
    let is_variable = value.strip_prefix('$').is_some_and(|variable| {
        variable.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
            || matches!(variable.as_bytes(), [b'0'..=b'9'])
    });
    word.is_empty() || STATUS_WORDS.contains(word) || is_reference || is_variable || value == "%s"
}

/// Whether the first word of `text` is usual at the start of an error message.
pub(super) fn starts_sentence(text: &str) -> bool {
    let word = text.split(' ').next().unwrap_or(text).trim_end_matches([':', '.', ',', ')', '`']);
    SENTENCE_WORDS.contains(word) || STATUS_WORDS.contains(word)
}

/// A count, a measurement, a date or a version. Six digits or more may be a one-time code.
fn is_quantity(value: &str) -> bool {
    let number = value.trim_end_matches(['m', 's', 'h', 'd', '%']).trim_prefix('v');
    let is_numeric = !number.is_empty()
        && number.bytes().all(|byte| byte.is_ascii_digit() || b".-/:TZ".contains(&byte));
    let is_date = number.get(4..5) == Some("-") && number.get(7..8) == Some("-");
    is_numeric && is_date
        || is_numeric && number.split(['.', '/']).next().is_some_and(|integer| integer.len() <= 5)
}

/// `secret=shop/db-creds` and `imagePullSecret: regcred` name Kubernetes objects.
fn is_secret_object(name: SecretName, value: &str) -> bool {
    is_word(name.keyword, "secret")
        && (name.owner.is_empty() && is_resource_name(value)
            || is_word(name.owner, "pull|existing|tls|external|sealed") && !is_password_like(value))
}

fn is_location(value: &str) -> bool {
    // Other rules mask the credentials inside a URL.
    let is_url = value.split_once("://").is_some_and(|(scheme, _)| scheme.len() <= 12);
    static EXTENSIONS: WordSet = WordSet::new("key pem crt json yaml yml txt jks p12 pfx pub env");
    let is_file = value.rsplit_once('.').is_some_and(|(_, suffix)| EXTENSIONS.contains(suffix));
    is_url
        || is_file
        || is_path(value)
        || value.starts_with("arn:")
        || value.starts_with("projects/")
}

pub(super) fn is_path(value: &str) -> bool {
    let is_rooted = ["/", "./", "../", "~/"].iter().any(|root| value.starts_with(root))
        || value.get(1..3) == Some(":\\");
    // One base64 string in 64 starts with a slash.
    let is_base64 = !value.contains(['.', '-', '_']) && is_random(value);
    is_rooted && !is_base64 && !value.contains(['+', '!', '#', '$', '@', '^', '&', '*'])
}

/// A Kubernetes object, a host or a relative path, in several lower-case parts.
pub(super) fn is_resource_name(value: &str) -> bool {
    const SEPARATORS: [char; 5] = ['-', '/', '.', ':', '_'];
    let is_part = |part: &str| {
        part.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
            && (part.len() <= 10 || !is_random(part))
    };
    value.split_once(SEPARATORS).is_some_and(|(first, _)| !is_random(first))
        && value.split(SEPARATORS).all(is_part)
        && !is_uuid(value)
}

/// Whether `value` is random, or mixes letters with digits or symbols as no name or word does.
pub(super) fn is_password_like(value: &str) -> bool {
    let word = value.trim_end_matches(['.', ':', '?', '!']);
    if value.len() < 6 || value.contains(' ') || is_absent(word) {
        return false;
    }
    if is_location(word) || is_resource_name(word) || is_quantity(word) {
        return false;
    }
    let is_term = word.len() <= 14
        && split_words(word).next().is_some_and(|first| TECHNICAL_TERMS.contains(first))
        && !is_random(word);
    let is_constant = word.contains(['_', '-']) && !word.contains(char::is_lowercase);
    let has_digit = word.contains(|c: char| c.is_ascii_digit());
    let has_symbol = word.contains(['!', '#', '$', '%', '^', '&', '*', '+', '@', '~']);
    let is_mixed = word.contains(char::is_alphabetic) && (has_digit || has_symbol);
    is_random(word) || is_mixed && !is_term && !is_constant
}

/// Whether `value` is password-like and has both cases, which suffices far from a secret's name.
pub(super) fn is_strong_password(value: &str) -> bool {
    value.contains(char::is_lowercase)
        && (value.contains(char::is_uppercase) || !value.contains(['.', '-', '_', '@', ':', '/']))
        && value.contains(|c: char| !c.is_alphabetic() && !".:-_/()".contains(c))
        && !value.contains(['=', '('])
        && is_password_like(value)
}

/// Whether `value` is long and random enough to be a token wherever a secret's name precedes it.
pub(super) fn is_long_token(value: &str) -> bool {
    value.len() >= MIN_TOKEN_LENGTH
        && is_random(value)
        && !is_location(value)
        && !is_resource_name(value)
}

pub(super) fn is_uuid(value: &str) -> bool {
    value.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// Whether `value` has a run of letters and digits that no word or identifier would have.
pub(super) fn is_random(value: &str) -> bool {
    let mut runs = value.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    runs.any(|run| run.len() >= MIN_RANDOM_RUN && is_random_run(run)) || is_uuid(value)
}

/// Counts irregular neighbours: a change of class, a rare letter, or a third consonant. They are
/// over half of a random string, and about a fifth of a `CamelCase` identifier.
fn is_random_run(run: &[u8]) -> bool {
    let is_in = |byte: u8, letters: &[u8]| letters.contains(&byte.to_ascii_lowercase());
    let (mut digit_changes, mut irregular_count, mut consonant_count) = (0, 0, 0);
    for (&previous, &byte) in run.iter().zip(&run[1..]) {
        let is_consonant = byte.is_ascii_alphabetic() && !is_in(byte, b"aeiouy");
        consonant_count = if is_consonant { consonant_count + 1 } else { 0 };
        let is_digit_change = previous.is_ascii_digit() != byte.is_ascii_digit();
        digit_changes += usize::from(is_digit_change);
        irregular_count += usize::from(
            is_digit_change
                || previous.is_ascii_lowercase() && byte.is_ascii_uppercase()
                || consonant_count >= 3
                || is_in(byte, b"jqxz")
                || is_in(previous, b"jqz"),
        );
    }
    let is_hex = run.len() >= MIN_TOKEN_LENGTH && run.iter().all(u8::is_ascii_hexdigit);
    let min_percent = if digit_changes >= 3 { 30 } else { 42 };
    is_hex && digit_changes > 0
        || digit_changes >= 5
        || irregular_count * 100 >= run.len() * min_percent
}
