//! The first few of a stream, by a key, in bounded memory.

pub struct Best<K, T> {
    items: Vec<(K, T, usize)>,
    most: usize,
    most_bytes: usize,
    bytes: usize,
    /// How many have been offered.
    pub seen: u64,
    /// Whether the first `kept` items are sorted, and others have been dropped for being later.
    kept: Option<usize>,
}

impl<K: Ord, T> Best<K, T> {
    pub fn new(most: usize, most_bytes: usize) -> Self {
        Self { items: Vec::new(), most, most_bytes, bytes: 0, seen: 0, kept: None }
    }

    /// `make` is called only if the item may be among the first.
    pub fn offer(&mut self, key: K, bytes: usize, make: impl FnOnce() -> T) {
        self.seen += 1;
        let last = self.kept.and_then(|kept| self.items.get(kept.checked_sub(1)?));
        if last.is_some_and(|(last, ..)| key >= *last) {
            return;
        }
        self.items.push((key, make(), bytes));
        self.bytes += bytes;
        if self.items.len() / 2 > self.most || self.bytes / 2 > self.most_bytes {
            self.prune();
        }
    }

    pub fn merge(&mut self, mut other: Self) {
        other.prune();
        let seen = self.seen + other.seen;
        for (key, item, bytes) in other.items {
            self.offer(key, bytes, || item);
        }
        self.seen = seen;
    }

    pub fn into_sorted(mut self) -> Vec<T> {
        self.prune();
        self.items.into_iter().map(|(_, item, _)| item).collect()
    }

    fn prune(&mut self) {
        self.items.sort_by(|(one, ..), (other, ..)| one.cmp(other));
        let mut kept = 0;
        self.bytes = 0;
        for (.., bytes) in self.items.iter().take(self.most) {
            if kept > 0 && self.bytes + bytes > self.most_bytes {
                break;
            }
            (kept, self.bytes) = (kept + 1, self.bytes + bytes);
        }
        if kept < self.items.len() {
            self.items.truncate(kept);
            self.kept = Some(kept);
        }
    }
}
