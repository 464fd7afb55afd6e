//! A program on a terminal, and its screen. The screenshots and the benchmark use this too.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

pub struct Output {
    pub parser: vt100::Parser,
    pub bytes: Vec<u8>,
    pub has_ended: bool,
}

pub struct Terminal {
    pub master: Box<dyn MasterPty + Send>,
    pub child: Box<dyn Child + Send + Sync>,
    /// Those of the terminal before the program began.
    pub settings: String,
    keyboard: Box<dyn Write + Send>,
    output: Arc<(Mutex<Output>, Condvar)>,
}

/// Ours, after the folder `bin` in which a test may put programs of its own.
pub fn search_path(home: &Path) -> String {
    format!("{}/bin:{}", home.display(), std::env::var("PATH").unwrap())
}

impl Terminal {
    /// `home` is its working folder too. Of our environment it gets only PATH, so it finds no kubeconfig of the user's.
    pub fn start(program: &Path, home: &Path, arguments: &[String], cols: u16, rows: u16) -> Self {
        let pair = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let settings = format!("{:?}", pair.master.get_termios());
        let mut command = CommandBuilder::new(program);
        command.args(arguments);
        command.cwd(home);
        command.env_clear();
        command.env("USER", "tester");
        command.env("HOME", home);
        command.env("TERM", "xterm-256color");
        command.env("COLORTERM", "truecolor");
        command.env("PATH", search_path(home));
        let child = pair.slave.spawn_command(command).unwrap();
        let parser = vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0);
        let output = Arc::new((Mutex::new(Output { parser, bytes: Vec::new(), has_ended: false }), Condvar::new()));
        let (mut reader, shared) = (pair.master.try_clone_reader().unwrap(), output.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 65536];
            while !shared.0.lock().unwrap().has_ended {
                let count = reader.read(&mut bytes).unwrap_or(0);
                let mut output = shared.0.lock().unwrap();
                output.parser.process(&bytes[..count]);
                output.bytes.extend(&bytes[..count]);
                output.has_ended = count == 0;
                shared.1.notify_all();
            }
        });
        Self { keyboard: pair.master.take_writer().unwrap(), master: pair.master, child, settings, output }
    }

    pub fn read<T>(&self, reader: impl FnOnce(&Output) -> T) -> T {
        reader(&self.output.0.lock().unwrap())
    }

    pub fn screen(&self) -> vt100::Screen {
        self.read(|output| output.parser.screen().clone())
    }

    pub fn contents(&self) -> String {
        self.read(|output| output.parser.screen().contents())
    }

    pub fn send(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// False if the program ends or the time passes first.
    pub fn comes_to(&self, holds: impl Fn(&Output) -> bool, limit: Duration) -> bool {
        holds(
            &self
                .output
                .1
                .wait_timeout_while(self.output.0.lock().unwrap(), limit, |output| !holds(output) && !output.has_ended)
                .unwrap()
                .0,
        )
    }

    pub fn comes_to_show(&self, text: &str, limit: Duration) -> bool {
        self.comes_to(|output| output.parser.screen().contents().contains(text), limit)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let (Ok(None), Some(process)) = (self.child.try_wait(), self.child.process_id()) {
            std::process::Command::new("sh").args(["-c", "kill -s KILL \"$0\"", &process.to_string()]).status().ok();
            self.child.wait().ok();
        }
    }
}
