//! A fake Alertmanager, after `api/v2/api.go`, with equality matchers only.

use std::sync::{Arc, Mutex};

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

#[derive(Default)]
pub struct State {
    /// The label set of each firing alert.
    pub alerts: Vec<Value>,
    pub silences: Vec<Value>,
    /// Accepts silences and applies none, like a replica that has lost its peers.
    pub ignores_silences: bool,
    pub is_down: bool,
}

pub struct FakeAlertmanager {
    server: MockServer,
    pub state: Arc<Mutex<State>>,
}

impl FakeAlertmanager {
    pub fn start(alerts: &[Value]) -> Self {
        let state = Arc::new(Mutex::new(State { alerts: alerts.to_vec(), ..State::default() }));
        let shared = Arc::clone(&state);
        let respond = move |request: &Request| shared.lock().unwrap().respond(request);
        let server = futures::executor::block_on(async {
            let server = MockServer::builder().start().await;
            Mock::given(any()).respond_with(respond).mount(&server).await;
            server
        });
        Self { server, state }
    }

    pub fn to_toml(&self) -> String {
        format!(
            "[[source]]\nname = 'pages'\nkind = 'alertmanager'\nurl = '{}'\n",
            self.server.uri()
        )
    }

    pub fn set_alerts(&self, alerts: &[Value]) {
        self.state.lock().unwrap().alerts = alerts.to_vec();
    }
}

impl State {
    fn respond(&mut self, request: &Request) -> ResponseTemplate {
        let body = match request.url.path() {
            _ if self.is_down => return ResponseTemplate::new(503),
            "/api/v2/alerts" => self.alerts.iter().map(|labels| self.describe(labels)).collect(),
            "/api/v2/silences" => {
                self.silences.push(request.body_json().unwrap());
                json!({"silenceID": "s1"})
            }
            "/api/v2/silence/s1" => json!({"id": "s1", "status": {"state": "active"}}),
            _ => return ResponseTemplate::new(404),
        };
        ResponseTemplate::new(200).set_body_json(body)
    }

    fn describe(&self, labels: &Value) -> Value {
        // An absent label has the empty value.
        let matches = |matcher: &Value| {
            labels[matcher["name"].as_str().unwrap()].as_str().unwrap_or("") == matcher["value"]
        };
        let mutes = |silence: &Value| silence["matchers"].as_array().unwrap().iter().all(matches);
        let status = if !self.ignores_silences && self.silences.iter().any(mutes) {
            json!({"state": "suppressed", "silencedBy": ["s1"], "inhibitedBy": []})
        } else {
            json!({"state": "active", "silencedBy": [], "inhibitedBy": []})
        };
        json!({"labels": labels, "startsAt": Utc::now() - TimeDelta::minutes(3), "status": status})
    }
}
