//! The real binary in a pseudo-terminal, and the screen that a user would see.

use std::{
    io::{Read, Write},
    path::Path,
    sync::{Arc, Mutex},
};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::support::{User, eventually};

#[derive(Default)]
pub struct Heard {
    pub bells: usize,
    /// In Base64.
    pub clipboard: Vec<u8>,
}

impl vt100::Callbacks for Heard {
    fn audible_bell(&mut self, _: &mut vt100::Screen) {
        self.bells += 1;
    }

    fn copy_to_clipboard(&mut self, _: &mut vt100::Screen, _: &[u8], data: &[u8]) {
        self.clipboard = data.to_vec();
    }
}

pub struct Terminal {
    pub emulator: Arc<Mutex<vt100::Parser<Heard>>>,
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    master: Box<dyn MasterPty + Send>,
    /// The line discipline before the program started.
    cooked: String,
}

impl Terminal {
    pub fn open(user: &User, args: &[&str], environment: &[(&str, &str)]) -> Self {
        Self::run(user, env!("CARGO_BIN_EXE_sentinel").as_ref(), args, environment)
    }

    pub fn run(user: &User, program: &Path, args: &[&str], environment: &[(&str, &str)]) -> Self {
        let size = PtySize { rows: 36, cols: 120, ..PtySize::default() };
        let pair = native_pty_system().openpty(size).unwrap();
        let cooked = format!("{:?}", pair.master.get_termios());
        let usual = user.command(args);
        let mut command = CommandBuilder::new(program);
        command.args(args);
        command.cwd(user.home());
        command.env_clear();
        usual.get_envs().for_each(|(name, value)| command.env(name, value.unwrap()));
        environment.iter().for_each(|(name, value)| command.env(name, value));
        let child = pair.slave.spawn_command(command).unwrap();
        let [rows, columns] = [size.rows, size.cols].map(|cells| cells.try_into().unwrap());
        let parser = vt100::Parser::new_with_callbacks(rows, columns, 0, Heard::default());
        let emulator = Arc::new(Mutex::new(parser));
        let (mut output, screen) = (pair.master.try_clone_reader().unwrap(), emulator.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 1 << 14];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                screen.lock().unwrap().process(&bytes[..count]);
            }
        });
        let keyboard = pair.master.take_writer().unwrap();
        Self { emulator, child, keyboard, master: pair.master, cooked }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn text(&self) -> String {
        self.emulator.lock().unwrap().screen().contents()
    }

    #[track_caller]
    pub fn sees(&mut self, wanted: &str) -> &mut Self {
        eventually(wanted, || self.text().contains(wanted).then_some(()));
        self
    }

    #[track_caller]
    pub fn loses(&mut self, unwanted: &str) -> &mut Self {
        eventually(&format!("the end of {unwanted}"), || {
            (!self.text().contains(unwanted)).then_some(())
        });
        self
    }

    pub fn signal(&mut self, name: &str) -> &mut Self {
        let kill = format!("kill -{name} {}", self.child.process_id().unwrap());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self
    }

    pub fn is_stopped(&self) -> bool {
        let pid = self.child.process_id().unwrap().to_string();
        let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", &pid]).output();
        state.unwrap().stdout.trim_ascii().starts_with(b"T")
    }

    #[track_caller]
    pub fn is_restored(&mut self) -> &mut Self {
        eventually("the terminal to be restored", || {
            let emulator = self.emulator.lock().unwrap();
            let screen = emulator.screen();
            let taken = screen.alternate_screen()
                || screen.hide_cursor()
                || screen.bracketed_paste()
                || screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
            (!taken && format!("{:?}", self.master.get_termios()) == self.cooked).then_some(())
        });
        self
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        eventually("the exit", || self.child.try_wait().unwrap()).exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.text());
        }
        let _ = self.child.kill();
    }
}
