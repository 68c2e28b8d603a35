//! A number with the part that it plays in its sentence.

use super::{
    amounts::{Amount, Dimension},
    tokens::{Kind, Token},
    words::{self, Direction, Topics},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Any,
    Before,
    After,
    /// Of a run that changed, both sides taken together.
    Whole,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stat {
    Any,
    Peak,
    Low,
    Average,
    /// How many times something happened.
    Count,
    /// "by 200 ms", "up 40%".
    Difference,
    /// The 120 of "42 of 120".
    Whole,
    /// "for 20 minutes", "20 minutes ago".
    Elapsed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bound {
    Exact,
    About,
    Above,
    Below,
}

#[derive(Debug, Clone)]
pub struct Figure {
    pub text: String,
    pub amount: Amount,
    pub phase: Phase,
    pub stat: Stat,
    pub bound: Bound,
    /// The word that follows it.
    pub noun: String,
    pub topics: Topics,
    pub percentile: Option<u32>,
}

const ABOUT: &str = "about around roughly approximately approx nearly almost ~ ≈ some near circa";
const SKIPPED: &str = "a an the of at its their was were is are : = just only than least most well \
    level value been has had have stayed remained . (";

/// The figure that the token at `at` is, if it is one.
pub fn read(tokens: &[Token], at: usize) -> Option<Figure> {
    let token = &tokens[at];
    let multiple =
        words::multiple(token.word()).map(|times| Amount::exactly(times, Dimension::Times));
    let mut figure = Figure {
        text: token.text.clone(),
        bound: if multiple.is_some() { Bound::About } else { Bound::Exact },
        amount: token.amount().cloned().or(multiple)?,
        phase: Phase::Any,
        stat: Stat::Any,
        noun: tokens.get(at + 1).map_or("", Token::word).to_owned(),
        topics: Topics::NONE,
        percentile: None,
    };
    figure.read_before(&tokens[..at], &tokens[at + 1..]);
    figure.read_after(&tokens[at + 1..]);
    Some(figure)
}

impl Figure {
    fn read_before(&mut self, before: &[Token], after: &[Token]) {
        let lasts = self.amount.is(Dimension::Seconds) && self.amount.value() >= 60.0;
        let mut nearest = true;
        for (at, token) in before.iter().enumerate().rev().take(7) {
            let earlier = |list: &str| at > 0 && before[at - 1].among(list);
            match token.word() {
                _ if token.among(ABOUT) && self.bound == Bound::Exact => {
                    self.bound = Bound::About;
                    continue;
                }
                "for" | "last" | "past" | "within" | "over" | "in" | "previous"
                    if lasts && nearest =>
                {
                    self.stat = Stat::Elapsed;
                    return;
                }
                "above" | "over" | "exceeded" | "exceeding" | "exceeds" | "more" | ">" | "≥"
                | "past" | "beyond" | "least" | "topped" | "crossed"
                    if nearest =>
                {
                    self.bound = Bound::Above
                }
                "below" | "under" | "less" | "fewer" | "<" | "≤" | "most" if nearest => {
                    self.bound = Bound::Below;
                }
                "of" | "/"
                    if nearest
                        && (earlier("out") || at > 0 && before[at - 1].amount().is_some()) =>
                {
                    self.stat = Stat::Whole;
                    return;
                }
                "of" if earlier("factor") => self.amount.units = vec![(Dimension::Times, 1.0)],
                "to" if earlier("up") && !(at > 1 && is_motion(&before[at - 2])) => {
                    self.stat = Stat::Peak;
                    return;
                }
                "between" => self.bound = Bound::About,
                "and" | "-" | "–" if nearest && at > 0 && before[at - 1].amount().is_some() => {
                    if token.word() != "and" || at > 1 && before[at - 2].among("between") {
                        self.bound = Bound::About;
                    }
                    return;
                }
                "from" | "baseline" | "normal" | "normally" | "usual" | "usually"
                | "previously" | "before" | "earlier" | "typical" => {
                    return self.phase = Phase::Before;
                }
                "to" if earlier("compared relative close") => return,
                "to" | "→" | "now" | "currently" | "current" | "after" | "during" | "latest" => {
                    return self.phase = Phase::After;
                }
                "is" | "are" if nearest => self.phase = Phase::After,
                "peak" | "peaked" | "peaking" | "peaks" | "max" | "maximum" | "highest"
                | "topping" => {
                    self.stat = Stat::Peak;
                }
                "high" if nearest => self.stat = Stat::Peak,
                "min" | "minimum" | "lowest" | "bottomed" => self.stat = Stat::Low,
                "low" if nearest => self.stat = Stat::Low,
                "average" | "averaged" | "averaging" | "averages" | "avg" | "mean" | "median"
                    if nearest =>
                {
                    self.stat = Stat::Average;
                }
                "by" | "+" | "-" | "−"
                    if nearest && !after.first().is_some_and(|next| next.among("→")) =>
                {
                    self.stat = Stat::Difference;
                    return;
                }
                _ if nearest
                    && self.bound != Bound::Above
                    && self.bound != Bound::Below
                    && is_shift(token) =>
                {
                    let placed = before[at + 1..].iter().any(|between| between.among("at :"));
                    if !placed {
                        self.stat = Stat::Difference;
                    }
                    return;
                }
                _ if token.among(SKIPPED) => {}
                _ if token.kind == Kind::Word && !token.among("and but while with") => {
                    nearest = false
                }
                _ => return,
            }
        }
    }

    fn read_after(&mut self, after: &[Token]) {
        let Some(next) = after.first() else { return };
        let second = after.get(1);
        let compares = |token: &Token| {
            is_shift(token) || token.among("more less as its the above over below baseline normal")
        };
        let lasts = self.amount.is(Dimension::Seconds);
        let long = lasts && self.amount.value() >= 60.0;
        match next.word() {
            "times" if self.stat == Stat::Difference || second.is_some_and(compares) => {
                self.amount.units = vec![(Dimension::Times, 1.0)];
            }
            "times" | "occurrences" => self.stat = Stat::Count,
            "ago" | "later" | "window" if lasts => self.stat = Stat::Elapsed,
            "before" | "after" | "earlier" | "prior" | "behind" if long => {
                self.stat = Stat::Elapsed
            }
            "before" | "earlier" | "baseline" | "previously" | "normally"
                if self.phase == Phase::Any =>
            {
                self.phase = Phase::Before;
            }
            "→" => self.phase = Phase::Before,
            "after" | "afterwards" | "now" if self.phase == Phase::Any => self.phase = Phase::After,
            "peak" => self.stat = Stat::Peak,
            "on" if second.is_some_and(|word| word.among("average")) => self.stat = Stat::Average,
            "-" | "–" if second.is_some_and(|word| word.amount().is_some()) => {
                self.bound = Bound::About
            }
            "+" => self.bound = Bound::Above,
            "increase" | "rise" | "jump" | "drop" | "decrease" | "higher" | "lower" | "slower"
            | "faster" | "more" | "less" | "fewer" | "growth" => self.stat = Stat::Difference,
            _ => {}
        }
        // "0 of 140 before", "12 times before".
        let mut counted =
            after.iter().take(4).take_while(|it| it.kind != Kind::Mark && !it.among("and but to"));
        if self.amount.is_bare() && self.phase == Phase::Any && counted.any(|it| it.among("before"))
        {
            self.phase = Phase::Before;
        }
        if self.amount.is(Dimension::Times) {
            (self.stat, self.phase) = (Stat::Any, Phase::Any);
        }
    }

    /// Whether `value`, in the figure's own unit, is what it says.
    pub fn agrees(&self, value: f64) -> bool {
        let Amount { number, rounding, .. } = self.amount;
        let counted = self.amount.is_bare() && value.fract() == 0.0;
        let slack = rounding.max(if counted { 0.0 } else { number * 0.01 }) * (1.0 + 1e-9);
        match self.bound {
            Bound::Exact => (value.abs() - number).abs() <= slack,
            Bound::About => (value.abs() - number).abs() <= slack.max(number * 0.12),
            Bound::Above => value >= number,
            Bound::Below => value <= number,
        }
    }

    pub fn is_bound(&self) -> bool {
        matches!(self.bound, Bound::Above | Bound::Below)
    }
}

fn is_shift(token: &Token) -> bool {
    token.among("up down") || is_motion(token) && !token.among("went go gone")
}

fn is_motion(token: &Token) -> bool {
    token.among("went go gone")
        || matches!(words::direction(token.word()), Some(Direction::Up | Direction::Down))
}
