//! Classifies a key by its words: `DB_PASSWORD_RO` holds a secret, and `password_file` a path.

use super::words::{WordSet, has_suffix, split_words};

const MAX_WORD_COUNT: usize = 24;

/// Which values of a key are secrets, from the fewest to the most.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Sensitivity {
    /// Long random values: `cache_key`, `session`.
    LongRandom,
    /// Random values: `maps_key`, `auth`.
    Random,
    /// Values that look like a password: `token_for_eu`.
    PasswordLike,
    /// Any value but a path, URL, number or status: `token`, `STRIPE_KEY`.
    Token,
    /// Any value but a status: `password`.
    Password,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct SecretName<'a> {
    pub sensitivity: Sensitivity,
    /// The word that makes the key sensitive.
    pub keyword: &'a str,
    /// The word before `keyword`, or an empty string.
    pub owner: &'a str,
    /// Whether an unknown word follows `keyword`, as in `TokenService`.
    pub is_qualified: bool,
}

/// Last words of keys that describe a secret and do not hold it.
static METADATA: WordSet = WordSet::new(
    "file files filename path paths dir directory location name names namespace id ids uid arn ref \
     refs type types kind url uri endpoint host hostname addr address port count counts length len \
     size bytes bits ttl age expiry expires expiration expired lifetime timeout interval duration \
     latency time timestamp date at in ms seconds sec secs minutes hours days version policy mode \
     enabled disabled required present set valid error errors err exception status state reason \
     result message msg method algorithm alg algo scheme format provider source store backend \
     manager issuer audience scope scopes subject user username owner role region limit total used \
     remaining usage rate attempts retries failures fingerprint thumbprint prefix hint field param \
     stdin env var command helper authentication encryption encoder strength reset rotation cache \
     bucket class domain label labels selector mount volume index ring alias hasher changed updated created modified on go py rs js ts java rb \
     php cs cc cpp kt scala ex erl yaml yml txt pem crt conf sh",
);
/// Words that leave the meaning of a keyword unchanged when they follow it.
static VARIANTS: WordSet = WordSet::new(
    "ro rw prod production staging dev test live old new current previous next primary secondary \
     v b base hex hash hashed digest confirm confirmation again string str value val data text \
     plain plaintext raw enc encoded encrypted binary header key material",
);
/// Owners of a `key` that is a credential.
static CREDENTIAL_OWNERS: WordSet = WordSet::new(
    "api app application access secret private priv account signing sign encryption encrypt crypto \
     decryption license licence shared auth master subscription admin hmac jwt aes unseal recovery \
     preshared integration functions",
);
/// Owners of a `key` that is an identifier.
static IDENTIFIER_OWNERS: WordSet = WordSet::new(
    "cache partition sort range shard sharding row column primary foreign unique idempotency dedup \
     lock object message record routing topology group flag feature config label dup duplicate \
     metric hash redis queue job task entity item tag map lookup toleration taint annotation selector",
);
static PASSWORD_OWNERS: WordSet = WordSet::new(
    "db user admin root store key require pg mysql redis smtp mail ftp ldap proxy ssh sql my new \
     old auth bind",
);
static NON_PASSWORD_OWNERS: WordSet =
    WordSet::new("proxy fastcgi uwsgi grpc first second last render compiler test tests gc by");

/// Returns `None` if no value of `name` is a secret.
pub(super) fn classify_name(name: &str) -> Option<SecretName<'_>> {
    let mut words: Vec<_> = split_words(name).collect();
    let words = words.split_off(words.len().saturating_sub(MAX_WORD_COUNT));
    let is_environment_variable = name.rsplit('.').next().is_some_and(|last_part| {
        last_part.contains('_') && !last_part.contains(|c: char| c.is_ascii_lowercase())
    });
    let classify_at = |(index, &keyword): (usize, &&'_ str)| {
        let owner = index.checked_sub(1).map_or("", |previous| words[previous]);
        let base = classify_word(owner, keyword, is_environment_variable)?;
        let suffixes = &words[index + 1..];
        let is_qualified = !suffixes.iter().all(|suffix| VARIANTS.contains(suffix));
        let sensitivity = match suffixes {
            [id] if id.eq_ignore_ascii_case("id") && is_word(keyword, "session|sess") => {
                return Some((Sensitivity::Token, index, false));
            }
            // A Vault AppRole's secret id is its password.
            [id] if id.eq_ignore_ascii_case("id") && is_word(keyword, "secret") => {
                Sensitivity::Random
            }
            [.., last] if METADATA.contains(last) => return None,
            _ if !is_qualified => base,
            _ if base < Sensitivity::Token => return None,
            _ if is_environment_variable || base == Sensitivity::Password => base,
            _ if CREDENTIAL_OWNERS.contains(owner) => base,
            _ if !owner.is_empty() && is_word(keyword, "secret") => base,
            [suffix] if suffix.len() <= 3 => base,
            _ => Sensitivity::PasswordLike,
        };
        Some((sensitivity, index, is_qualified))
    };
    let (sensitivity, index, is_qualified) =
        words.iter().enumerate().filter_map(classify_at).max()?;
    let owner = words[..index].last().unwrap_or(&"");
    Some(SecretName { sensitivity, keyword: words[index], owner, is_qualified })
}

fn classify_word(owner: &str, word: &str, is_environment_variable: bool) -> Option<Sensitivity> {
    let ends_with = |suffixes: &[&str]| suffixes.iter().any(|suffix| has_suffix(word, suffix));
    // The owner is a word of its own in `db_pass`, and a prefix in `dbpass`.
    let find_owner = |keyword: &str| {
        let prefix = has_suffix(word, keyword).then(|| &word[..word.len() - keyword.len()])?;
        Some(if prefix.is_empty() { (owner, true) } else { (prefix, false) })
    };
    if ends_with(&["password", "passwords", "passwd", "passphrase", "passcode", "pwd", "pswd"]) {
        return Some(Sensitivity::Password);
    }
    if let Some((owner, is_separate)) = find_owner("pass").or_else(|| find_owner("pw")) {
        return match is_separate {
            true if owner.is_empty() => Some(Sensitivity::Token),
            true if is_environment_variable => Some(Sensitivity::Password),
            true if NON_PASSWORD_OWNERS.contains(owner) => Some(Sensitivity::PasswordLike),
            _ => (is_separate || PASSWORD_OWNERS.contains(owner)).then_some(Sensitivity::Password),
        };
    }
    if let Some((owner, is_separate)) = find_owner("key").or_else(|| find_owner("keys")) {
        return match owner {
            _ if CREDENTIAL_OWNERS.contains(owner) => Some(Sensitivity::Token),
            _ if !is_separate || is_word(owner, "public|pub|host") => None,
            _ if owner.is_empty() || IDENTIFIER_OWNERS.contains(owner) => {
                Some(Sensitivity::LongRandom)
            }
            _ if is_environment_variable => Some(Sensitivity::Token),
            _ => Some(Sensitivity::Random),
        };
    }
    static TOKENS: WordSet = WordSet::new(
        "creds authorization signature cookie cookies psk masterauth mnemonic otp totp cvv cvc pin",
    );
    static RANDOM: WordSet = WordSet::new(
        "sig salt pepper hmac jwt bearer cred pat csrf xsrf assertion verifier encrypt",
    );
    if ends_with(&["secret", "token", "credential", "credentials", "sessionid", "sessid"])
        || TOKENS.contains(word)
        || is_environment_variable && is_word(word, "auth|salt|pepper")
    {
        Some(Sensitivity::Token)
    } else if ends_with(&["secrets", "tokens"]) || is_word(word, "auth") {
        Some(Sensitivity::PasswordLike)
    } else if RANDOM.contains(word) {
        Some(Sensitivity::Random)
    } else {
        is_word(word, "session|sess|sid").then_some(Sensitivity::LongRandom)
    }
}

/// Whether `word` is one of the `|`-separated `alternatives`, in any case.
pub(super) fn is_word(word: &str, alternatives: &str) -> bool {
    let mut alternatives = alternatives.as_bytes().split(|byte| *byte == b'|');
    alternatives.any(|alternative| word.as_bytes().eq_ignore_ascii_case(alternative))
}
