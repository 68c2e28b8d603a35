//! Positions in content that may be huge: only what is on screen is ever laid out.
//! A move is applied at the next frame, which is when the size of things is known.

use std::ops::Range;

use super::Line;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Move {
    By(isize),
    Pages(isize),
    To(usize),
}

impl Move {
    pub const END: Self = Self::To(usize::MAX);

    fn distance(self, height: usize) -> isize {
        match self {
            Self::By(lines) => lines,
            Self::Pages(pages) => pages * height.saturating_sub(1).max(1) as isize,
            Self::To(_) => 0,
        }
    }
}

/// Entries that each take some lines, laid out when they are asked for.
#[derive(Default)]
pub struct Page<'a>(Vec<Section<'a>>);

type Section<'a> = (usize, Box<dyn Fn(usize) -> Vec<Line> + 'a>);

impl<'a> Page<'a> {
    pub fn lines(&mut self, lines: Vec<Line>) {
        self.entries(lines.len(), move |index| vec![lines[index].clone()]);
    }

    pub fn line(&mut self, line: impl Into<Line>) {
        self.lines(vec![line.into()]);
    }

    pub fn gap(&mut self) {
        self.line(Line::default());
    }

    pub fn entries(&mut self, count: usize, lay_out: impl Fn(usize) -> Vec<Line> + 'a) {
        self.0.push((count, Box::new(lay_out)));
    }

    pub fn each<T: 'a>(&mut self, items: Vec<T>, lay_out: impl Fn(&T) -> Vec<Line> + 'a) {
        self.entries(items.len(), move |index| lay_out(&items[index]));
    }

    fn count(&self) -> usize {
        self.0.iter().map(|(count, _)| count).sum()
    }

    fn entry(&self, mut index: usize) -> Vec<Line> {
        for (count, lay_out) in &self.0 {
            match index.checked_sub(*count) {
                Some(rest) => index = rest,
                None => return lay_out(index),
            }
        }
        Vec::new()
    }
}

pub struct Visible {
    pub lines: Vec<Line>,
    pub more_above: bool,
    pub more_below: bool,
}

#[derive(Default)]
pub struct Scroll {
    entry: usize,
    /// Within that entry.
    line: usize,
    pending: Option<Move>,
}

impl Scroll {
    pub fn request(&mut self, movement: Move) {
        self.pending = Some(movement);
    }

    pub fn view(&mut self, page: &Page, height: usize) -> Visible {
        let movement = self.pending.take().unwrap_or(Move::By(0));
        if let Move::To(entry) = movement {
            (self.entry, self.line) = (entry, 0);
        }
        self.shift(page, movement.distance(height));
        let mut lines = self.lines(page, height + 1);
        if lines.len() < height && (self.entry, self.line) != (0, 0) {
            self.shift(page, lines.len() as isize - height as isize);
            lines = self.lines(page, height + 1);
        }
        let more_below = lines.len() > height;
        lines.truncate(height);
        Visible { lines, more_above: (self.entry, self.line) != (0, 0), more_below }
    }

    fn shift(&mut self, page: &Page, distance: isize) {
        let count = page.count();
        self.entry = self.entry.min(count);
        let mut line = self.line as isize + distance;
        while line < 0 && self.entry > 0 {
            self.entry -= 1;
            line += page.entry(self.entry).len() as isize;
        }
        while line > 0 && self.entry < count {
            let length = page.entry(self.entry).len() as isize;
            if line < length {
                break;
            }
            (self.entry, line) = (self.entry + 1, line - length);
        }
        self.line = if self.entry < count { line.max(0) as usize } else { 0 };
    }

    fn lines(&self, page: &Page, most: usize) -> Vec<Line> {
        let entries = (self.entry..page.count()).flat_map(|index| page.entry(index));
        entries.skip(self.line).take(most).collect()
    }
}

/// A choice in a list. Once the user has made it, it stays on its item while the list changes.
pub struct Picker<K> {
    pub chosen: Option<K>,
    index: usize,
    offset: usize,
    held: bool,
    pending: Option<Move>,
}

impl<K> Default for Picker<K> {
    fn default() -> Self {
        Self { chosen: None, index: 0, offset: 0, held: false, pending: None }
    }
}

impl<K: Clone + PartialEq> Picker<K> {
    pub fn request(&mut self, movement: Move) {
        self.pending = Some(movement);
    }

    pub fn choose(&mut self, key: K) {
        (self.chosen, self.held) = (Some(key), true);
    }

    /// Lets the choice go back to the list's resting place.
    pub fn release(&mut self) {
        self.held = false;
    }

    pub fn index(&self) -> usize {
        self.index
    }

    /// Settles the choice, which is `resting` until the user moves it.
    pub fn settle(&mut self, keys: &[K], resting: usize, height: usize) {
        let last = keys.len().saturating_sub(1);
        let found = || keys.iter().position(|key| Some(key) == self.chosen.as_ref());
        self.index = if self.held { found().unwrap_or(self.index) } else { resting }.min(last);
        if let Some(movement) = self.pending.take() {
            self.held = true;
            self.index = match movement {
                Move::To(index) => index,
                _ => self.index.saturating_add_signed(movement.distance(height)),
            }
            .min(last);
        }
        self.chosen = keys.get(self.index).cloned();
    }

    /// Settles the choice, and returns the part of the list that is in view.
    pub fn view(&mut self, keys: &[K], resting: usize, height: usize) -> Range<usize> {
        self.settle(keys, resting, height);
        let lowest = (self.index + 1).saturating_sub(height.max(1));
        self.offset = self.offset.clamp(lowest, self.index).min(keys.len().saturating_sub(height));
        self.offset..keys.len().min(self.offset + height)
    }
}
