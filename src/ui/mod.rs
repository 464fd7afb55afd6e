//! The terminal UI: one loop, one state, and views that only draw.

mod actions;
mod clock;
mod commands;
mod cursor;
mod dialog;
mod display;
mod errands;
mod graph;
mod guide;
mod incident;
mod keys;
mod look;
mod mouse;
mod offers;
mod pager;
mod signals;
mod state;
mod steering;
mod terminal;
mod text;
mod theme;
mod views;

#[cfg(test)]
mod tests;

use std::io;
use std::time::Duration;

use crossterm::event::{Event, EventStream, KeyEventKind};
use futures::StreamExt;
use futures::future::OptionFuture;
use tokio::time::{Instant, sleep_until};

use self::clock::Clock;
pub use self::display::DisplaySettings;
pub use self::keys::View;
pub use self::signals::Signals;
use self::state::Life;
pub use self::state::{Place, Ui};
pub use self::text::fit;
pub use self::theme::wants_no_colour;
use crate::model::operation::Outcome;

/// Changes in the cluster are drawn at most this often. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(40);

/// Gives a line for each operation that leaving cut short.
pub async fn run(mut ui: Ui) -> io::Result<Vec<String>> {
    let mut signals = Signals::listen()?;
    ui.session.credentials().iter().for_each(|credentials| credentials.keep_off_the_terminal());
    let parting = interact(&mut ui, &mut signals).await;
    // The terminal is ours no longer, but operations must still end in good order.
    let stopped = ui.stop_everything(*parting.as_ref().unwrap_or(&Outcome::Interrupted));
    tokio::select! {
        () = ui.until_stopped() => {}
        Outcome::Aborted = signals.next() => {}
    }
    parting.map(|_| stopped)
}

/// Gives what leaving makes of the operations under way.
async fn interact(ui: &mut Ui, signals: &mut Signals) -> io::Result<Outcome> {
    let mut screen = terminal::Screen::enter()?;
    let mut input = EventStream::new();
    let (mut drawn_at, mut draw_at) = (Instant::now(), Instant::now());
    let mut clock = ui.guide.is_some().then(Clock::start);
    while ui.life == Life::Running {
        if ui.awaits_stage() {
            drop(clock.take());
            ui.set_stage().await;
            clock = Some(Clock::start());
        }
        if std::mem::take(&mut ui.wants_login) {
            drop(input);
            let parting = screen.lend(log_in(ui, signals)).await?;
            signals.overlook_late_interrupts();
            input = EventStream::new();
            if let Some(outcome) = parting {
                return Ok(outcome);
            }
        }
        if draw_at <= Instant::now() {
            ui.catch_up();
            screen.take_mouse(ui.display.takes_mouse)?;
            ui.clipboard.take().map_or(Ok(()), terminal::copy)?;
            screen.terminal.draw(|frame| views::draw(frame, ui))?;
            drawn_at = Instant::now();
            draw_at = drawn_at + ui.clock_interval();
        }
        tokio::select! {
            biased;
            outcome = signals.next() => return Ok(outcome),
            event = input.next() => {
                match event.transpose()? {
                    Some(Event::Key(key)) if key.kind != KeyEventKind::Release => ui.press(key),
                    Some(Event::Paste(text)) => ui.paste(&text),
                    Some(Event::Mouse(event)) if !ui.point(event) => continue,
                    Some(_) => {}
                    None => return Ok(Outcome::Interrupted),
                }
                draw_at = drawn_at;
            }
            () = sleep_until(draw_at) => {}
            Some(()) = OptionFuture::from(clock.as_mut().map(Clock::tick)) => {
                Clock::advance(ui.guide.as_ref().map_or(0, |guide| guide.speed())).await;
                draw_at = drawn_at;
            }
            () = ui.turn() => draw_at = draw_at.min(drawn_at + FRAME),
        }
    }
    Ok(Outcome::Aborted)
}

/// Ctrl-C ends only the login. Any other signal also gives the way in which we leave.
async fn log_in(ui: &mut Ui, signals: &mut Signals) -> Option<Outcome> {
    let credentials = ui.session.credentials()?;
    eprintln!("Logging in to {}. Ctrl-C goes back.", crate::model::text::printable(&ui.place.context));
    let mut parting = None;
    let cancelled = async {
        loop {
            tokio::select! {
                signalled = signals.next_beyond_interrupt() => break parting = signalled,
                () = ui.turn() => {}
            }
        }
    };
    let result = credentials.log_in(cancelled).await;
    ui.say(result.map_or_else(
        |why| format!("The login failed: {why}."),
        |()| "Logged in. A paused operation waits for s or r.".into(),
    ));
    parting
}
