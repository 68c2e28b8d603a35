//! Conditions on a rule's match that a regular expression cannot express.

use std::ops::Range;

use serde::Deserialize;

use super::{
    values::{
        is_absent, is_long_token, is_password_like, is_random, is_strong_password, starts_sentence,
    },
    words::{WordSet, has_suffix, split_words},
};

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Check {
    #[default]
    Always,
    /// Not redacted, a variable or a status.
    Present,
    /// Present, and not the next flag or the rest of a sentence.
    Argument,
    PasswordLike,
    /// Password-like, or a name with a digit that is too long to be a word.
    Opaque,
    StrongPassword,
    LongToken,
    /// A long token, or a long run of letters and digits.
    VendorToken,
    /// Random in both cases, and not labelled as an identifier or a checksum.
    UnlabelledToken,
    Base64,
    Card,
    Email,
}

impl Check {
    pub fn accepts(self, text: &str, range: Range<usize>) -> bool {
        let (before, value, after) =
            (&text[..range.start], &text[range.clone()], &text[range.end..]);
        match self {
            Self::Always => true,
            Self::Present => !is_absent(value),
            Self::Argument => {
                !(is_absent(value) || value.starts_with('-') || starts_sentence(value))
            }
            Self::PasswordLike => is_password_like(value),
            Self::Opaque => {
                is_password_like(value) || value.len() >= 12 && value.contains(char::is_numeric)
            }
            Self::StrongPassword => is_strong_password(value) && !before.ends_with("user: "),
            Self::VendorToken => {
                let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
                is_long_token(value) || runs.any(|run| run.len() >= 20)
            }
            Self::UnlabelledToken => is_unlabelled_token(before, value),
            Self::LongToken => is_long_token(value),
            Self::Base64 => has_all_classes(value),
            Self::Card => is_card(before, value),
            Self::Email => is_email(before, value, after),
        }
    }
}

fn has_all_classes(value: &str) -> bool {
    [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit]
        .iter()
        .all(|is_in_class| value.as_bytes().iter().any(is_in_class))
}

fn is_unlabelled_token(before: &str, value: &str) -> bool {
    static LABELS: WordSet = WordSet::new(
        "id ids uid uuid sha hash digest checksum etag fingerprint thumbprint integrity md request \
         trace span correlation cursor version revision kid public pub pubkey peer rsa ed nistp nonce \
         transaction txn tx address commit ref",
    );
    // A path or a long name has words between its random parts.
    let runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    let random_length: usize =
        runs.filter(|run| has_all_classes(run) && is_random(run)).map(str::len).sum();
    let is_url_path = value.starts_with('/') || before.ends_with('.') && value.contains('/');
    let label = &before[before.floor_char_boundary(before.len().saturating_sub(24))..];
    let mut label_words: Vec<_> = split_words(label).collect();
    label_words.pop_if(|word| word.eq_ignore_ascii_case("key"));
    let mut labels = label_words.last().into_iter().copied().chain(split_words(value).take(1));
    random_length * 2 > value.len()
        && !is_url_path
        && !labels.any(|word| LABELS.contains(word))
        && !before.ends_with("h1:")
}

fn is_card(before: &str, number: &str) -> bool {
    // The digits of a fraction or of a UUID pass the Luhn check one time in ten.
    let is_continuation = before
        .strip_suffix(['.', '-'])
        .is_some_and(|head| head.ends_with(|c: char| c.is_ascii_hexdigit()));
    // A round number of bytes or nanoseconds.
    let is_round = number.len() == 13 && number.ends_with("000");
    let digits = number.chars().rev().filter_map(|c| c.to_digit(10));
    let luhn_sum: u32 = digits
        .enumerate()
        .map(|(index, digit)| if index % 2 == 1 { digit * 2 / 10 + digit * 2 % 10 } else { digit })
        .sum();
    !is_continuation && !is_round && luhn_sum.is_multiple_of(10)
}

/// Rejects what only has the form of an address: a systemd unit, an image file, an Erlang node,
/// a service account, or a login at a host.
fn is_email(before: &str, address: &str, after: &str) -> bool {
    static NON_DOMAINS: WordSet = WordSet::new(
        "service slice socket timer scope mount target device png jpg jpeg gif svg webp svc js",
    );
    static SYSTEM_USERS: WordSet = WordSet::new(
        "git rabbit rabbitmq emqx ejabberd couchdb vernemq riak akka pekko ec2-user ubuntu",
    );
    let Some((user, domain)) = address.rsplit_once('@') else { return false };
    let first_label = domain.split('.').next().unwrap_or(domain);
    let last_label = domain.rsplit('.').next().unwrap_or(domain);
    let is_private = ["internal", "local", "lan"].contains(&last_label);
    let is_host = domain.ends_with(".cluster.local")
        || domain.ends_with(".amazonaws.com")
        || domain.ends_with(".gserviceaccount.com")
        || is_private && first_label.contains(|c: char| c.is_ascii_digit())
        || domain.matches('.').count() > 3 && domain.contains(|c: char| c.is_ascii_digit());
    let is_kerberos_principal = before.ends_with('/') && !domain.contains(char::is_lowercase);
    let has_port =
        after.strip_prefix(':').is_some_and(|port| port.starts_with(|c: char| c.is_ascii_digit()));
    // `user:password@host:5432` with no scheme is masked as an address.
    let is_login = (has_port || is_host) && !before.ends_with(':')
        || before.ends_with("://")
        || is_kerberos_principal
        || has_suffix(before.trim_end_matches([' ', '\'', '=', ':']), "node");
    !(is_login || NON_DOMAINS.contains(last_label) || SYSTEM_USERS.contains(user))
}
