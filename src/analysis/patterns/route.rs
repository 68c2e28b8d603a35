//! Converts request paths to routes, in which identifiers are wildcards.

use foldhash::{HashMap, HashSet};

use super::WILDCARD;

const MAX_SEGMENTS: usize = 8;
const MAX_SEGMENT_BYTES: usize = 32;
/// More distinct segments than this under one prefix are identifiers, such as slugs.
const MAX_SIBLINGS: usize = 24;

/// Appends the route of `target`, a path or a URL, to `route`.
pub(super) fn write_route(target: &str, route: &mut String) {
    let path = match target.strip_prefix('/') {
        Some(path) => path,
        None if let Some((_, url)) = target.split_once("://") => {
            url.split_once('/').map_or("", |(_, path)| path)
        }
        None => return,
    };
    let (mut start, mut has_identifier_byte, mut segment_count) = (0, false, 0);
    for (index, byte) in path.bytes().chain(*b"?").enumerate() {
        match byte {
            b'0'..=b'9' | b'@' | b'%' | 128.. => has_identifier_byte = true,
            b'/' | b'?' | b'#' | b';' | b'"' | b' ' => {
                let segment = &path[start..index];
                let is_version =
                    matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..]) && segment.len() < 5;
                let is_identifier =
                    has_identifier_byte && !is_version || segment.len() > MAX_SEGMENT_BYTES;
                route.push('/');
                route.push_str(if is_identifier { WILDCARD } else { segment });
                (start, has_identifier_byte, segment_count) = (index + 1, false, segment_count + 1);
                if byte != b'/' || segment_count == MAX_SEGMENTS {
                    break;
                }
            }
            _ => {}
        }
    }
}

/// Replaces high-cardinality segments with the wildcard. Each route is paired with its service.
pub(super) fn collapse_routes(routes: &mut [(&str, &mut String)]) {
    for depth in 1..=MAX_SEGMENTS {
        let find_segment = |route: &str| {
            let start = route.match_indices('/').nth(depth - 1)?.0 + 1;
            Some(start..route[start..].find('/').map_or(route.len(), |length| start + length))
        };
        let mut siblings: HashMap<_, HashSet<String>> = HashMap::default();
        for (service, route) in routes.iter() {
            if let Some(range) = find_segment(route) {
                let prefix = route[..range.start].to_owned();
                siblings.entry((*service, prefix)).or_default().insert(route[range].to_owned());
            }
        }
        for (service, route) in routes.iter_mut() {
            if let Some(range) = find_segment(route)
                && siblings[&(*service, route[..range.start].to_owned())].len() > MAX_SIBLINGS
            {
                route.replace_range(range, WILDCARD);
            }
        }
    }
}
