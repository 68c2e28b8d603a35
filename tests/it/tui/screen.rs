//! The UI with no terminal: keys go in, and frames and effects come out.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::{buffer::Buffer, layout::Rect};
use sentinel::{
    domain::{Command, Origin, Update},
    tui::{App, Effect, Opening},
};
use unicode_width::UnicodeWidthStr;

use super::incident::{self, Record};

pub struct Screen {
    pub app: App,
    pub area: Rect,
}

impl Screen {
    pub fn new(opening: Opening, colour: bool) -> Self {
        let mut app = App::new(opening, colour, incident::now());
        app.set_time(incident::at("03:20:10"));
        Self { app, area: Rect::new(0, 0, 80, 24) }
    }

    pub fn start() -> Self {
        let mut screen = Self::new(Opening { configured: true, ..Opening::default() }, true);
        screen.app.update(Update::Health(incident::health()));
        screen
    }

    pub fn of(record: &Record) -> Self {
        let mut screen = Self::start();
        screen.catch_up(record);
        screen.app.take_effects();
        screen.keys("F1");
        screen
    }

    pub fn answered() -> Self {
        Self::of(&incident::answered(Origin::Live))
    }

    pub fn catch_up(&mut self, record: &Record) -> &mut Self {
        for event in &record.events[self.app.investigation().events.len()..] {
            self.app.update(Update::Event(event.clone()));
        }
        self
    }

    pub fn sized(&mut self, width: u16, height: u16) -> &mut Self {
        self.area = Rect::new(0, 0, width, height);
        self
    }

    pub fn frame(&mut self) -> Buffer {
        self.app.render(self.area)
    }

    pub fn input(&mut self, event: Event) -> &mut Self {
        self.frame();
        self.app.input(event);
        self.frame();
        self
    }

    /// Keys by the names in the key table, with spaces between.
    pub fn keys(&mut self, names: &str) -> &mut Self {
        names.split(' ').fold(self, |screen, name| screen.input(Event::Key(key(name))))
    }

    pub fn types(&mut self, text: &str) -> &mut Self {
        text.chars().fold(self, |screen, c| screen.input(Event::Key(KeyCode::Char(c).into())))
    }

    /// At the first place that shows this text.
    pub fn mouse(&mut self, kind: MouseEventKind, text: &str) -> &mut Self {
        let shown = self.text();
        let place = |(row, line): (usize, &str)| Some((line[..line.find(text)?].width(), row));
        let (column, row) = shown.lines().enumerate().find_map(place).expect(&shown);
        let (column, row, modifiers) = (column as u16, row as u16, KeyModifiers::NONE);
        self.input(Event::Mouse(MouseEvent { kind, column, row, modifiers }))
    }

    pub fn click(&mut self, text: &str) -> &mut Self {
        self.mouse(MouseEventKind::Down(MouseButton::Left), text)
    }

    pub fn text(&mut self) -> String {
        let frame = self.frame();
        let line = |cells: &[ratatui::buffer::Cell]| {
            let mut line = String::new();
            let mut column = 0;
            while let Some(cell) = cells.get(column) {
                line += cell.symbol();
                column += cell.symbol().width().max(1);
            }
            line.trim_end().to_owned() + "\n"
        };
        frame.content.chunks(self.area.width.max(1).into()).map(line).collect()
    }

    #[track_caller]
    pub fn shows(&mut self, wanted: &str) -> &mut Self {
        let text = self.text();
        assert!(text.contains(wanted), "`{wanted}` is not on the screen:\n{text}");
        self
    }

    #[track_caller]
    pub fn hides(&mut self, unwanted: &str) -> &mut Self {
        let text = self.text();
        assert!(!text.contains(unwanted), "`{unwanted}` is on the screen:\n{text}");
        self
    }

    #[track_caller]
    pub fn does(&mut self, effects: &[Effect]) -> &mut Self {
        assert_eq!(self.app.take_effects(), effects);
        self
    }

    #[track_caller]
    pub fn sends(&mut self, command: Command) -> &mut Self {
        self.does(&[Effect::Send(command)])
    }
}

pub fn key(name: &str) -> KeyEvent {
    if let Some(rest) = name.strip_prefix("Ctrl-") {
        return KeyEvent::new(key(&rest.to_lowercase()).code, KeyModifiers::CONTROL);
    }
    if let Some(rest) = name.strip_prefix("Alt-") {
        return KeyEvent::new(key(rest).code, KeyModifiers::ALT);
    }
    use KeyCode::*;
    let named = [Enter, Esc, Tab, Up, Down, Left, Right, PageUp, PageDown, Home, End, Backspace];
    match name {
        "Space" => Char(' '),
        "Shift-Tab" => BackTab,
        "F1" => F(1),
        _ => (named.into_iter().find(|code| format!("{code:?}") == name))
            .unwrap_or_else(|| Char(name.parse().unwrap())),
    }
    .into()
}
