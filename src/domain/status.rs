//! Where a log line gives the status and the path of an HTTP request.

macro_rules! define_status_fields {
    ($($name:literal),+ $(,)?) => {
        pub const STATUS_FIELDS: &[&str] = &[$($name),+];

        /// Faster than a search of [`STATUS_FIELDS`].
        pub fn is_status_field(name: &str) -> bool {
            matches!(name, $($name)|+)
        }
    };
}

define_status_fields![
    "status",
    "status_code",
    "statusCode",
    "StatusCode",
    "http_status",
    "response_code",
    "response.status",
    "httpRequest.status",
    "http.status",
    "http.status_code",
    "http.response.status_code",
    "http.resp.status",
    "res.statusCode",
    "DownstreamStatus",
    "httpStatus",
    "response_status",
    "responseCode",
    "responseStatus",
    "response.statusCode",
    "response.status_code",
    "res.status",
    "httpStatusCode",
    "ScStatus",
    "resultCode",
    "ResultCode",
    "responseStatusCode",
    "http_status_code",
    "protoPayload.status",
    "EdgeResponseStatus",
    "elb_status_code",
    "sc-status",
];

pub fn is_path_field(name: &str) -> bool {
    matches!(
        name,
        "route"
            | "path"
            | "uri"
            | "url"
            | "endpoint"
            | "request_uri"
            | "request_path"
            | "request_url"
            | "requestPath"
            | "RequestPath"
            | "requestUri"
            | "resourcePath"
            | "req.url"
            | "req.path"
            | "request.uri"
            | "request.url"
            | "request.path"
            | "url.path"
            | "url.original"
            | "http.route"
            | "http.path"
            | "http.target"
            | "http.url"
            | "http.req.path"
            | "http.url_details.path"
            | "httpRequest.requestUrl"
            | "protoPayload.resource"
            | "ClientRequestURI"
            | "ClientRequestPath"
            | "cs-uri-stem"
            | "cs-uri"
            | "CsUriStem"
            | "Path"
            | "reqPath"
    )
}

/// Returns `name` without the prefix under which an export nests a whole record.
pub fn strip_envelope(name: &str) -> Option<&str> {
    let (prefix, rest) = split_first_segment(name)?;
    let is_envelope = matches!(
        prefix,
        "jsonPayload"
            | "result"
            | "_source"
            | "attributes"
            | "fields"
            | "labels"
            | "stream"
            | "record"
            | "log_processed"
            | "@message"
            | "event"
    );
    is_envelope.then_some(rest)
}

/// Returns `name` without an envelope, or the prefix under which a logger nests a line's context.
pub fn strip_context(name: &str) -> &str {
    let Some((prefix, rest)) = split_first_segment(name) else { return name };
    match prefix {
        "properties" | "Properties" | "State" | "context" | "extra" | "attr" | "data" | "proxy"
        | "payload" | "meta" => rest,
        _ => strip_envelope(name).filter(|_| name != "event.duration").map_or(name, strip_context),
    }
}

fn split_first_segment(name: &str) -> Option<(&str, &str)> {
    // The longest prefix above has 13 bytes.
    let index = name.bytes().take(14).position(|byte| byte == b'.')?;
    Some((&name[..index], &name[index + 1..]))
}

pub fn parse_status(text: &str) -> Option<u16> {
    is_status(text).then(|| text.parse().ok())?
}

/// Returns the rest of `message` from the path or URL that follows an HTTP method.
pub fn find_request_target(message: &str) -> Option<&str> {
    split_request(message).map(|(_, target)| target)
}

/// Returns the text before the HTTP method, and the text from the path or URL after it.
fn split_request(message: &str) -> Option<(&str, &str)> {
    // A date, a logger's name or a protocol can have slashes before the path.
    memchr::memchr_iter(b'/', message.as_bytes()).take(6).find_map(|slash_index| {
        let before = message[..slash_index].trim_suffix("http:").trim_suffix("https:");
        let through_method = before.strip_suffix(' ')?.trim_suffix(" -").trim_ascii_end();
        let prefix = through_method.trim_end_matches(|c: char| c.is_ascii_alphanumeric());
        let method = &through_method[prefix.len()..];
        matches!(method, "GET" | "POST" | "PUT" | "PATCH" | "DELETE" | "HEAD" | "OPTIONS")
            .then(|| (prefix, &message[before.len()..]))
    })
}

/// The status in a message such as `GET /path 200` or `… "GET /path HTTP/1.1" 200 OK`.
pub fn status_in(message: &str) -> Option<&str> {
    let find_suffix = || message.strip_suffix(')')?.rsplit_once(" (status ").map(|(_, code)| code);
    (find_request_status(message).or_else(|| of_dotnet_client(message)))
        .or_else(|| find_phoenix_status(message))
        .or_else(|| find_suffix().filter(|code| is_status(code) && *code >= "400"))
}

fn is_status(word: &str) -> bool {
    matches!(word.as_bytes(), [b'1'..=b'5', b'0'..=b'9', b'0'..=b'9'])
}

fn of_dotnet_client(message: &str) -> Option<&str> {
    // The console logger puts the category first.
    let category = message.strip_prefix("System.Net.Http.");
    let message = category.map_or(Some(message), |rest| Some(rest.split_once("] ")?.1))?;
    let timed = message.strip_prefix("Received HTTP response headers after ");
    let timed = timed.or_else(|| message.strip_prefix("End processing HTTP request after "))?;
    timed.split_once("ms - ")?.1.split(' ').next().filter(|word| is_status(word))
}

fn find_request_status(message: &str) -> Option<&str> {
    let (prefix, path) = split_request(message)?;
    // Tornado writes `500 GET /path (10.0.0.1) 1.2ms`, and Ktor `404 Not Found: GET - /path`.
    let find_leading_status = || {
        let mut words = prefix.strip_suffix(' ')?.rsplit(' ');
        match prefix.ends_with(": ") {
            true => words
                .take(5)
                .take_while(|word| {
                    word.starts_with(|c: char| c.is_ascii_uppercase() || c.is_ascii_digit())
                })
                .find(|word| is_status(word)),
            false => words
                .next()
                .filter(|word| is_status(word) && path.ends_with("ms") && path.contains(" (")),
        }
    };
    find_status_after_path(path).or_else(find_leading_status)
}

/// Phoenix's `Sent 500 in 12ms`.
fn find_phoenix_status(message: &str) -> Option<&str> {
    let head = message.strip_suffix('s')?.trim_suffix(['m', 'µ']);
    let digit_count = head.bytes().rev().take_while(u8::is_ascii_digit).count();
    let head = head[..head.len() - digit_count].strip_suffix(" in ")?;
    let (head, status) = head.split_at_checked(head.len().checked_sub(3)?)?;
    (head.ends_with("Sent ") && is_status(status)).then_some(status)
}

fn find_status_after_path(path: &str) -> Option<&str> {
    // Some put the client's address between the two.
    let leads_on = |word: &&str| {
        ["-", "->", "=>", "|", "responded", "returned", "with", "status", "status:", "from"]
            .contains(word)
            || word.trim_prefix('"').starts_with("HTTP/")
            || word.contains(':') && word.starts_with(|c: char| c.is_ascii_digit() || c == '[')
    };
    let mut words = path.split(' ').skip(1).skip_while(leads_on);
    let status = words.next()?.trim_prefix("status=").trim_suffix(',');
    is_status(status).then_some(())?;
    // `GET /path 512 ms`, `POST /bulk 500 documents`.
    let is_unit = |word: &str| {
        let word = word.trim_end_matches([',', '.']);
        let is_plural = word.ends_with('s') && !word.ends_with("ss");
        word == "B" || is_plural && word.chars().all(char::is_lowercase)
    };
    (!words.next().is_some_and(is_unit)).then_some(status)
}
