//! Settles what a question is about: its time, its page and its scope.

use anyhow::{Result, bail, ensure};
use chrono::{SubsecRound, TimeDelta, Utc};
use futures::future::join_all;

use super::Workspace;
use crate::{
    domain::{
        Alert, AlertState, Capability, Data, EventKind, Inquiry, Investigation, Labels, Masked,
        Query, Redact, Request, Scope, Timestamp, Update, Window, clip, pairs,
    },
    mask::is_placeholder_in,
    store::new_investigation_id,
};

const MAX_QUESTION_BYTES: usize = 16 << 10;
const TITLE_CHARS: usize = 100;

impl Workspace {
    /// Incident time: the wall clock only on live sources.
    pub fn now(&self) -> Timestamp {
        let recorded = self.scenario.as_ref().map(|scenario| scenario.window.end);
        let frozen =
            || self.journal().read(Investigation::window).filter(|_| !self.setup.origin.is_live());
        self.setup
            .at
            .or(recorded)
            .or_else(|| frozen().map(|window| window.end))
            .unwrap_or_else(|| Utc::now().trunc_subsecs(0))
    }

    /// Ends now. A follow-up keeps the start that it had, and with it the healthy baseline.
    pub fn window(&self) -> Window {
        let usual =
            || TimeDelta::from_std(self.setup.config.limits.window).unwrap_or(TimeDelta::MAX);
        let recorded = self.scenario.as_ref().map(|scenario| scenario.window.length());
        let window =
            Window::ending(self.now(), self.setup.since.or(recorded).unwrap_or_else(usual));
        let earlier = self
            .journal()
            .read(Investigation::window)
            .filter(|earlier| window.end - earlier.end < TimeDelta::days(1));
        Window {
            start: earlier.map_or(window.start, |earlier| earlier.start.min(window.start)),
            ..window
        }
    }

    pub fn scope(&self) -> Scope {
        let asked =
            || self.journal().read(|state| state.inquiry().map(|inquiry| inquiry.scope.clone()));
        self.requested_scope
            .clone()
            .or_else(asked)
            .unwrap_or_else(|| self.setup.config.scope.clone())
    }

    /// Returns a workspace whose next question is about `labels`, within the configured scope.
    pub fn with_scope(&self, labels: Labels) -> Result<Self> {
        let mut scope = self.setup.config.scope.clone();
        ensure!(
            scope.is_consistent_with(&labels),
            "the scope `{}` contradicts the configured scope `{scope}`",
            pairs(&labels)
        );
        scope.0.extend(labels);
        let mut workspace = self.clone();
        workspace.requested_scope = Some(scope);
        Ok(workspace)
    }

    /// A request over the current window and scope.
    pub fn request(&self, query: Query) -> Request {
        Request { query, window: self.window(), scope: self.scope() }
    }

    /// The alerts of every source, and why some may be missing.
    pub async fn pages(&self) -> (Vec<Alert>, Vec<String>) {
        let request = self.request(Query::Alerts);
        let sources = self.collector().sources(Capability::Alerts);
        let (mut alerts, mut problems) = (Vec::<Alert>::new(), Vec::new());
        for seen in
            join_all(sources.iter().map(|source| self.collector().observe(source, request.clone())))
                .await
        {
            problems
                .extend(seen.outcome.reason().map(|reason| format!("{}: {reason}", seen.source)));
            if let Data::Alerts(found) = seen.into_inner().data {
                alerts.extend(found);
            }
        }
        (crate::domain::merge_alerts(&alerts), problems)
    }

    /// Records the question, and starts the investigation if this is its first.
    pub async fn inquire(&self, question: &str, page: Option<Alert>) -> Result<Inquiry> {
        ensure!(
            question.len() <= MAX_QUESTION_BYTES,
            "the question is longer than the limit of 16 KiB"
        );
        let earlier = self.journal().read(|state| state.inquiry().cloned());
        let earlier = earlier.filter(|_| self.requested_scope.is_none());
        let page = match (page, &earlier, &self.setup.alert) {
            (Some(page), ..) => Some(page),
            (None, Some(earlier), _) => earlier.page.clone(),
            (None, None, Some(name)) => self.page_named(name).await?,
            (None, None, None) => {
                self.scenario.as_ref().and_then(|scenario| scenario.framing.page.clone())
            }
        };
        let page = Masked::new(page, self.journal().masker()).into_inner();
        let mut scope = match (&page, earlier) {
            (Some(page), earlier)
                if earlier.as_ref().is_none_or(|earlier| earlier.page.as_ref() != Some(page)) =>
            {
                Scope::of(&page.labels).into_focus()
            }
            (_, earlier) => earlier.map(|earlier| earlier.scope).unwrap_or_default(),
        };
        // A placeholder matches nothing at the source, and every result would look empty.
        scope.0.retain(|name, value| {
            let usable = !is_placeholder_in(value);
            let name = name.trim_start_matches(Scope::FOCUS_PREFIX);
            if !usable {
                self.tell(Update::Notice(format!("The alert's `{name}` is masked, so it does not narrow the scope; give it with --scope.")));
            }
            usable
        });
        let explicit = self.requested_scope.as_ref().unwrap_or(&self.setup.config.scope);
        if *explicit != explicit.without_namespace() {
            scope = scope.without_focus();
        }
        scope.0.extend(explicit.0.clone());
        let alert = page.as_ref().map(|page| &page.name).or(self.setup.alert.as_ref());
        let question = match (question.trim(), alert, &self.scenario) {
            ("", Some(alert), _) => format!("{alert} is firing. What is the cause?"),
            ("", None, Some(scenario)) => scenario.question.clone(),
            ("", None, None) => "What is wrong, and what is the cause?".to_owned(),
            (typed, ..) => typed.to_owned(),
        };
        let has_more = self
            .scenario
            .as_ref()
            .map_or(self.setup.origin.is_live(), |scenario| scenario.framing.may_widen);
        let may_widen = self.setup.since.is_none() && has_more;
        let mut inquiry = Inquiry { question, page, scope, window: self.window(), may_widen };
        inquiry.redact(self.journal().masker());
        let page = inquiry.page.as_ref().map(|page| page.name.as_str());
        self.start(page.unwrap_or(&inquiry.question));
        for suspect in &self.setup.dismissed {
            if !self.journal().read(|state| state.dismissed.contains(suspect)) {
                let (suspect, when) = (suspect.clone(), self.now());
                self.journal().emit(EventKind::Dismissed { suspect, when });
            }
        }
        self.journal().emit(EventKind::Asked(inquiry.clone()));
        Ok(inquiry)
    }

    /// Gives the investigation its id and title, unless it has them.
    pub fn start(&self, title: &str) {
        if self.journal().read(|state| state.id.is_some()) {
            return;
        }
        let title = self.scenario.as_ref().map_or(title, |scenario| &scenario.title);
        // Before it is cut: half a secret matches no rule.
        let title = self.journal().masker().mask(title);
        self.journal().emit(EventKind::Started {
            id: new_investigation_id(),
            title: clip(title.lines().next().unwrap_or_default(), TITLE_CHARS).into_owned(),
            origin: self.setup.origin.clone(),
            profile: self.agent.profile.version,
        });
    }

    /// With the alert source down, the investigation goes on with the name alone.
    pub async fn page_named(&self, name: &str) -> Result<Option<Alert>> {
        let (alerts, problems) = self.pages().await;
        let named: Vec<_> =
            alerts.iter().filter(|alert| alert.name.eq_ignore_ascii_case(name)).collect();
        let rank = |alert: &Alert| (alert.state == AlertState::Firing, alert.starts_at);
        let Some(best) = named.iter().max_by_key(|alert| rank(alert)) else {
            if problems.is_empty() && !alerts.is_empty() {
                let mut known: Vec<_> = alerts.iter().map(|alert| alert.name.as_str()).collect();
                known.sort_unstable();
                known.dedup();
                bail!(
                    "--alert: no alert is named `{name}`; there are: {}",
                    clip(&known.join(", "), 400)
                );
            }
            return Ok(None);
        };
        let elsewhere = named.iter().find(|alert| {
            alert.state == best.state && Scope::of(&alert.labels) != Scope::of(&best.labels)
        });
        if let Some(other) = elsewhere {
            bail!(
                "--alert: {name} is raised in several places, such as `{}` and `{}`; choose one with --scope LABEL=VALUE, or over MCP with `scope`",
                Scope::of(&best.labels),
                Scope::of(&other.labels)
            );
        }
        Ok(Some((*best).clone()))
    }
}
