//! No size, key or data makes the UI panic or lets a control character through.

use crossterm::event::Event;
use sentinel::{
    domain::*,
    tui::{Opening, keys::TABLE},
};

use super::{
    incident::{self, promql, series},
    screen::{Screen, key},
    snapshots::{history, paged},
};

#[test]
fn every_screen_draws_at_every_size() {
    let visits = ["1", "z", "2", "2 Enter", "2 Enter Right", "3", "3 Tab", "4 A", "c", "?", "a"];
    let mut screens: Vec<_> = visits.map(|_| Screen::answered()).into();
    screens.iter_mut().zip(visits).for_each(|(screen, keys)| _ = screen.keys(keys));
    screens.extend([paged(), Screen::new(Opening::default(), true)]);
    for screen in &mut screens {
        for width in [0, 1, 39, 40, 41, 57, 139, 140] {
            for height in [0, 1, 11, 12, 13, 14, 17, 37] {
                let text = screen.sized(width, height).text();
                assert!(width < 40 || height < 12 || text.contains("UTC"), "{text}");
            }
        }
    }
}

#[test]
fn random_keys_on_awkward_data() {
    const AWKWARD: &str =
        "\x1b]52;c;x\x07 &#27;[2J &#x202e; 界界界 👩‍👩‍👧 e\u{301}\t\r\n> - 1. `[E1]` | [E0]";
    let mut record = incident::answered(Origin::Live);
    let values = [f64::NAN, f64::INFINITY, f64::MAX, f64::MIN, 5e-324, 0.0, -3.0];
    for pair in values.windows(2) {
        let both = vec![series(AWKWARD, |step| pair[step as usize % 2]), series("", |_| pair[0])];
        record.gather(
            AWKWARD,
            promql("x_bytes"),
            Outcome::Partial(AWKWARD.into()),
            Data::Metrics(both.into()),
        );
    }
    let logs = incident::logs([AWKWARD.repeat(30), "界".repeat(300)]);
    record.gather("loki", Query::Logs { spl: AWKWARD.into() }, Outcome::Complete, logs);
    incident::ask(&mut record, AWKWARD);
    let answer =
        format!("{AWKWARD}\n\n{}x\n\n|{}\n|{}", "- ".repeat(60), "界|".repeat(40), "-|".repeat(40));
    record.add(EventKind::Reported(incident::report(&answer, &[("界", Check::Unsupported)])));

    let names: Vec<_> = TABLE.iter().flat_map(|binding| binding.keys()).collect();
    let mut random = fastrand::Rng::with_seed(3);
    let mut screen = Screen::of(&record);
    for _ in 0..1500 {
        match random.u8(..40) {
            0 => _ = screen.sized(random.u16(38..160), random.u16(10..45)),
            1 => screen.app.input(Event::Paste(AWKWARD.into())),
            2 => screen.app.reply(history()),
            3..8 => screen.app.input(Event::Key(key("Esc"))),
            _ => screen.app.input(Event::Key(key(names[random.usize(..names.len())]))),
        }
        let text = screen.text();
        assert!(!text.contains(is_terminal_control) && !text.contains('\t'), "{text:?}");
    }
    screen.sized(80, 24).keys("Esc Esc Esc Esc Esc 2 Home Enter");
    for evidence in record.investigation().evidence {
        screen.shows(&format!("╭ {} · ", evidence.id)).keys("Right");
    }
}
