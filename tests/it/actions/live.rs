use super::{
    silence::{approve_proposal, propose_silence},
    *,
};
use crate::support::{
    app::{ALERT, App, CULPRIT},
    eventually,
    servers::{Server, curl},
};

#[test]
#[ignore = "needs Alertmanager"]
fn live_an_approved_silence_mutes_the_alert_in_its_scope_only() {
    // The alert in scope has the scope's label, or lacks it.
    for env in ["prod", ""] {
        let (user, server) = (User::default(), Server::alertmanager());
        let url = format!("{}/api/v2/alerts", server.url);
        let mut in_scope = create_cart_alert();
        if !env.is_empty() {
            in_scope["env"] = env.into();
        }
        let elsewhere = json!({"alertname": "CartErrors", "service": "cart", "env": "staging"});
        let raised = json!([{"labels": in_scope}, {"labels": elsewhere}]);
        curl(&["--json", &raised.to_string(), &url]).unwrap();
        let list_silenced = || -> Vec<Value> {
            let alerts: Vec<Value> = serde_json::from_str(&curl(&[&url]).unwrap()).unwrap();
            let silenced = alerts.iter().filter(|alert| alert["status"]["state"] == "suppressed");
            silenced.map(|alert| alert["labels"].clone()).collect()
        };
        let proposal =
            propose_silence(&user, &format!("{}name = 'pages'\n", server.source("alertmanager")));
        let expected =
            format!(r#"silence {{alertname="CartErrors", env="{env}"}} in pages for 1h"#);
        assert_eq!(proposal["action"]["command"], expected);
        assert!(list_silenced().is_empty());
        let (exit_code, printed) = approve_proposal(&user, &proposal);
        assert!(exit_code == 0 && printed.contains("it mutes 1 alert"), "{printed}");
        assert_eq!(list_silenced(), [in_scope]);
    }
}

#[test]
#[ignore = "needs Prometheus and Alertmanager"]
fn live_an_approved_fix_mends_the_app_and_the_timeline_says_so() {
    let (user, app, alertmanager) = (User::default(), App::broken_for(600), Server::alertmanager());
    let prometheus = app.prometheus(&alertmanager);
    user.configure(&format!(
        "{}{}[limits]\nwatch_interval = '3s'\n[[action]]\nname = 'restart'\ncommand = ['rm', {:?}]\nalerts = ['{ALERT}']\nverify_for = '4m'\n{}",
        prometheus.source("prometheus"),
        alertmanager.source("alertmanager"),
        app.switch(),
        grant("sentinel", false),
    ));
    eventually("the alert", || {
        curl(&[&format!("{}/api/v2/alerts", alertmanager.url)])
            .filter(|alerts| alerts.contains(ALERT))
    });
    let report = user.ask(&["--alert", ALERT]);
    assert_eq!(report["suspects"][0]["name"], CULPRIT);
    assert!(app.switch().exists());
    let printed =
        user.stdout(&["proposals", "approve", report["proposals"][0]["id"].as_str().unwrap()]);
    assert!(printed.contains("afterwards recovered"), "{printed}");
    assert!(user.stdout(&["export", "--output", "-"]).contains("afterwards recovered"));
}
