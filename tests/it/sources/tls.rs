//! A private CA and mutual TLS, against a real server that demands both.

use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::mpsc,
    thread,
};

use tempfile::TempDir;

use super::{assert_holds, examine};
use crate::support::{
    User, openssl,
    servers::{Server, free_port},
};

/// A proxy that tunnels to one port, and reports each request line.
fn tunnel(port: u16) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (report, seen)) =
        (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let _ = report.send(lines.take_while(|line| !line.is_empty()).collect());
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    (url, seen)
}

#[test]
#[ignore = "needs Alertmanager and openssl"]
fn live_mutual_tls_with_a_private_ca() {
    let (folder, port) = (TempDir::new().unwrap(), free_port());
    let here = folder.path().to_owned();
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    openssl(&here, &format!("{new} -subj /CN=ca -keyout ca.key -out ca.pem"));
    for name in ["server", "client"] {
        let leaf = "-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
        let files = format!("-CA ca.pem -CAkey ca.key -keyout {name}.key -out {name}.pem");
        openssl(&here, &format!("{new} -subj /CN={name} {leaf} {files}"));
    }
    let web = "tls_server_config: {cert_file: server.pem, key_file: server.key, \
               client_ca_file: ca.pem, client_auth_type: RequireAndVerifyClientCert}";
    std::fs::write(here.join("web.yml"), web).unwrap();
    std::fs::write(here.join("am.yml"), "{route: {receiver: a}, receivers: [{name: a}]}").unwrap();
    let mut command = Command::new("prometheus-alertmanager");
    command.args(["--config.file=am.yml", "--web.config.file=web.yml", "--storage.path=data"]);
    command.args(["--cluster.listen-address=", &format!("--web.listen-address=127.0.0.1:{port}")]);
    let [ca, cert, key] =
        ["ca.pem", "client.pem", "client.key"].map(|it| here.join(it).display().to_string());
    let url = format!("https://127.0.0.1:{port}");
    let ready = ["--cacert", &ca, "--cert", &cert, "--key", &key, &format!("{url}/-/ready")];
    let server = Server::launch(url, folder, command, &ready);

    let (user, source) = (User::default(), server.source("alertmanager"));
    let trust = format!("ca_file = '{ca}'\n");
    let identity = format!("cert_file = '{cert}'\nkey_file = '{key}'\n");
    let check = |keys: &[&str]| examine(&user, &format!("{source}{}", keys.concat()), &[]);
    assert_eq!(check(&[&trust, &identity])["state"], "ok");
    assert_holds(check(&[&identity]), "set `ca_file`");
    assert_holds(check(&[&trust]), "`cert_file`");
    assert_eq!(check(&[&identity, "insecure_skip_verify = true"])["state"], "ok");
    let as_system_root = examine(&user, &format!("{source}{identity}"), &[("SSL_CERT_FILE", &ca)]);
    assert_eq!(as_system_root["state"], "ok");

    let (proxy, seen) = tunnel(port);
    assert_eq!(check(&[&trust, &identity, &format!("proxy = '{proxy}'")])["state"], "ok");
    assert_holds(seen.try_recv().unwrap(), &format!("CONNECT 127.0.0.1:{port}"));
}
