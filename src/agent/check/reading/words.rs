//! The English that the check understands. Lists are words parted by spaces.

use std::{collections::HashMap, sync::LazyLock};

use rust_stemmers::{Algorithm, Stemmer};

pub use crate::analysis::naming::words as parts;

pub fn among(word: &str, list: &str) -> bool {
    !word.is_empty() && list.contains(word) && list.split(' ').any(|listed| listed == word)
}

/// The start that a word shares with its other forms, to be looked for in evidence.
pub fn stem(word: &str) -> String {
    let stem = Stemmer::create(Algorithm::English).stem(word);
    stem.trim_suffix('i').to_owned()
}

/// Whether `needle` stands in `text` as whole words: `cart` is not in `cart-db`'s `carts`.
pub fn stands_in(text: &str, needle: &str) -> bool {
    let solid = |c: char| c.is_alphanumeric();
    text.match_indices(needle).any(|(at, _)| {
        let joined_before = text[..at].ends_with(solid) && needle.starts_with(solid);
        let joined_after = text[at + needle.len()..].starts_with(solid) && needle.ends_with(solid);
        !joined_before && !joined_after
    })
}

/// What a number measures, as a set.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Topics(u32);

const TOPICS: [&str; 16] = [
    "error errors err failure failures failed failing fail fails 5xx exception exceptions fatal",
    "warning warnings warn",
    "line lines entries messages occurrences events",
    "request requests req reqs traffic throughput calls call rps qps workload spans invocations",
    "latency latencies duration durations slow slower slowed took takes lag delay wait rtt",
    "alert alerts",
    "change changes deploy deploys deployment deployments",
    "cpu throttled throttling cores",
    "memory mem rss heap ram",
    "disk filesystem fs storage volume inodes",
    "network bandwidth packets receive transmit rx tx",
    "connection connections conn conns pool sockets",
    "restart restarts restarted",
    "queue backlog queued",
    "availability success successful",
    "series targets patterns rules rows",
];

static TOPIC_OF: LazyLock<HashMap<&str, Topics>> = LazyLock::new(|| {
    let words = |(bit, list): (usize, &'static str)| {
        list.split(' ').map(move |word| (word, Topics(1 << bit)))
    };
    TOPICS.into_iter().enumerate().flat_map(words).collect()
});

impl Topics {
    pub const NONE: Self = Self(0);
    pub const ERRORS: Self = Self(1);
    pub const WARNINGS: Self = Self(1 << 1);
    pub const LINES: Self = Self(1 << 2);
    pub const TRAFFIC: Self = Self(1 << 3);
    pub const LATENCY: Self = Self(1 << 4);
    pub const ALERTS: Self = Self(1 << 5);
    pub const CHANGES: Self = Self(1 << 6);
    pub const CPU: Self = Self(1 << 7);
    pub const ITEMS: Self = Self(1 << 15);

    pub fn of(text: &str) -> Self {
        let parts = parts(text);
        let topics = parts
            .iter()
            .filter_map(|part| TOPIC_OF.get(part.as_str()))
            .fold(Self::NONE, |all, one| all | *one);
        let timed = parts.array_windows().any(|[a, b]| a == "response" && among(b, "time times"));
        if timed { topics | Self::LATENCY } else { topics }
    }

    /// "Request latency" and "failed requests" are not about traffic.
    pub fn narrowed(self) -> Self {
        let general = (Self::TRAFFIC | Self::LINES | Self::CHANGES | Self::ITEMS).0;
        if self.0 & !general == 0 { self } else { Self(self.0 & !general) }
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether they can be about the same thing.
    pub fn admits(self, other: Self) -> bool {
        self.is_empty() || other.is_empty() || self.meets(other)
    }

    pub fn or(self, fallback: Self) -> Self {
        if self.is_empty() { fallback } else { self }
    }
}

impl std::ops::BitOr for Topics {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// `p99` and `99th` are 990.
pub fn percentile(word: &str) -> Option<u32> {
    let digits = word.strip_prefix('p').or_else(|| word.strip_suffix("th"))?;
    let value: f64 = digits.parse().ok().filter(|value| (50.0..1000.0).contains(value))?;
    Some(if value > 100.0 { value } else { value * 10.0 }.round() as u32)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Up,
    Down,
    Flat,
    /// It moved, and came back.
    Back,
    /// Either way.
    Moved,
}

pub fn direction(word: &str) -> Option<Direction> {
    const UP: &str = "rose rise rises risen rising increase increased increases increasing jump \
        jumped jumps spike spiked spikes spiking climb climbed climbs climbing grew grow grows \
        growing grown growth surge surged surges surging soared shot ballooned elevated higher \
        slower slowed doubled tripled quadrupled raised skyrocketed";
    const DOWN: &str = "fell fall falls fallen falling drop dropped drops dropping decrease \
        decreased decreases decreasing decline declined declining dipped dip plunged plummeted \
        sank shrank collapsed halved reduced lowered lower faster";
    const FLAT: &str = "flat steady stable unchanged constant unaffected";
    let lists = [
        (UP, Direction::Up),
        (DOWN, Direction::Down),
        (FLAT, Direction::Flat),
        ("recovered", Direction::Back),
        ("moved shifted deviated", Direction::Moved),
    ];
    lists.into_iter().find(|(list, _)| among(word, list)).map(|(_, direction)| direction)
}

pub fn multiple(word: &str) -> Option<f64> {
    let multiples = [("doubled", 2.0), ("tripled", 3.0), ("quadrupled", 4.0), ("halved", 0.5)];
    multiples.into_iter().find(|multiple| multiple.0 == word).map(|multiple| multiple.1)
}

/// Something that happens or holds: the words that assert it, and the text that shows it.
pub struct Happening {
    said: &'static str,
    pub shown: &'static [&'static str],
}

const HAPPENINGS: [Happening; 14] = [
    Happening { said: "firing", shown: &["firing"] },
    Happening { said: "fired", shown: &["firing", "resolved", "silenced", "inhibited"] },
    Happening { said: "resolved cleared", shown: &["resolved"] },
    Happening { said: "silenced", shown: &["silenced"] },
    Happening { said: "pending", shown: &["pending"] },
    Happening {
        said: "deploy deploys deployed deployment rollout rolled released redeployed",
        shown: &["deploy", "roll", "releas", "image", "version"],
    },
    Happening {
        said: "restarted restarting",
        shown: &["restart", "start", "crashloop", "back-off"],
    },
    Happening {
        said: "crashed crashing crashes crashloop crash-looping",
        shown: &["crash", "panic", "kill", "fatal", "exit", "back-off", "segf"],
    },
    Happening {
        said: "oom oomkilled oom-killed out-of-memory",
        shown: &["oom", "out of memory", "outofmemory"],
    },
    Happening {
        said: "timeout timeouts timed timing",
        shown: &["timeout", "timed out", "deadline", "time out"],
    },
    Happening { said: "deadlock deadlocks deadlocked", shown: &["deadlock"] },
    Happening { said: "refused refusing", shown: &["refus", "reject"] },
    Happening { said: "expired", shown: &["expir"] },
    Happening { said: "evicted", shown: &["evict"] },
];

pub fn happening(word: &str) -> Option<&'static Happening> {
    HAPPENINGS.iter().find(|happening| among(word, happening.said))
}

/// Conditions that no movement of a series shows by itself.
pub const CONDITIONS: &str = "exhausted saturated full down leaking overloaded unhealthy healthy \
    broken dead unreachable unavailable stuck corrupted";

pub const NEGATIONS: &str = "no not never none nothing neither nor without cannot";

pub const HEDGES: &str = "may might could likely probably possibly perhaps maybe seems seem \
    suggests suggest suggesting suspect suspected think believe presumably unlikely plausibly \
    hypothesis if would unless whether apparently";

pub const ADVICE: &str = "should consider recommend recommended advise must please let's";

pub const IMPERATIVES: &str = "check restart roll rollback revert scale increase raise reduce \
    lower investigate verify confirm inspect review look run monitor watch add remove disable \
    enable set try page escalate contact ask follow open see use keep make ensure drain stop kill \
    fix apply compare examine tune wait free delete clear rotate renew fail do don't avoid search \
    query find identify restore redeploy update upgrade bump limit pause notify consult rerun";

pub const ADVICE_HEADINGS: &str = "next recommendation recommendations recommended suggested \
    mitigation mitigations remediation action actions fix steps runbook runbooks advice try do";

pub const HISTORY: &str = "previous previously past earlier prior before last similar history \
    historical ago recurrence recurring again resembles once";

/// Words that assert nothing by themselves.
pub const FILLER: &str = "a an the of in on at to for from by with and or is are was were be been \
    being has have had it its this that these those there their they as also which who than then \
    any all some both each other same such very only just still now currently so but while during \
    over within across into per about around since between after before we i our 's show shows \
    showed shown showing see seen found find logs log logged logging report reports reported \
    record records recorded contain contains say says said service services evidence sign signs \
    data window period time times recent recently new observed detected appear appears appeared \
    occurred present did does do either at-all whatsoever related relevant matching results \
    result returned search query metrics metric level last past hour minutes incident made \
    happened took place active visible significant notable according emitted produced \
    investigation examined examining source one";

/// Words that may stand before "service" or "latency" without being a name.
pub const QUALIFIERS: &str = "average mean median peak max maximum min minimum total overall high \
    higher highest low lower lowest tail elevated increased current baseline normal usual typical \
    upstream downstream affected failing slow dependent calling backend database db server client \
    http grpc api container pod node process application app response percentile own self resident \
    more fewer many most several multiple repeated frequent numerous first second another every \
    user customer external internal single whose where when because however meanwhile also \
    additionally finally notably today here no not reported measured end-to-end impacted primary \
    main root critical severe heavy sustained sudden sharp large big significant excessive free \
    used available open idle inbound outbound incoming outgoing read write system host cluster \
    saw sees hit hits reached returned returning threw throws throwing caused causing experienced \
    experiencing suffered handled served serving pushed drove driving indicates indicating \
    confirm confirms reveal reveals gave getting got raising using consumed consuming unhealthy \
    healthy faulty noisy culprit suspect";
