//! The real terminal. However the UI ends, the terminal is put back as it was.

use std::{
    io::{self, BufWriter, Stdout, Write, stdout},
    sync::{Arc, Mutex, PoisonError},
};

use crossterm::{
    clipboard::CopyToClipboard,
    cursor::Show,
    event::{DisableBracketedPaste, EnableBracketedPaste},
    execute,
    terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode},
};
use ratatui::{backend::CrosstermBackend, buffer::Buffer, layout::Rect};

/// Clicks and the wheel. crossterm's own switch also reports every movement of the mouse.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";

pub struct Terminal {
    screen: ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    /// What is on the screen.
    shown: Option<Buffer>,
    mouse: bool,
    /// A panic on another thread, which the UI outlives.
    panicked: Arc<Mutex<Option<String>>>,
}

impl Terminal {
    pub fn enter() -> io::Result<Self> {
        let output = BufWriter::with_capacity(64 << 10, stdout());
        let screen = ratatui::Terminal::new(CrosstermBackend::new(output))?;
        let terminal = Self { screen, shown: None, mouse: false, panicked: Arc::default() };
        let (usual, ours) = (std::panic::take_hook(), std::thread::current().id());
        let panicked = Arc::downgrade(&terminal.panicked);
        std::panic::set_hook(Box::new(move |panic| match panicked.upgrade() {
            Some(slot) if std::thread::current().id() != ours => {
                *slot.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic.to_string());
            }
            entered => {
                entered.inspect(|_| restore());
                usual(panic);
            }
        }));
        take_over()?;
        Ok(terminal)
    }

    pub fn take_panic(&self) -> Option<String> {
        self.panicked.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    pub fn area(&self) -> io::Result<Rect> {
        Ok(self.screen.size()?.into())
    }

    /// Writes nothing at all when the frame is the one on screen.
    pub fn show(&mut self, frame: Buffer, mouse: bool) -> io::Result<()> {
        if std::mem::replace(&mut self.mouse, mouse) != mouse {
            write(if mouse { MOUSE_ON } else { MOUSE_OFF })?;
        }
        if self.shown.as_ref() != Some(&frame) {
            self.screen.draw(|target| {
                // The size can change between two looks at it, and then another frame follows.
                if target.area() == frame.area {
                    target.buffer_mut().clone_from(&frame);
                }
            })?;
            self.shown = Some(frame);
        }
        Ok(())
    }

    /// Forgets what is on the screen, so that the next frame is drawn whole.
    pub fn invalidate(&mut self) -> io::Result<()> {
        self.shown = None;
        self.screen.resize(self.area()?)
    }

    pub fn bell(&self) -> io::Result<()> {
        write("\x07")
    }

    /// By OSC 52, which reaches the user's own machine over SSH.
    pub fn copy(&self, text: &str) -> io::Result<()> {
        execute!(stdout(), CopyToClipboard::to_clipboard_from(text))
    }

    /// Returns when the shell has continued the process.
    pub fn suspend(&mut self) -> io::Result<()> {
        restore();
        signal_hook::low_level::raise(signal_hook::consts::SIGSTOP)?;
        self.mouse = false;
        take_over()?;
        self.invalidate()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // The panic hook has done it, and its message must stay on the screen.
        if !std::thread::panicking() {
            restore();
        }
    }
}

fn take_over() -> io::Result<()> {
    enable_raw_mode()?;
    execute!(stdout(), EnterAlternateScreen, EnableBracketedPaste)
}

/// Each step is tried whatever became of the others; after a hang-up they all fail.
fn restore() {
    let _ = write(MOUSE_OFF);
    let _ = execute!(stdout(), DisableBracketedPaste, LeaveAlternateScreen, Show);
    let _ = disable_raw_mode();
}

fn write(sequence: &str) -> io::Result<()> {
    stdout().write_all(sequence.as_bytes())?;
    stdout().flush()
}
