//! Alertmanager, its webhook, and PagerDuty.

use chrono::{TimeDelta, Utc};
use sentinel::{
    config::{Section, SourceConfig},
    domain::{AlertState, Query, Window},
    mask::Masker,
    sources::alertmanager::{Alertmanager, Silence, parse_webhook},
};
use serde_json::{Value, json};
use wiremock::{Mock, Request, matchers::path};

use super::{assert_holds, backend, data, json_reply, last_hour, parameters, scoped, serving};
use crate::support::{
    User,
    servers::{Server, curl},
};

#[test]
fn a_webhook_gives_the_firing_alert_first_with_no_end() {
    let alert = |name, status, end| json!({"status": status, "labels": {"alertname": name}, "startsAt": "2027-01-02T03:00:00Z", "endsAt": end});
    let alerts = [
        alert("Old", "resolved", "2027-01-02T03:05:00Z"),
        alert("New", "firing", "0001-01-01T00:00:00Z"),
    ];
    let webhook =
        parse_webhook(&json!({"alerts": alerts, "truncatedAlerts": 3}).to_string()).unwrap();
    let seen: Vec<_> = webhook.alerts.iter().map(|it| (&*it.name, it.ended_at.is_some())).collect();
    assert_eq!((seen, webhook.truncated), (vec![("New", false), ("Old", true)], 3));
    assert!(parse_webhook(r#"{"alerts": []}"#).is_err());
}

#[tokio::test]
#[ignore = "needs Alertmanager"]
async fn live_alertmanager_shows_scope_silences_and_its_lack_of_history() {
    let server = Server::alertmanager();
    let alerts =
        json!(["prod", "staging"].map(|env| json!({"labels": {"alertname": "Down", "env": env}})));
    curl(&["--json", &alerts.to_string(), &format!("{}/api/v2/alerts", server.url)]).unwrap();
    let (source, request) =
        (backend(&server.source("alertmanager")), scoped(last_hour(Query::Alerts), "env", "prod"));
    let found = data!(Alerts, source.read(&request).await.unwrap());
    assert_eq!((found.len(), found[0].state, found[0].ended_at), (1, AlertState::Firing, None));

    let keys = [("kind", "alertmanager".into()), ("url", server.url.as_str().into())];
    let config = SourceConfig::new(&Section::from_pairs("test", keys)).unwrap();
    let silence = Silence {
        matchers: found[0].labels.clone(),
        window: Window { start: Utc::now(), end: Utc::now() + TimeDelta::hours(1) },
        created_by: "test".to_owned(),
        comment: "known".to_owned(),
    };
    Alertmanager::new(&config, &Masker::default()).unwrap().silence(&silence).await.unwrap();
    assert_eq!(data!(Alerts, source.read(&request).await.unwrap())[0].state, AlertState::Silenced);

    let window = Window::ending(Utc::now() - TimeDelta::days(1), TimeDelta::hours(1));
    let yesterday = source.read(&sentinel::domain::Request { window, ..request }).await.unwrap();
    assert!(yesterday.data.is_empty());
    assert_holds(yesterday.gaps.concat(), "keeps no history");
}

/// `GET /incidents` as PagerDuty documents it, with `open` incidents and two resolved ones.
fn pagerduty(open: usize) -> impl wiremock::Respond {
    let ago = |minutes| Utc::now() - TimeDelta::minutes(minutes);
    let incident = move |id: String, created, resolved: Option<i64>| {
        json!({
            "id": id, "title": format!("Incident {id}"), "urgency": "high", "created_at": ago(created),
            "status": if resolved.is_some() { "resolved" } else { "acknowledged" },
            "resolved_at": resolved.map(ago), "service": {"summary": "checkout"},
        })
    };
    move |request: &Request| {
        let query = parameters(request);
        let number = |name: &str, usual| query.get(name).map_or(usual, |it| it.parse().unwrap());
        let (offset, limit): (usize, usize) = (number("offset", 0), number("limit", 25));
        if request.headers["authorization"] != "Token token=pd-key" {
            return json_reply(401, json!({}));
        } else if request.headers["accept"] != "application/vnd.pagerduty+json;version=2"
            || limit > 100
        {
            return json_reply(400, json!({"error": {"message": "Invalid Input Provided"}}));
        }
        let all: Vec<Value> = if query["statuses[]"] == "resolved" {
            vec![
                incident("Recent".into(), 90, Some(30)),
                incident("Earlier".into(), 300, Some(200)),
            ]
        } else {
            assert_eq!(query["date_range"], "all");
            (0..open).map(|index| incident(format!("P{index}"), 10, None)).collect()
        };
        let page: Vec<_> = all.iter().skip(offset).take(limit).collect();
        json_reply(200, json!({"incidents": page, "more": offset + limit < all.len()}))
    }
}

#[tokio::test]
async fn pagerduty_incidents_are_paged_labelled_and_scoped() {
    let user = User::default();
    let key = user.write("key", "pd-key");
    for (open, read, gaps) in [(150, 151, 0), (700, 501, 1)] {
        let server = serving("/incidents", pagerduty(open)).await;
        let firing = "Labels:\n - alertname = Slow\n - env = staging\nAnnotations:\n - summary = p99 = 2s\nSource: x";
        let details = json!({"alerts": [{"body": {"details": {"firing": firing}}}]});
        Mock::given(path("/incidents/P0/alerts"))
            .respond_with(json_reply(200, details))
            .mount(&server)
            .await;
        let source =
            backend(&format!("kind = 'pagerduty'\nurl = '{}'\ntoken_file = {key:?}", server.uri()));

        let reading = source.read(&last_hour(Query::Alerts)).await.unwrap();
        let alerts = data!(Alerts, reading);
        assert_eq!((alerts.len(), reading.gaps.len()), (read, gaps));
        assert_eq!((&*alerts[0].name, alerts[0].summary()), ("Slow", Some("p99 = 2s")));
        assert_eq!(alerts[1].labels["service"], "checkout");
        assert_eq!(
            (&*alerts[read - 1].name, alerts[read - 1].state),
            ("Incident Recent", AlertState::Resolved)
        );
        let in_prod = source.read(&scoped(last_hour(Query::Alerts), "env", "prod")).await.unwrap();
        assert_eq!(data!(Alerts, in_prod).len(), read - 1);
    }
}
