//! The terminal UI: the loop that reads keys and draws frames.

mod app_filter;
mod app_order;
mod board_table;
mod command_line;
mod context;
mod cursor;
mod dialog;
mod fetch;
mod footer;
mod frame;
mod header;
mod input;
mod kubectl;
mod log_choice;
mod marks;
mod mouse;
mod pager;
mod palette;
mod screens;
mod short_names;
mod state;
mod syntax;
mod terminal;
mod terminal_fallbacks;
mod terminal_input;
mod text;
mod theme;
mod tree;
mod widgets;

#[cfg(test)]
mod tests;

use std::io;
use std::time::Duration;

use crossterm::event::{Event, KeyEventKind};
use futures::future::OptionFuture;
use tokio::time::{Instant, sleep_until};

use self::context::Life;
pub use self::context::Location;
use self::kubectl::Shell;
use self::screens::lesson::Clock;
pub use self::state::Ui;
pub use self::terminal_fallbacks::DisplaySettings;
use self::terminal_input::TerminalInput;
pub use self::text::fit;
pub use self::theme::wants_no_colour;
use crate::model::operation::Outcome;
use crate::model::text::printable;
use crate::signals::Signals;
use crate::workspace::logs::ContainerId;

/// Changes in the cluster are drawn at most this often. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(40);

/// Gives a line for each operation that leaving cut short.
pub async fn run(ui: &mut Ui) -> io::Result<Vec<String>> {
    let mut signals = Signals::listen()?;
    ui.context.workspace.credentials().iter().for_each(|credentials| credentials.keep_off_the_terminal());
    let exit_note = interact(ui, &mut signals).await;
    // The terminal is ours no longer, but operations must still end in good order.
    let stopped = ui.stop_everything(*exit_note.as_ref().unwrap_or(&Outcome::Interrupted));
    tokio::select! {
        () = ui.until_stopped() => {}
        Outcome::Aborted = signals.next() => {}
    }
    exit_note.map(|_| stopped)
}

/// Gives what leaving makes of the operations under way.
async fn interact(ui: &mut Ui, signals: &mut Signals) -> io::Result<Outcome> {
    let mut screen = terminal::TerminalGuard::enter()?;
    let mut input = TerminalInput::start()?;
    let (mut drawn_at, mut draw_at) = (Instant::now(), Instant::now());
    let mut clock = ui.lesson.is_some().then(Clock::start);
    while ui.context.life == Life::Running {
        if ui.awaits_stage() {
            drop(clock.take());
            ui.set_stage().await;
            clock = Some(Clock::start());
        }
        // Only an event asks for this, so none is being read.
        if std::mem::take(&mut ui.context.wants_login) {
            let exit_note = screen.lend(log_in(ui, signals)).await?;
            signals.forget_interrupts();
            if let Some(outcome) = exit_note {
                return Ok(outcome);
            }
        }
        if let Some(shell) = ui.context.agreed_shell.take() {
            let exit_note = screen.lend(open_shell(ui, shell, signals)).await?;
            signals.forget_interrupts();
            if let Some(outcome) = exit_note {
                return Ok(outcome);
            }
        }
        if draw_at <= Instant::now() {
            ui.catch_up(screen.terminal.size()?);
            screen.take_mouse(ui.context.display.takes_mouse)?;
            ui.context.clipboard.take().map_or(Ok(()), terminal::copy)?;
            screen.terminal.draw(|picture| frame::draw(picture, ui))?;
            drawn_at = Instant::now();
            draw_at = drawn_at + ui.clock_interval();
        }
        tokio::select! {
            biased;
            outcome = signals.next() => return Ok(outcome),
            event = input.next() => {
                match event? {
                    Event::Key(key) if key.kind != KeyEventKind::Release => ui.press(key),
                    Event::Paste(text) => ui.paste(&text),
                    Event::Mouse(event) if !ui.point(event) => continue,
                    _ => {}
                }
                draw_at = drawn_at;
            }
            () = sleep_until(draw_at) => {}
            Some(()) = OptionFuture::from(clock.as_mut().map(Clock::tick)) => {
                Clock::advance(ui.lesson.as_ref().map_or(0, |lesson| lesson.speed())).await;
                draw_at = drawn_at;
            }
            () = ui.turn() => draw_at = draw_at.min(drawn_at + FRAME),
        }
    }
    Ok(Outcome::Aborted)
}

/// Ctrl-C ends only the login. Any other signal also gives the way in which we leave.
async fn log_in(ui: &mut Ui, signals: &mut Signals) -> Option<Outcome> {
    let (context, credentials) = ui.context.login()?;
    eprintln!("Logging in to {}. Ctrl-C goes back.", printable(context));
    let mut exit_note = None;
    let cancelled = async { exit_note = until_signalled(ui, signals).await };
    let result = credentials.log_in(cancelled).await;
    ui.context.workspace.wake_watches();
    ui.context.say(result.map_or_else(
        |why| format!("The login failed: {why}."),
        |()| ui.context.fill("Logged in. A paused operation waits for {step} or {run}."),
    ));
    exit_note
}

/// Operations go on while another program has the terminal.
async fn until_signalled(ui: &mut Ui, signals: &mut Signals) -> Option<Outcome> {
    loop {
        tokio::select! {
            signalled = signals.next_beyond_interrupt() => return signalled,
            () = ui.context.turn() => {}
        }
    }
}

async fn open_shell(ui: &mut Ui, shell: Shell, signals: &mut Signals) -> Option<Outcome> {
    let ContainerId { pod, name } = &shell.container;
    eprintln!(
        "{}",
        printable(&format!("A shell in {pod}, container {name}, in {}. Type exit to go back.", shell.context))
    );
    let ended = match shell.kubectl(&ui.context) {
        Ok(kubectl) => tokio::select! {
            ended = kubectl.shell(pod, name) => ended,
            Some(outcome) = until_signalled(ui, signals) => return Some(outcome),
        },
        Err(why) => Err(why),
    };
    ui.context.say(ended.map_or_else(|why| format!("The shell has ended: {why}"), |()| "The shell has ended.".into()));
    None
}
