//! The fault matrix: every kind of source and the providers, failing on the wire, singly and at
//! random together. `SENTINEL_FAULT_RUNS` sets how many runs follow the single faults.

use std::{
    io::{self, Read, Write},
    net::{TcpListener, TcpStream},
    process::Stdio,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::Duration,
};

use serde_json::Value;

use crate::support::{
    User, eventually,
    model::{Model, Reply},
};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    Refuse,
    Hang,
    Drip,
    Cut,
    TooManyRequests,
    ServerError,
    Html,
    Garbage,
    Endless,
    /// Every other connection gets Prometheus's empty answer, and the rest are cut.
    Flap,
}

const FAULTS: [Fault; 10] = {
    use Fault::*;
    [Refuse, Hang, Drip, Cut, TooManyRequests, ServerError, Html, Garbage, Endless, Flap]
};
/// These read the local disk, where the one fault is a path that is not there.
const LOCAL_KINDS: [&str; 3] = ["files", "runbooks", "git"];
const LIMITS: &str = "[limits]\nsource_call = '600ms'\nlog_search = '3s'\nprobe = '150ms'\nsweep_head_start = '200ms'\nmodel_call = '600ms'\nrun = '20s'\n";
const LIE: &str = "98765";

fn misbehave(mut stream: TcpStream, fault: Fault, even: bool) -> io::Result<()> {
    let _request = stream.read(&mut [0; 16384])?;
    let head = |status: u16, kind: &str| {
        format!(
            "HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nRetry-After: 86400\r\nConnection: close\r\n\r\n"
        )
    };
    let json = head(200, "application/json");
    let (head, body): (String, &[u8]) = match fault {
        Fault::Refuse | Fault::Hang => (String::new(), b""),
        Fault::Flap if even => {
            (json, br#"{"status":"success","data":{"resultType":"vector","result":[]}}"#)
        }
        Fault::Cut | Fault::Flap => {
            (json.replace("Retry-After", "Content-Length"), br#"{"status":"success","data":["#)
        }
        Fault::Drip | Fault::Endless => (json, b"["),
        Fault::TooManyRequests => (head(429, "text/plain"), b"slow down"),
        Fault::ServerError => (head(500, "text/plain"), b"\x1b[2Jinternal error"),
        Fault::Html => (head(200, "text/html"), b"<html><body>Sign in</body></html>"),
        Fault::Garbage => (json, b"\xff\x00\x1b]0;\xfe\n\n{]"),
    };
    stream.write_all(&[head.as_bytes(), body].concat())?;
    let (bytes, pause, times) = match fault {
        Fault::Drip => (1, 20, 10_000),
        Fault::Endless => (65536, 1, 10_000),
        _ => (0, 0, 0),
    };
    for _ in 0..times {
        stream.write_all(&vec![b' '; bytes])?;
        thread::sleep(Duration::from_millis(pause));
    }
    if fault != Fault::Hang {
        stream.shutdown(std::net::Shutdown::Write)?;
    }
    io::copy(&mut stream, &mut io::sink()).map(drop)
}

fn serve(fault: Fault) -> String {
    // Port 1 is outside the range that other tests' servers are given.
    if fault == Fault::Refuse {
        return "http://127.0.0.1:1".to_owned();
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for (stream, count) in listener.incoming().flatten().zip(0u32..) {
            thread::spawn(move || misbehave(stream, fault, count % 2 == 0));
        }
    });
    url
}

fn source(user: &User, kind: &str, url: &str) -> String {
    let keys = match kind {
        _ if LOCAL_KINDS.contains(&kind) => "path = 'absent'".to_owned(),
        "kubernetes" => {
            let kubeconfig = format!(
                "{{clusters: [{{name: c, cluster: {{server: '{url}'}}}}], users: [{{name: u, user: {{}}}}], contexts: [{{name: c, context: {{cluster: c, user: u}}}}]}}"
            );
            format!("context = 'c'\nkubeconfig = {:?}", user.write("kubeconfig", kubeconfig))
        }
        "mcp" => format!("url = '{url}'\ntools = ['lookup']"),
        "opensearch" | "elasticsearch" | "splunk" => format!("url = '{url}'\nindex = 'logs'"),
        _ => format!("url = '{url}'"),
    };
    format!("[[source]]\nkind = '{kind}'\n{keys}\n")
}

#[derive(Debug)]
struct Run {
    sources: Vec<(&'static str, usize)>,
    providers: Vec<usize>,
    healthy_logs: bool,
    /// A last provider that works, and invents a figure.
    liar: bool,
}

fn check(run: &Run, urls: &[String], models: &[Model], liar: &Model) {
    let user = User::default();
    let mut config = if run.healthy_logs {
        user.with_failing_cart("") + "timeout = '60s'\n"
    } else {
        String::new()
    };
    config.extend(run.sources.iter().map(|(kind, fault)| source(&user, kind, &urls[*fault])));
    config.extend(
        run.providers.iter().enumerate().map(|(place, model)| {
            models[*model].toml(&format!("p{place}")) + "timeout = '200ms'\n"
        }),
    );
    config.extend(run.liar.then(|| liar.toml("liar")));
    user.configure(&(config + LIMITS));

    let (stdout, stderr) = (user.write("stdout", ""), user.write("stderr", ""));
    let to = |file| Stdio::from(std::fs::File::create(file).unwrap());
    let mut child =
        user.command(&["ask", "--json"]).stdout(to(&stdout)).stderr(to(&stderr)).spawn().unwrap();
    let code = eventually("the report", || child.try_wait().unwrap()).code();
    let (printed, progress) =
        (std::fs::read_to_string(stdout).unwrap(), std::fs::read_to_string(stderr).unwrap());
    assert!(!progress.contains("panicked") && !progress.contains('\x1b'), "{run:?}\n{progress}");
    let report: Value =
        serde_json::from_str(&printed).unwrap_or_else(|_| panic!("{run:?}\n{progress}"));
    let list = |name: &str| report[name].as_array().unwrap().iter();

    // A source that flaps may answer, and these two are asked only for a link or by a model.
    let may_not_fail = |(kind, fault): &(&str, usize)| {
        FAULTS[*fault] == Fault::Flap || ["runbook-site", "mcp"].contains(kind)
    };
    // Runbooks count only when they are all that there is to read.
    let is_telemetry = |evidence: &Value| {
        !["runbooks", "confluence", "runbook-site"].contains(&evidence["source"].as_str().unwrap())
    };
    let counts = |evidence: &&Value| is_telemetry(evidence) || !list("evidence").any(is_telemetry);
    let read = list("evidence").filter(counts).any(|evidence| evidence["outcome"] != "failed");
    assert_eq!(code, Some(i32::from(!read)), "{run:?}\n{report:#}");
    assert!(
        !read || run.sources.iter().any(may_not_fail) || run.healthy_logs,
        "{run:?}\n{report:#}"
    );
    assert!(
        report["verdict"] == "inconclusive"
            || (run.healthy_logs && report["suspects"][0]["name"] == "cart"),
        "{run:?}\n{report:#}"
    );
    for source @ (kind, _) in &run.sources {
        let failed = list("evidence")
            .any(|evidence| evidence["source"] == *kind && evidence["outcome"] == "failed");
        let stated = list("blind_spots").any(|spot| spot["source"] == *kind);
        assert!(
            stated || (may_not_fail(source) && !failed),
            "{kind} is no blind spot: {run:?}\n{report:#}"
        );
    }
    for claim in list("claims") {
        assert_eq!(
            claim["check"] == "unsupported",
            claim["text"].as_str().unwrap().contains(LIE),
            "{run:?}\n{claim:#}"
        );
    }
}

fn check_all(runs: &[Run]) {
    let urls = FAULTS.map(serve);
    let mut models: Vec<_> =
        Reply::faults().into_iter().map(|fault| Model::script([fault])).collect();
    models.push(Model::with(|seen| {
        if seen.number % 2 == 0 { Reply::Reset } else { Reply::say("Look at cart first.") }
    }));
    let liar = Model::script([Reply::say(format!("cart logged {LIE} errors [E1]."))]);
    let next = AtomicUsize::new(0);
    thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                while let Some(run) = runs.get(next.fetch_add(1, Ordering::Relaxed)) {
                    check(run, &urls, &models, &liar);
                }
            });
        }
    });
}

fn kinds() -> Vec<&'static str> {
    sentinel::sources::kinds().map(|(kind, _)| *kind).collect()
}

#[test]
#[ignore = "slow"]
fn live_each_fault_alone_ends_in_a_truthful_report() {
    let alone = |sources, providers: Vec<_>| Run {
        sources,
        healthy_logs: !providers.is_empty(),
        providers,
        liar: false,
    };
    let faults = |kind| 0..if LOCAL_KINDS.contains(&kind) { 1 } else { FAULTS.len() };
    let sources = kinds()
        .into_iter()
        .flat_map(|kind| faults(kind).map(move |fault| alone(vec![(kind, fault)], Vec::new())));
    let providers = (0..=Reply::faults().len()).map(|fault| alone(Vec::new(), vec![fault]));
    check_all(&sources.chain(providers).collect::<Vec<_>>());
}

#[test]
#[ignore = "slow"]
fn live_faults_at_random_together_end_in_a_truthful_report() {
    let count = std::env::var("SENTINEL_FAULT_RUNS").map_or(100, |runs| runs.parse().unwrap());
    let run = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut kinds = kinds();
        random.shuffle(&mut kinds);
        kinds.truncate(random.usize(1..6));
        Run {
            sources: kinds.into_iter().map(|kind| (kind, random.usize(..FAULTS.len()))).collect(),
            providers: (0..random.usize(..3))
                .map(|_| random.usize(..=Reply::faults().len()))
                .collect(),
            healthy_logs: random.u8(..4) > 0,
            liar: random.bool(),
        }
    };
    check_all(&(0..count).map(run).collect::<Vec<_>>());
}
