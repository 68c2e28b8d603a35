//! A real local model, which invents queries and echoes what it reads.

use std::path::Path;

use crate::support::User;

/// `SENTINEL_LLM` is the base URL of a llama-server started with `--jinja`. The reports are kept in
/// `SENTINEL_ANSWERS`, if it is set, for a person to read.
#[test]
#[ignore = "needs a running model, and minutes"]
fn manual_a_local_model_gets_no_unsupported_cause_through() {
    let url = std::env::var("SENTINEL_LLM").expect("SENTINEL_LLM is the model's base URL");
    let user = User::default();
    user.configure(&format!(
        "[limits]\nsteps = 3\n[[provider]]\nname = \"local\"\nurl = \"{url}\"\nmodel = \"local\"\n\
         timeout = \"5m\"\nmax_tokens = 400\nprompt_tokens = 5000\n"
    ));
    let mut answered = 0;
    for folder in Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios").read_dir().unwrap() {
        let folder = folder.unwrap().path();
        if !folder.is_dir() {
            continue;
        }
        let report = user.ask(&["--scenario", folder.to_str().unwrap()]);
        if let Some(kept) = std::env::var_os("SENTINEL_ANSWERS") {
            let file = Path::new(&kept).join(folder.file_name().unwrap()).with_extension("json");
            std::fs::write(file, format!("{report:#}")).unwrap();
        }
        let claims = report["claims"].as_array().unwrap();
        let is_flawed = claims.iter().any(|claim| claim["check"] == "unsupported");
        assert!(!is_flawed || report["verdict"] == "inconclusive", "{report:#}");
        answered += usize::from(report["answered_by"] == "local");
    }
    assert!(answered > 0, "the model never got as far as an answer");
}
