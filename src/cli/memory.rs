//! `sentinel memory`: past incidents.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};

use super::{Options, format_truncation_note, print};
use crate::{
    domain::{PastIncident, Scope, inert},
    mask::Masker,
    memory::{
        Cue, Memory, Settings,
        import::{NotAPostmortem, get_import_id},
    },
};

const LISTED: u32 = 50;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List them, the latest first
    List {
        #[arg(long, default_value_t = LISTED)]
        limit: u32,
    },
    /// Find them by text
    Search {
        #[arg(required = true)]
        text: Vec<String>,
        /// The maximum number of matches to print
        #[arg(long, default_value_t = LISTED)]
        limit: u32,
    },
    /// Print one with its whole cause and fix
    Show {
        /// The whole id
        id: String,
    },
    /// Remember Markdown postmortems, within any --scope
    Import {
        /// Files, or folders of .md files
        #[arg(required = true)]
        paths: Vec<PathBuf>,
    },
    /// Erase an incident: its memory and its stored investigation
    Forget {
        /// The whole id
        id: String,
    },
}

pub fn run(args: Args, options: &Options) -> Result<ExitCode> {
    let setup = options.setup()?;
    let memory = Memory(setup.open_store()?);
    memory.expire(&Settings::new(&setup.config.memory)?)?;
    match args.command.unwrap_or(Command::List { limit: LISTED }) {
        Command::List { limit } => {
            let (incidents, total_count) = (memory.0.memories(limit)?, memory.0.count_memories()?);
            if total_count == 0 {
                return print(
                    "No past incident. `sentinel resolve` and `sentinel memory import` add them.",
                );
            }
            let note = format_truncation_note(incidents.len(), total_count, "memory list");
            print(&(incidents.iter().map(format_incident).collect::<String>() + &note))
        }
        Command::Search { text, limit } => {
            let limit = limit as usize;
            let found = memory.search(&text.join(" "), &Cue::default(), limit + 1)?;
            let line = |incident: &PastIncident| format!("{}  {incident:#}\n", incident.id);
            let lines: String = found.iter().take(limit).map(line).collect();
            print(&match found.len() {
                0 => "No past incident matches.".to_owned(),
                count if count > limit => {
                    format!(
                        "{lines}Showing the best {limit}; more match. Raise --limit to see them."
                    )
                }
                _ => lines,
            })
        }
        Command::Show { id } => {
            let incident = memory.0.find_memory(&id.as_str().into())?.with_context(|| {
                format!("no past incident has the id `{id}`; `sentinel memory` lists them")
            })?;
            let source = incident.imported_from.as_ref().map(|path| format!("\nFrom {path}"));
            print(&format!("{id}  {incident:#}{}", source.unwrap_or_default()))
        }
        Command::Forget { id } => {
            ensure!(
                memory.0.forget(&id.as_str().into())?,
                "nothing has the id `{id}`; give all of it, as `sentinel memory` and `sentinel history` list it"
            );
            print(&format!("Forgot {id}."))
        }
        Command::Import { paths } => {
            let masker = setup.masker(Some(&memory.0))?;
            import_files(&memory, &markdown_files(&paths)?, &setup.config.scope, &masker)
        }
    }
}

/// A file that is not a postmortem is skipped, which is an error only if all files are.
fn import_files(
    memory: &Memory,
    files: &[PathBuf],
    scope: &Scope,
    masker: &Masker,
) -> Result<ExitCode> {
    let warn = |message: String| eprintln!("sentinel: {}", inert(&masker.mask(&message)));
    let (mut failed_count, mut skipped_count) = (0, 0);
    for file in files {
        match memory.import(file, scope, masker) {
            Ok(postmortem) => {
                let _ = print(&format_incident(&postmortem.incident))?;
                if !postmortem.has_date {
                    warn(format!(
                        "{} has no date such as 2027-01-31, so its modification time is used",
                        file.display()
                    ));
                }
            }
            Err(error) if error.is::<NotAPostmortem>() => {
                skipped_count += 1;
                let earlier = memory.0.find_memory(&get_import_id(file)?)?.map(|incident| {
                    format!(". To erase its earlier import: sentinel memory forget {}", incident.id)
                });
                warn(format!("skipped {}: {error}{}", file.display(), earlier.unwrap_or_default()));
            }
            Err(error) => {
                failed_count += 1;
                warn(format!("{error:#}"));
            }
        }
    }
    ensure!(failed_count == 0, "{failed_count} of {} files were not imported", files.len());
    ensure!(skipped_count < files.len(), "no postmortem was found, so nothing was imported");
    Ok(ExitCode::SUCCESS)
}

fn format_incident(incident: &PastIncident) -> String {
    format!("{}  {incident}\n", incident.id)
}

fn markdown_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let found = if path.is_dir() { markdown_below(path)? } else { vec![path.clone()] };
        ensure!(!found.is_empty(), "{} holds no .md file", path.display());
        files.extend(found);
    }
    Ok(files)
}

/// It enters no linked folder, which could lead back to this one.
fn markdown_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))? {
        let entry = entry?;
        match (entry.file_name().to_string_lossy().to_lowercase(), entry.path()) {
            (name, _) if name.starts_with('.') => {}
            (_, path) if entry.file_type()?.is_dir() => files.extend(markdown_below(&path)?),
            (name, path) => files.extend((name.ends_with(".md") && path.is_file()).then_some(path)),
        }
    }
    files.sort();
    Ok(files)
}
