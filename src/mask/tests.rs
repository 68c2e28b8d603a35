use super::{
    samples::{Sample, read_samples},
    *,
};

#[derive(Deserialize)]
struct RuleSamples {
    name: String,
    mask: Vec<String>,
    keep: Vec<String>,
}

fn read_rule_samples() -> Vec<RuleSamples> {
    let mut tables: toml::Table = toml::from_str(rules::RULES_SOURCE).unwrap();
    tables.remove("rule").unwrap().try_into().unwrap()
}

fn assert_masked_as_marked(sample: &Sample) {
    let masker = Masker::default();
    let masked = masker.mask(&sample.text);
    assert_eq!(blanked(&masked), sample.expected, "{}", sample.text);
    assert!(
        sample
            .secrets
            .iter()
            .all(|secret| masked.matches(secret).count() < sample.text.matches(secret).count())
    );
    assert_eq!(masker.mask(&masked), masked);
}

#[test]
fn each_rule_masks_and_keeps_its_samples() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (rule, samples) in RULE_TABLE.rules.iter().zip(read_rule_samples()) {
        assert!(!samples.mask.is_empty() && !samples.keep.is_empty(), "{}", samples.name);
        for template in samples.mask.iter().chain(&samples.keep) {
            assert_masked_as_marked(&Sample::new(template, &mut rng));
        }
        let text = Sample::new(&samples.mask[0], &mut rng).text;
        let key_offsets: Vec<_> = (0..text.len()).collect();
        assert!(!rule.find_ranges(&text, &key_offsets).is_empty(), "{}", samples.name);
    }
}

#[test]
fn sample_files_are_masked_as_marked() {
    for source in [
        include_str!("samples/regression.txt"),
        include_str!("samples/first.txt"),
        include_str!("samples/second.txt"),
    ] {
        read_samples(source, 1).iter().for_each(assert_masked_as_marked);
    }
}

#[test]
fn placeholders_correlate_within_an_install_only() {
    let here = Masker::default();
    let there = Masker::new(Key::random().unwrap(), &Section::default()).unwrap();
    let mut label = "hunter2".to_owned();
    here.redact_named("db_password", &mut label);
    assert_eq!(here.mask("password=hunter2"), format!("password={label}"));
    assert_ne!(here.mask("password=hunter2"), here.mask("password=hunter3"));
    assert_ne!(here.mask("password=hunter2"), there.mask("password=hunter2"));
}

#[test]
fn own_patterns_and_credentials_are_masked() {
    let patterns =
        toml::Value::Array(vec![r"cust-\d+".into(), r"pin (\d{2,})".into(), r"\d{3}".into()]);
    let masker =
        Masker::new(Key::default(), &Section::from_pairs("test", [("patterns", patterns)]))
            .unwrap();
    masker.learn("our-own-key");
    let masked = masker.mask("cust-42 sent pin 97 with our-own-key");
    assert_eq!(masked.matches('«').count(), 3, "{masked}");
    assert!(masked.contains(" sent pin «") && !masked.contains("cust-") && !masked.contains("own"));
    assert_eq!(masker.mask(&masked), masked);
}

#[test]
fn terminal_controls_are_removed() {
    let text = "\x1b]52;c;aGk=\x07\x1b[2Jok\r\u{9b}\u{202e}\n";
    assert_eq!(Masker::default().mask(text), "ok\n\n");
}

#[test]
fn a_named_value_is_masked_whole_and_once() {
    let masker = Masker::default();
    for (name, value, start) in [
        ("cookie", "user=ana@example.com; sid=hunter2", "«secret:"),
        ("password", "«hunter2»", "«secret:"),
        ("env.PAYMENTS_KEY", "hunter2", "«secret:"),
        ("routing_key", "hunter2hunter2hunter2", "«secret:"),
        ("stripeKey", "hunter2x9", "«secret:"),
        ("authorization", "Bearer hunter2hunter2", "Bearer «secret:"),
    ] {
        let mut masked = value.to_owned();
        masker.redact_named(name, &mut masked);
        assert!(masked.starts_with(start) && !masked.contains("hunter2"), "{masked}");
        let mut again = masked.clone();
        masker.redact_named(name, &mut again);
        assert_eq!(again, masked);
    }
}

#[test]
fn a_quotation_is_no_placeholder() {
    assert!(["a «jwt:0123abcd»", "«secret", "«email*"].into_iter().all(is_placeholder_in));
    assert!(!["«cart»", "«secret»", "«email@example.com»"].into_iter().any(is_placeholder_in));
}
