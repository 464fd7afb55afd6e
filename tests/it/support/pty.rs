//! Runs the binary on a terminal, and reads the screen as a person would.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::process::{self, BINARY};
use super::screen::Terminal;
use super::{GIVE_UP, until};

pub struct Pty(Terminal);

impl Pty {
    pub fn start(folder: &Path, arguments: &[String], cols: u16, rows: u16) -> Self {
        Self(Terminal::start(Path::new(BINARY), folder, arguments, cols, rows))
    }

    /// As in `helm template | wavedeck`, standard input is not the terminal.
    pub fn start_after_pipe(folder: &Path, arguments: &[String]) -> Self {
        let shell = ["-c", "true | \"$0\" \"$@\"", BINARY].map(String::from);
        Self(Terminal::start(Path::new("/bin/sh"), folder, &[&shell, arguments].concat(), 80, 24))
    }

    pub fn screen(&self) -> String {
        self.0.contents()
    }

    pub fn background(&self) -> vt100::Color {
        self.0.screen().cell(0, 0).unwrap().bgcolor()
    }

    /// That of the first character of `text`, where it first shows inside a pane.
    pub fn colour_of(&self, text: &str) -> Option<vt100::Color> {
        let screen = self.0.screen();
        let mut rows = screen.rows(0, screen.size().1.get()).zip(0..).filter(|(line, _)| line.starts_with('│'));
        let (row, column) = rows.find_map(|(line, row)| Some((row, line[..line.find(text)?].chars().count())))?;
        Some(screen.cell(row, column as u16)?.fgcolor())
    }

    /// What was last sent by OSC 52.
    pub fn clipboard(&self) -> String {
        let raw = self.0.read(|output| String::from_utf8_lossy(&output.bytes).into_owned());
        let encoded = raw.rsplit_once("\x1b]52;c;").unwrap().1.split(['\x1b', '\x07']).next().unwrap();
        String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.0.send(keys);
        self
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        assert!(self.0.comes_to_show(text, *GIVE_UP), "{text:?} did not show on:\n{}", self.screen());
        self
    }

    /// Waits until the screen ends in this. An earlier prompt, further up, does not count.
    #[track_caller]
    pub fn prompts(&mut self, text: &str) -> &mut Self {
        let has_come = self.0.comes_to(|output| output.parser.screen().contents().trim_end().ends_with(text), *GIVE_UP);
        assert!(has_come, "{text:?} did not end:\n{}", self.screen());
        self
    }

    #[track_caller]
    pub fn hides(&mut self, text: &str) -> &mut Self {
        until(
            || (!self.screen().contains(text)).then_some(()),
            || format!("the end of {text:?} on:\n{}", self.screen()),
        );
        self
    }

    /// Waits for the step's turn, opens its dialog and agrees.
    #[track_caller]
    pub fn start_step(&mut self, step: &str) -> &mut Self {
        self.shows(&format!("{step} is next")).press("s").shows(&question_about(step)).press("y")
    }

    pub fn signal(&self, name: &str) {
        process::signal(self.0.child.process_id().unwrap(), name);
    }

    /// Also checks that the terminal is as it was found.
    #[track_caller]
    pub fn exits(&mut self, code: u32) {
        assert!(self.0.comes_to(|output| output.has_ended, *GIVE_UP), "it did not exit from:\n{}", self.screen());
        assert_eq!(self.0.child.wait().unwrap().exit_code(), code, "{}", self.screen());
        assert_eq!(format!("{:?}", self.0.master.get_termios()), self.0.settings);
        let screen = self.0.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    }
}

/// How the dialog of the step with this title begins.
fn question_about(step: &str) -> String {
    match step.strip_prefix("Wave ") {
        Some(wave) => format!("Apply wave {wave} of"),
        None if step.contains("namespaces") => "Delete namespace ".into(),
        None => format!("{step} of"),
    }
}
