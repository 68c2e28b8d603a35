//! Embedded packs, user packs and `sentinel packs`.

use sentinel::packs::{get_packs, validate_pack, validate_references};

use super::{History, sweep::assert_first_suspect};
use crate::support::User;

const PACK_FILE: &str = ".config/sentinel/packs/billing.toml";
const HEADER: &str = "name = 'billing'\ndescription = 'Our billing service'\n";

#[test]
fn every_embedded_pack_is_valid() {
    for pack in get_packs() {
        validate_pack(pack)
            .and_then(|()| validate_references(pack, get_packs()))
            .unwrap_or_else(|error| panic!("{}: {error:#}", pack.name));
    }
}

#[test]
fn a_user_pack_is_listed_first_and_defines_a_failure() {
    let user = User::default();
    user.write(PACK_FILE, format!("{HEADER}[[outcome]]\nlabels = ['answer']\nfailed = 'nack'\n"));
    let listing = user.stdout(&["packs"]);
    assert!(listing.starts_with("billing") && listing.contains("postgresql"), "{listing}");

    let mut history = History::default();
    history.add_counter("http_requests_total job=billing answer=ack", 50.0, 30.0);
    history.add_counter("http_requests_total job=billing answer=nack", 0.0, 20.0);
    assert_first_suspect(&user.ask(&["--scenario", &history.write_scenario(&user)]), "billing");
}

#[test]
fn an_invalid_pack_is_refused_with_its_file_and_key() {
    let metric = "[[metric]]\nnames = ['jobs']\ndescription = 'jobs'\n";
    let cases = [
        (format!("{metric}formula = 'usage'"), "`of` is required"),
        (format!("{metric}filter = 'a=\"b\"}} or up{{c=\"d\"'"), "invalid `filter`"),
        (format!("{metric}filter = 'a=~\"(\"'"), "invalid `filter`"),
        (format!("{metric}fault_type = 'resource.disk_ful'"), "resource.disk_ful"),
        (format!("{metric}treshold = 1"), "treshold"),
        (format!("{metric}threshold = nan"), "`threshold` is not a finite number"),
        ("[[metric_family]]\nnames = ['a*b*']".to_owned(), "more than one `*`"),
        ("[[outcome]]\nlabels = ['answer']\nfailed = '('".to_owned(), "invalid `failed`"),
    ];
    for (tables, expected) in cases {
        let user = User::default();
        user.write(PACK_FILE, format!("{HEADER}{tables}\n"));
        let message = user.refusal(&["packs"]);
        assert!(message.contains("billing.toml") && message.contains(expected), "{message}");
    }
}
