//! How the log servers fail, and what is passed on to Splunk.

use sentinel::domain::{FailureKind, Scope};
use serde_json::json;
use wiremock::ResponseTemplate;

use super::{Logs, fakes::Fake, search};

fn text(status: u16, body: &str) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_string(body)
}

#[test]
fn a_partial_answer_is_a_gap() {
    let loki = Fake::start(|request| match request.url.path().ends_with("labels") {
        true => text(200, r#"{"status":"success"}"#),
        false => {
            text(200, r#"{"status":"success","warnings":["a store is away"],"data":{"result":[]}}"#)
        }
    });
    let opensearch = Fake::start(|request| {
        let shards = json!({"total": 3, "successful": 2, "failed": 1, "failures": [{"reason": {"reason": "a store is away"}}]});
        ResponseTemplate::new(200).set_body_json(match request.url.path() {
            "/logs/_field_caps" => json!({"fields": {"@timestamp": {"date": {}}}}),
            _ => json!({"timed_out": false, "_shards": shards, "hits": {"hits": []}}),
        })
    });
    let splunk = Fake::start(|_| {
        text(
            200,
            r#"{"preview":false,"lastrow":true,"messages":[{"type":"WARN","text":"a store is away"}]}"#,
        )
    });
    for source in [
        Logs::configured("loki", &[("url", &loki.url())]),
        Logs::configured("elasticsearch", &[("url", &opensearch.url()), ("index", "logs")]),
        Logs::configured("splunk", &[("url", &splunk.url())]),
    ] {
        let gaps = source.read(&search("error")).gaps;
        assert!(matches!(&gaps[..], [gap] if gap.contains("a store is away")), "{gaps:?}");
    }
}

#[test]
fn opensearch_ended_early_only_if_a_bare_count_says_so_too() {
    for (is_early, gaps) in [(false, &[][..]), (true, &["the server ended the search early"])] {
        let fake = Fake::start(move |request| {
            let body: serde_json::Value = request.body_json().unwrap_or_default();
            let groups = json!({"buckets": [{"key": {"0": "cart"}, "doc_count": 7}]});
            ResponseTemplate::new(200).set_body_json(match request.url.path() {
                "/logs/_field_caps" => json!({"fields": {"@timestamp": {"date": {}}, "service": {"keyword": {}}}}),
                _ if body["aggs"].is_null() => json!({"terminated_early": is_early, "hits": {"hits": []}}),
                _ => json!({"terminated_early": true, "hits": {"hits": []}, "aggregations": {"groups": groups}}),
            })
        });
        let source = Logs::configured("opensearch", &[("url", &fake.url()), ("index", "logs")]);
        assert_eq!(source.table("* | stats count by service"), ["service,count", "cart,7"]);
        assert_eq!(source.read(&search("* | stats count by service")).gaps, gaps);
    }
}

#[test]
fn a_wrong_answer_is_never_taken_for_an_empty_one() {
    for (status, body, kind) in [
        (401, "who are you", FailureKind::Refused),
        (400, "the query is too wide", FailureKind::BadQuery),
        (503, "starting", FailureKind::Unavailable),
        (200, "<html>sign in</html>", FailureKind::Unavailable),
        (200, "{}", FailureKind::Unavailable),
        (200, "", FailureKind::Unavailable),
    ] {
        let fake = Fake::start(move |_| text(status, body));
        let url = fake.url();
        for (name, index) in [("loki", None), ("opensearch", Some("logs")), ("splunk", None)] {
            let settings: Vec<_> =
                [("url", &*url)].into_iter().chain(index.map(|index| ("index", index))).collect();
            let failure = Logs::configured(name, &settings).try_read(&search("error")).unwrap_err();
            assert_eq!(failure.kind, kind, "{name} {body}: {failure}");
        }
    }
}

#[test]
fn splunk_is_passed_only_what_reads_and_stays_in_scope() {
    let fake = Fake::start(|_| {
        text(
            200,
            "{\"preview\":false,\"lastrow\":true,\"result\":{\"host\":\"a\",\"spread\":\"2\"}}\n",
        )
    });
    let splunk = Logs::configured("splunk", &[("url", &fake.url()), ("index", "main")]);
    let allowed = "a OR b | eval s=ms/1000 | stats stdev(s) as spread by host";
    for spl in [
        "a | delete",
        "a | eval x=1 |OUTPUTLOOKUP x.csv",
        "| rest /services/server/info",
        "a [| makeresults | collect index=x]",
        "a | eval x=1 `macro`",
        "a) OR (b | eval x=1",
        "a \\\" | delete \" | eval x=1",
        "a earliest=rt | eval x=1",
        "a | eval x=substr(_raw, 30)",
        "a | eval x=1 | rename password as x",
        "a | rex \"(?<x>.)\" | eval y=1",
    ] {
        assert_eq!(splunk.try_read(&search(spl)).unwrap_err().kind, FailureKind::BadQuery, "{spl}");
    }
    assert_eq!(fake.bodies(), [""; 0]);

    let mut request = search(allowed);
    request.scope = Scope([("tier".to_owned(), "a\" | delete".to_owned())].into());
    let sentinel::domain::Data::Table(table) = splunk.read(&request).data else {
        panic!("no table")
    };
    assert_eq!(
        (table.columns.concat(), table.rows.concat().concat()),
        ("hostspread".into(), "a2".into())
    );
    let sent = r#"search (index="main" (a OR b) (tier="a\" | delete" OR (NOT tier="*"))) | eval s=ms/1000"#;
    assert!(fake.bodies().iter().any(|body| body.starts_with(sent)), "{:?}", fake.bodies());
}

#[test]
fn splunk_is_sent_every_digit_of_an_id_and_no_guess_at_a_secret() {
    let fake = Fake::start(|_| text(200, r#"{"preview":false,"lastrow":true}"#));
    let splunk = Logs::configured("splunk", &[("url", &fake.url())]);
    splunk.read(&search(r#"order>9007199254740993 password=sw* NOT "token=sw*""#));
    let sent = fake.bodies().concat();
    assert!(sent.contains("order>9007199254740993") && !sent.contains("sw*"), "{sent}");
}

#[test]
fn elasticsearch_aliases_of_opentelemetry_mappings_are_read() {
    let fake = Fake::start(|request| {
        let body: serde_json::Value = request.body_json().unwrap_or_default();
        let aliases =
            json!({"message": ["disk full"], "service.name": ["cart"], "log.level": ["ERROR"]});
        let requested =
            body["fields"].as_array().into_iter().flatten().filter_map(|name| name.as_str());
        let fields: serde_json::Map<_, _> =
            requested.map(|name| (name.to_owned(), aliases[name].clone())).collect();
        let source = json!({
            "@timestamp": "2026-03-17T03:14:07Z", "body": {"text": "disk full"}, "severity_text": "ERROR",
            "resource": {"attributes": {"service.name": "cart"}},
        });
        let time = super::at("03:14:07").timestamp_millis();
        ResponseTemplate::new(200).set_body_json(match request.url.path() {
            "/logs/_field_caps" => json!({"fields": {
                "@timestamp": {"date": {}}, "message": {"match_only_text": {}},
                "service.name": {"keyword": {}}, "log.level": {"keyword": {}},
            }}),
            _ => json!({"hits": {"hits": [{"_source": source, "sort": [time], "fields": fields}]}}),
        })
    });
    let source = Logs::configured("elasticsearch", &[("url", &fake.url()), ("index", "logs")]);
    assert_eq!(source.table("* | table service level message")[1], "cart,error,disk full");
}

#[test]
fn splunk_without_the_v2_search_api_is_told_the_version_that_has_it() {
    let fake = Fake::start(|_| text(404, r#"{"messages":[{"type":"ERROR","text":"Not Found"}]}"#));
    let splunk = Logs::configured("splunk", &[("url", &fake.url())]);
    assert!(splunk.try_read(&search("error")).unwrap_err().reason.contains("9.0.2"));
}
