//! Finds the values of sensitive keys, in any syntax that pairs a name with a value.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::{
    extent::{Value, read_value},
    names::{SecretName, Sensitivity, classify_name, is_word},
    rules::compile_pattern,
    values::{
        is_absent, is_long_token, is_password_like, is_path, is_secret_value, starts_sentence,
    },
    words::{WordSet, has_suffix, split_words},
};

const MAX_NAME_LENGTH: usize = 200;
const MAX_ITEM_COUNT: usize = 64;
const MAX_MAP_LENGTH: usize = 4096;

/// How a name is joined to its value.
#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    /// `a=b`, `"a": b`, `--a b`, `<a>b`: the value certainly belongs to the name.
    Pair,
    /// `a: b`, which is also how an error is joined to its cause.
    Colon,
    /// `"a", "b"`, which may be a list of names.
    List,
    /// `a b`, `a is b`.
    Prose,
}

/// Tried in order, on the text after a name.
static SEPARATORS: LazyLock<[(Syntax, Regex); 4]> = LazyLock::new(|| {
    [
        (
            Syntax::Pair,
            concat!(
                // A name and a value as two fields: Kubernetes, .NET and Java configuration.
                r#"^(?:["']?(?:,\s*|\s+)["']?(?:Parameter)?[Vv]alue["']? ?[:=] ?"#,
                r#"|["']?(?:\]|>>)?[ \t]*(?:=>|:=|->|===? )\s*|["']?\]?(?:[ \t]+=[ \t]*|=)"#,
                r#"|["']\]?[ \t]*:\s*|"\n\n|\)=\(|"?(?: [\w:]+="[^"<>]*")*>(?:<!\[CDATA\[)?)"#,
            ),
        ),
        (Syntax::Colon, r"^[ \t]*:[ \t]*(?:[|>]-?\n[ \t]+)?"),
        (Syntax::List, r#"^(?:["'](?:>>)?,\s*|,)"#),
        (
            Syntax::Prose,
            r"^[ \t]+(?:(?i:is|was|now|set|reset|changed|to|of|as|value|provided|used):? ){0,3}|^\(",
        ),
    ]
    .map(|(syntax, pattern)| (syntax, compile_pattern(pattern)))
});

fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(byte)
}

/// Reports the secrets of the keys at `keyword_offsets`, which are in ascending order.
pub(super) fn find_assigned_secrets(
    text: &str,
    keyword_offsets: impl Iterator<Item = usize>,
    ranges: &mut Vec<Range<usize>>,
) {
    let (bytes, mut scanned_end) = (text.as_bytes(), 0);
    for offset in keyword_offsets {
        if offset < scanned_end {
            continue;
        }
        let start = offset - bytes[..offset].iter().rev().take_while(|b| is_name_byte(b)).count();
        scanned_end = offset + bytes[offset..].iter().take_while(|b| is_name_byte(b)).count();
        if scanned_end - start <= MAX_NAME_LENGTH {
            let known_count = ranges.len();
            find_secret_of_key(text, start..scanned_end, ranges);
            if let Some(last) = ranges[known_count..].last() {
                scanned_end = scanned_end.max(last.end);
            }
        }
    }
}

fn find_secret_of_key(text: &str, key: Range<usize>, ranges: &mut Vec<Range<usize>>) -> Option<()> {
    let (before, key_text, after) = (&text[..key.start], &text[key.clone()], &text[key.end..]);
    // `API key` is one name.
    let previous_word = before.strip_suffix(' ').map_or("", get_last_word);
    let is_two_words = is_word(key_text, "key")
        && is_word(previous_word, "api|access|secret|private|license|signing|encryption|master");
    let name_start = key.start - if is_two_words { previous_word.len() + 1 } else { 0 };
    let mut name = classify_name(&text[name_start..key.end])?;
    let (mut syntax, separator) = SEPARATORS.iter().find_map(|(syntax, pattern)| {
        Some((*syntax, &after[..pattern.find(after.as_bytes())?.end()]))
    })?;
    let start = key.end + separator.len();
    let rest = &text[start..];
    if separator.trim_suffix("<![CDATA[").ends_with('>')
        && !separator.ends_with("=>")
        && !separator.ends_with("->")
    {
        let head = &rest[..rest.floor_char_boundary(MAX_MAP_LENGTH)];
        let content = &head[..memchr::memchr2(b'<', b'\n', head.as_bytes())?];
        let content = content.trim_suffix("]]>");
        let is_element = rest[content.len()..].trim_prefix("]]>").starts_with("</");
        let is_secret = is_element && is_secret_value(name, content);
        return is_secret.then(|| ranges.push(start..start + content.len()));
    }
    // `Token::Expired`, and a PromQL matcher.
    if rest.starts_with([':', '=']) || rest.starts_with("~\"") || key_text.ends_with('.') {
        return None;
    }
    if before.ends_with(['?', '&']) && is_word(key_text, "key|sig|sid|session|auth") {
        name.sensitivity = Sensitivity::PasswordLike;
    }
    let is_flag = key_text.starts_with('-') && key_text.len() > 3;
    let is_directive = is_word(key_text, "requirepass|masterauth|auth_pass|rootpw|bindpw");
    let is_tuple =
        ["('", "(\"", "{<<\"", "[[\"", ", [\""].iter().any(|opening| before.ends_with(opening))
            || before.ends_with('{') && separator == "," && rest.starts_with(['"', '<']);
    if syntax == Syntax::Prose && (is_flag || is_directive) && separator.trim().is_empty()
        || syntax == Syntax::List && (is_flag || is_tuple)
    {
        let argument = rest.trim_start_matches(['"', '\'']);
        let is_usage = split_words(argument).next().is_some_and(|word| {
            word == name.keyword.to_ascii_uppercase() && argument[word.len()..].starts_with(' ')
        });
        if argument.starts_with('-') || starts_sentence(argument) || is_usage {
            return None;
        }
        syntax = Syntax::Pair;
    }
    if syntax != Syntax::Prose && rest.starts_with(['{', '[']) {
        if let Some(length) = measure_odbc_value(rest).filter(|_| separator == "=") {
            let is_secret = is_secret_value(name, &rest[1..length]);
            return is_secret.then(|| ranges.push(start + 1..start + length));
        }
        if find_secrets_in_map(text, key_text, start, ranges) {
            return None;
        }
    }
    let mut value = read_value(text, start)?;
    // `Cookie(name='sid')` is an object, whose own keys say what is secret.
    if !value.is_quoted
        && text[value.range.clone()].split_once('(').is_some_and(|(constructor, field)| {
            constructor.starts_with(char::is_uppercase) && is_pair(field)
        })
    {
        return None;
    }
    if syntax != Syntax::Prose {
        extend_value(text, name, before, &mut value);
    }
    if syntax != Syntax::Pair && !value.is_quoted && text[value.range.clone()].ends_with('.') {
        value.range.end -= 1;
    }
    let content = &text[value.range.clone()];
    let is_secret = match syntax {
        Syntax::Pair => is_secret_value(name, content),
        Syntax::Colon => is_secret_after_colon(text, name, &key, &value),
        Syntax::List => {
            value.is_quoted && is_password_like(content) && is_secret_value(name, content)
        }
        Syntax::Prose => is_secret_in_prose(name, separator, content, value.is_quoted),
    };
    if is_secret {
        ranges.push(value.get_full_range(text));
    }
    // The other items of `["a", "b"]` or `("user", "password")`.
    let is_list = text[start..value.range.start.max(start)].contains(['[', '(']);
    for _ in 0..if is_list && syntax != Syntax::Prose { MAX_ITEM_COUNT } else { 0 } {
        let next = text.get(value.range.end + 1..)?.strip_prefix(',')?;
        value = read_value(text, text.len() - next.trim_start().len())?;
        let item = &text[value.range.clone()];
        if value.is_quoted && is_secret_value(name, item) && (is_secret || is_password_like(item)) {
            ranges.push(value.get_full_range(text));
        }
    }
    None
}

fn get_last_word(text: &str) -> &str {
    &text[text.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len()..]
}

/// Returns the offset of the closing brace of `{a;b}`. A colon or a quote makes it a map.
fn measure_odbc_value(text: &str) -> Option<usize> {
    let length = text.strip_prefix('{')?.find(['}', '{', ':', '=', '"', '\'', '\n'])? + 1;
    text[length..].starts_with('}').then_some(length)
}

/// Reads `cookies={'sid': 'x'}` as `cookies.sid='x'`. Returns whether a map starts at `start`.
fn find_secrets_in_map(
    text: &str,
    outer_key: &str,
    start: usize,
    ranges: &mut Vec<Range<usize>>,
) -> bool {
    static ENTRY: LazyLock<Regex> =
        LazyLock::new(|| compile_pattern(r#"[{,]\s*["']?([\w.-]+)["']?\s*(?:=>|[:=])\s*"#));
    let rest = &text[start..text.floor_char_boundary(start + MAX_MAP_LENGTH)];
    if !rest.trim_prefix('[').starts_with('{') {
        return false;
    }
    // A nested map has a key of its own.
    let map = &rest[..rest.match_indices(['{', '}']).nth(1).map_or(rest.len(), |(end, _)| end)];
    for entry in ENTRY.captures_iter(map.as_bytes()) {
        let Some((key, value)) =
            entry.get(1).zip(read_value(text, start + entry.get_match().end()))
        else {
            continue;
        };
        let path = format!("{outer_key}.{}", &map[key.range()]);
        let content = &text[value.range.clone()];
        if !content.starts_with('{')
            && classify_name(&path).is_some_and(|name| is_secret_value(name, content))
        {
            ranges.push(value.get_full_range(text));
        }
    }
    true
}

/// Adjusts the range of a value that has a syntax of its own: a header or a connection string.
fn extend_value(text: &str, name: SecretName, before: &str, value: &mut Value) {
    static COOKIES: LazyLock<Regex> = LazyLock::new(|| {
        compile_pattern(
            r#"^[\w.-]+=(?:"[^"\s]+"|[^\s;"'\\]*)(?:; ?[\w.-]+=(?:"[^"\s]+"|[^\s;"'\\]*))*"#,
        )
    });
    static SPACED: LazyLock<Regex> = LazyLock::new(|| compile_pattern(r#"^[^;="\n]{1,64};"#));
    static WORDS: LazyLock<Regex> = LazyLock::new(|| compile_pattern(r"^(?m:[\w ]{1,256}$)"));
    let start = value.range.start;
    let rest = &text[start..];
    let is_yaml_entry = name.sensitivity == Sensitivity::Password
        && text[..start].ends_with(": ")
        && before.trim_end_matches(' ').chars().next_back().is_none_or(|last| last == '\n');
    let scheme_length = measure_scheme(rest);
    if scheme_length > 0 {
        match value.is_quoted {
            true => value.range.start = value.range.end.min(start + scheme_length),
            false => {
                let credentials = read_value(text, start + scheme_length);
                value.range = credentials.map_or(start..start, |credentials| credentials.range);
            }
        }
    } else if value.is_quoted {
    } else if is_word(name.keyword, "cookie|cookies") {
        if let Some(cookies) = COOKIES.find(rest.as_bytes()) {
            value.range.end = start + cookies.end();
        }
    } else if is_word(name.keyword, "passphrase|mnemonic") && text[..start].ends_with('=')
        || is_yaml_entry
    {
        if let Some(words) = WORDS.find(rest.as_bytes()) {
            value.range.end = value.range.end.max(start + words.end());
        }
    } else if before.ends_with(';')
        && let Some(spaced) = SPACED.find(rest.as_bytes())
    {
        value.range.end = value.range.end.max(start + spaced.end() - 1);
    }
}

/// Returns the length of the HTTP authentication scheme that `value` starts with, or 0.
pub(super) fn measure_scheme(value: &str) -> usize {
    static SCHEMES: WordSet = WordSet::new(
        "basic bearer token digest negotiate ntlm apikey api-key key splunk bot oauth sso-key ssws \
         sharedkey geniekey dpop jwt hmac aws aws4-hmac-sha256 api-token",
    );
    let scheme_length = value.bytes().take(20).take_while(is_name_byte).count();
    let (scheme, rest) = value.split_at(scheme_length);
    let is_scheme = |credentials: &&str| {
        SCHEMES.contains(scheme)
            || has_suffix(scheme, "token")
                && (credentials.starts_with('«')
                    || credentials.split(' ').next().is_some_and(is_long_token))
    };
    let Some(credentials) = rest.strip_prefix(' ').filter(is_scheme) else { return 0 };
    value.len() - credentials.trim_prefix("token=").len()
}

/// Tells `password: hunter2` from `cannot refresh token: connection refused`.
fn is_secret_after_colon(text: &str, name: SecretName, key: &Range<usize>, value: &Value) -> bool {
    static FAILURE_WORDS: WordSet = WordSet::new(
        "failed fail fails failure failing error err cannot can could couldn unable invalid open \
         bad missing unknown unexpected expired no not exception warning rejected rejecting",
    );
    let (before, content) = (&text[..key.start], &text[value.range.clone()]);
    if !is_secret_value(name, content) {
        return false;
    }
    let is_attached = value.range.start == key.end + 1;
    // `auth-token:8080`, and the resource of an ARN.
    let is_port = content.split(['/', ':']).next().is_some_and(|port| port.parse::<u16>().is_ok());
    if is_attached && (is_port && name.sensitivity < Sensitivity::Password || before.ends_with(':'))
    {
        return is_long_token(content) && !content.contains('/');
    }
    // The rule for URLs knows where `//x-access-token:secret@host` ends.
    if before.ends_with("://") {
        return false;
    }
    let is_sentence = before.ends_with(' ') && !value.is_quoted && !is_attached;
    let is_next_pair = is_pair(content)
        && !is_word(name.keyword, "cookie|cookies")
        && (is_sentence || name.sensitivity < Sensitivity::Token);
    let is_cause = content.ends_with(':') || is_type_name(content) || is_next_pair;
    // Go's test runner prints `--- PASS: TestName`.
    if is_cause && !value.is_quoted && !is_long_token(content) && (is_sentence || before.is_empty())
        || before.ends_with("--- ")
    {
        return false;
    }
    if is_password_like(content) {
        return true;
    }
    let is_variable = !text[key.clone()].contains(char::is_lowercase);
    if name.is_qualified && !is_variable || before.ends_with('/') {
        return false;
    }
    if value.is_quoted {
        return true;
    }
    if starts_sentence(content) || content.ends_with(':') || is_type_name(content) {
        return false;
    }
    let line = &before[before.floor_char_boundary(before.len().saturating_sub(80))..];
    let line = line.rsplit(['\n', '"', '{', '=', ',']).next().unwrap_or(line);
    let is_failure = split_words(line).any(|word| FAILURE_WORDS.contains(word));
    let is_instrument = is_word(get_last_word(line.trim_end()), "with|using");
    let next_word = text[value.range.end..].strip_prefix(' ').unwrap_or_default();
    let after_next_word = next_word.trim_start_matches(char::is_alphabetic);
    let has_more_words =
        after_next_word.len() < next_word.len() && !after_next_word.starts_with([':', '=', '_']);
    let is_plain_word = key.len() == name.keyword.len() && name.owner.is_empty();
    let is_cause = match name.sensitivity {
        Sensitivity::Password => has_more_words && is_plain_word && is_failure,
        _ if is_plain_word => is_failure || has_more_words,
        _ => has_more_words && (is_failure || split_words(content).count() >= 3),
    };
    !is_cause || is_instrument
}

/// In `reset password: user=42`, the next word is another key.
fn is_pair(word: &str) -> bool {
    word.trim_end_matches('=').split_once('=').is_some_and(|(key, _)| {
        key.bytes().all(|byte| byte.is_ascii_lowercase() || b"_.-".contains(&byte))
    })
}

/// `java.io.IOException`, `KeyError`.
fn is_type_name(word: &str) -> bool {
    ["Exception", "Error", "Err"].iter().any(|suffix| word.trim_suffix('.').ends_with(suffix))
}

/// With no separator, only the value's shape or its quotes can tell that it is a secret.
fn is_secret_in_prose(name: SecretName, separator: &str, content: &str, is_quoted: bool) -> bool {
    let is_call = separator == "(";
    if name.is_qualified || is_call && !is_quoted || !is_quoted && content.contains("=\"") {
        return false;
    }
    match name.sensitivity {
        _ if !is_quoted && is_pair(content) => false,
        Sensitivity::Password if is_quoted => !is_absent(content) && !is_path(content),
        Sensitivity::Password => {
            let is_stated = separator.trim() == "is" && content.len() >= 6;
            is_password_like(content) || is_stated && content.contains(char::is_numeric)
        }
        Sensitivity::Token if is_call => is_password_like(content),
        Sensitivity::Token => is_long_token(content),
        _ => false,
    }
}
