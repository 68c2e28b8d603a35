//! The one table of keys. Dispatch, the help bar, the help screen and `docs/keys.md` all read it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// Where a key applies. Several places are active at once, and the innermost wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Start,
    Overview,
    Evidence,
    Timeline,
    Fix,
    Investigation,
    Chaos,
    History,
    Learning,
    Typing,
    Confirming,
    General,
    Always,
}

impl Place {
    pub fn title(self) -> &'static str {
        match self {
            Self::Start => "Start screen",
            Self::Overview => "Overview",
            Self::Evidence => "Evidence",
            Self::Timeline => "Timeline",
            Self::Fix => "Fix",
            Self::Investigation => "During an investigation",
            Self::Chaos => "Chaos console",
            Self::History => "History",
            Self::Learning => "Learning view",
            Self::Typing => "While typing",
            Self::Confirming => "When asked to confirm",
            Self::General => "General",
            Self::Always => "At any time",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Open,
    Demo,
    Ask,
    Interrupt,
    Query,
    Previous,
    Next,
    Dismiss,
    Focus,
    Rerun,
    Edit,
    Copy,
    Approve,
    Reject,
    Revoke,
    Show(View),
    NextPane,
    PreviousPane,
    Zoom,
    RunMissed,
    Watch,
    Note,
    Mitigate,
    Resolve,
    Reopen,
    CopyStatus,
    Postmortem,
    HandOff,
    New,
    Inject(crate::domain::Fault),
    Lift,
    Restore,
    KillProviders,
    ForceFallback,
    AskAgain,
    Submit,
    NewLine,
    Older,
    Newer,
    SwitchLanguage,
    Yes,
    Cancel,
    Up,
    Down,
    PageUp,
    PageDown,
    Top,
    Bottom,
    Filter,
    Back,
    Chaos,
    History,
    Learning,
    Correct,
    LearnFromAll,
    RollBack,
    Zone,
    Freeze,
    Help,
    Quit,
    Break,
    Suspend,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum View {
    #[default]
    Overview,
    Evidence,
    Timeline,
    Fix,
}

pub struct Binding {
    pub place: Place,
    /// Their names, with spaces between.
    keys: &'static str,
    pub action: Action,
    /// Its word in the help bar; empty to leave it out.
    pub hint: &'static str,
    pub about: &'static str,
}

impl Binding {
    pub fn keys(&self) -> impl Iterator<Item = &'static str> {
        self.keys.split(' ')
    }
}

macro_rules! table {
    ($($place:ident { $($keys:literal => $action:expr, $hint:literal, $about:literal;)* })*) => {{
        use {Action::*, crate::domain::Fault};
        &[$($(Binding { place: Place::$place, keys: $keys, action: $action, hint: $hint, about: $about },)*)*]
    }};
}

/// Within a place, the help bar shows keys in this order for as long as they fit.
pub const TABLE: &[Binding] = table! {
    Start {
        "Enter" => Open, "investigate", "Investigate the chosen alert, or unfold the quiet ones";
        "Tab" => Ask, "ask", "Type a question; any letter but q starts one too";
        "Ctrl-D" => Demo, "demo", "Open the demo, on synthetic data";
        ":" => Query, "query", "Run your own PromQL or SPL";
    }
    Overview {
        "Enter" => Open, "evidence", "Open the chosen citation or suspect's evidence";
        "Right l" => Next, "citation", "Choose the next citation";
        "Left h" => Previous, "", "Choose the previous citation";
        "d" => Dismiss, "", "Dismiss the chosen suspect";
        "F" => Focus, "", "Ask again, with the chosen suspect as the focus";
    }
    Evidence {
        "Enter" => Open, "open", "Open the chosen evidence";
        "r" => Rerun, "rerun", "Run its query again, up to now";
        "e" => Edit, "edit", "Edit its query and run that";
        "y" => Copy, "copy", "Copy its query";
        "Right l" => Next, "", "Show the next evidence";
        "Left h" => Previous, "", "Show the previous evidence";
    }
    Timeline {
        "Enter" => Open, "open", "Open the step, or the evidence that it gathered";
    }
    Fix {
        "A" => Approve, "approve", "Approve the command and run it, after confirming";
        "X" => Reject, "reject", "Reject the command";
        "y" => Copy, "copy", "Copy the command";
        "Right l" => Next, "next", "Show the next proposal";
        "Left h" => Previous, "earlier", "Show the previous proposal";
    }
    Investigation {
        "x" => Interrupt, "stop", "Interrupt the running question";
        "b" => RunMissed, "run missed", "Run the queries that a recovered source missed";
        "a" => Ask, "ask", "Ask a follow-up";
        "Tab" => NextPane, "pane", "Go to the next pane";
        "c Ctrl-X" => Chaos, "chaos", "Open the chaos console";
        "p" => Postmortem, "postmortem", "Write the postmortem";
        ":" => Query, "query", "Run your own PromQL or SPL; the result joins the evidence";
        "n" => Note, "note", "Add a timed note, such as \"rolled back\"";
        "w" => Watch, "watch", "Start or stop watching: sweep again and again, with no model";
        "u" => CopyStatus, "status", "Copy a status update for chat";
        "M" => Mitigate, "mitigated", "Mark the incident mitigated";
        "R" => Resolve, "resolve", "Resolve it, and record the confirmed cause and fix";
        "O" => Reopen, "", "Reopen it";
        "o" => HandOff, "hand off", "Write a hand-off file for a colleague";
        "W" => Correct, "wrong", "Say that the answer was wrong, and what it really was";
        "V" => Revoke, "", "Revoke every grant to run actions, in every process";
        "1" => Show(View::Overview), "", "Show the findings and the answer";
        "2" => Show(View::Evidence), "", "Show the evidence";
        "3" => Show(View::Timeline), "", "Show the timeline";
        "4" => Show(View::Fix), "", "Show the proposed fix";
        "Shift-Tab" => PreviousPane, "", "Go to the previous pane";
        "z" => Zoom, "zoom", "Zoom the pane in or out";
        "N" => New, "", "Start a new investigation; this one stays in the history";
    }
    Chaos {
        "x" => Inject(Fault::Kill), "kill", "Refuse every call to the chosen source or provider";
        "h" => Inject(Fault::Hang), "hang", "Never answer its calls";
        "s" => Inject(Fault::Slow), "slow", "Answer its calls late";
        "f" => Inject(Fault::Flap), "flap", "Refuse and answer its calls in turn";
        "r" => Lift, "restore", "Lift its fault";
        "R" => Restore, "restore all", "Lift every fault";
        "a" => AskAgain, "ask again", "Ask the last question again";
        "P" => KillProviders, "kill models", "Take down every provider";
        "F" => ForceFallback, "fallback", "Take down the provider that would answer next";
        "c" => Back, "", "Close the console; its faults stay";
    }
    History {
        "Enter" => Open, "resume", "Resume the chosen investigation";
    }
    Learning {
        "x" => Interrupt, "stop", "Stop learning; the active profile stays as it is";
        "Enter" => Open, "learn", "Learn from the chosen run";
        "A" => LearnFromAll, "learn from all", "Learn from every run that is no demo";
        "W" => Correct, "wrong", "Say what the chosen run should have found";
        "B" => RollBack, "roll back", "Go back to the active profile's parent";
    }
    Typing {
        "Enter" => Submit, "done", "Send it";
        "Esc Ctrl-C" => Cancel, "cancel", "Cancel";
        "Tab" => SwitchLanguage, "PromQL/SPL", "Switch a query between PromQL and SPL";
        "Up" => Older, "earlier", "Recall an earlier entry";
        "Down" => Newer, "", "Recall a later entry";
        "Ctrl-J Alt-Enter" => NewLine, "new line", "Start a new line";
    }
    Confirming {
        "y" => Yes, "yes", "Go ahead";
        "n Esc Ctrl-C" => Cancel, "no", "Do nothing";
        "Down j" => Down, "read on", "Scroll down; y waits until you have seen the end";
        "Up k" => Up, "", "Scroll up";
    }
    General {
        "Esc" => Back, "back", "Clear the filter, leave the zoom, or go back";
        "/" => Filter, "filter", "Filter the list, the log lines or the series";
        "Up k" => Up, "", "Move up";
        "Down j" => Down, "", "Move down";
        "PageUp Ctrl-B" => PageUp, "", "Move a page up";
        "PageDown Ctrl-F Space" => PageDown, "", "Move a page down";
        "Home g" => Top, "", "Go to the top";
        "End G" => Bottom, "", "Go to the bottom";
        "H Ctrl-R" => History, "history", "Pick a past investigation";
        "L Ctrl-L" => Learning, "", "Open the learning view";
        "Ctrl-X" => Chaos, "", "Open the chaos console";
        "t Ctrl-T" => Zone, "", "Switch between UTC and local time";
        "Ctrl-S" => Freeze, "", "Freeze the screen and free the mouse, to select text";
        "q" => Quit, "quit", "Quit; `sentinel resume` carries on";
        "?" => Help, "keys", "Show or hide every key";
    }
    Always {
        "Ctrl-C" => Break, "", "Interrupt the running question, or else quit";
        "Ctrl-Z" => Suspend, "", "Suspend to the shell";
    }
};

/// The bindings of these places, in their order.
pub fn active(places: &[Place]) -> impl Iterator<Item = &'static Binding> {
    places.iter().flat_map(|place| TABLE.iter().filter(move |binding| binding.place == *place))
}

/// The first key of an action, for a sentence that mentions it.
pub fn of(action: Action) -> &'static str {
    let binding = TABLE.iter().find(|binding| binding.action == action);
    binding.and_then(|binding| binding.keys().next()).unwrap_or_default()
}

/// A key press, as the table spells it.
pub fn name(key: KeyEvent) -> String {
    let control = key.modifiers.contains(KeyModifiers::CONTROL);
    let base = match key.code {
        KeyCode::Char(' ') => "Space".to_owned(),
        KeyCode::Char(c) if control => c.to_uppercase().to_string(),
        KeyCode::Char(c) => c.to_string(),
        KeyCode::BackTab => "Shift-Tab".to_owned(),
        other => format!("{other:?}"),
    };
    match (control, key.modifiers.contains(KeyModifiers::ALT)) {
        (true, _) => format!("Ctrl-{base}"),
        (_, true) => format!("Alt-{base}"),
        _ => base,
    }
}
