//! Takes over the terminal, and gives it back on any exit or panic.

use std::io::{self, Stdout, stdout};
use std::mem::ManuallyDrop;
use std::time::Duration;

use crossterm::clipboard::CopyToClipboard;
use crossterm::cursor::Show;
use crossterm::event::{self, DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture};
use crossterm::execute;
use crossterm::terminal::{
    Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use rustix::termios::{QueueSelector, tcflush};

pub struct TerminalGuard {
    /// Never dropped: on a terminal that has closed, ratatui would panic while reporting that.
    pub terminal: ManuallyDrop<Terminal<CrosstermBackend<Stdout>>>,
    has_mouse: bool,
    _restore: Restore,
}

struct Restore;

impl TerminalGuard {
    pub fn enter() -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            drop(Restore);
            report(panic);
            // After a panic in a background task, the UI would go on drawing on the restored screen.
            std::process::exit(101);
        }));
        let restore = Restore;
        take_over()?;
        Ok(Self {
            terminal: ManuallyDrop::new(Terminal::new(CrosstermBackend::new(stdout()))?),
            has_mouse: false,
            _restore: restore,
        })
    }

    pub fn take_mouse(&mut self, is_wanted: bool) -> io::Result<()> {
        match (std::mem::replace(&mut self.has_mouse, is_wanted), is_wanted) {
            (false, true) => execute!(stdout(), EnableMouseCapture),
            (true, false) => execute!(stdout(), DisableMouseCapture),
            _ => Ok(()),
        }
    }

    /// Gives the terminal back for as long as this takes. No event may be asked for meanwhile.
    pub async fn lend<T>(&mut self, borrower: impl Future<Output = T>) -> io::Result<T> {
        drop(Restore);
        self.has_mouse = false;
        let result = borrower.await;
        take_over()?;
        discard_input()?;
        *self.terminal = Terminal::new(CrosstermBackend::new(stdout()))?;
        Ok(result)
    }
}

fn take_over() -> io::Result<()> {
    enable_raw_mode()?;
    // Pasted text then arrives as text, and cannot press the keys that start a step.
    execute!(stdout(), EnterAlternateScreen, Clear(ClearType::All), EnableBracketedPaste)
}

/// What was typed for another program must not press our keys.
fn discard_input() -> io::Result<()> {
    while event::poll(Duration::ZERO)? {
        event::read()?;
    }
    Ok(tcflush(stdout(), QueueSelector::IFlush)?)
}

/// By OSC 52, which works over SSH. A terminal may ignore it without a word.
pub fn copy(text: String) -> io::Result<()> {
    execute!(stdout(), CopyToClipboard::to_clipboard_from(text))
}

impl Drop for Restore {
    fn drop(&mut self) {
        // These fail only when the terminal is already gone.
        disable_raw_mode().ok();
        execute!(stdout(), DisableBracketedPaste, DisableMouseCapture, LeaveAlternateScreen, Show).ok();
    }
}
