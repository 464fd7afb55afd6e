//! Whole screens of the demo, and keys at random.

mod incidents;
mod large_apps;
mod lessons;
mod other_operator;
mod screens;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use proptest::prelude::*;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use regex::{Captures, Regex};

use super::context::Life;
use super::state::Ui;
use super::terminal::TerminalGuard;
use super::{DisplaySettings, Location, frame};
use crate::cluster::sim::{Sim, SimMode};
use crate::demo;
use crate::drivers::Settings;
use crate::keys::{BINDINGS, Group, KeyAction};
use crate::source::Source;
use crate::testing::{on_virtual_time, seeded};
use crate::workspace::Workspace;

struct TestUi {
    ui: Ui,
    terminal: Terminal<TestBackend>,
}

impl TestUi {
    async fn new(width: u16, height: u16) -> Self {
        let (workspace, demo) = demo::prepare(false).await;
        Self::at(Ui::for_demo(workspace, demo, DisplaySettings::new(false, true)), width, height).await
    }

    async fn of(source: Source, width: u16, height: u16) -> Self {
        let mut workspace = Workspace::new(Arc::new(Sim::start(SimMode::Rehearsal)), Settings::default());
        workspace.direct_mut().open_source(source);
        Self::at(Ui::new(workspace, Location::simulated("demo"), DisplaySettings::new(false, true)), width, height)
            .await
    }

    async fn at(ui: Ui, width: u16, height: u16) -> Self {
        let mut test_ui = Self { ui, terminal: Terminal::new(TestBackend::new(width, height)).unwrap() };
        test_ui.press("").await;
        test_ui
    }

    fn on(&mut self, app: &str) -> &mut Self {
        (self.ui.context.app, self.ui.startup.picks_app) = (app.parse().ok(), false);
        self
    }

    fn screen(&mut self) -> String {
        self.ui.catch_up(self.terminal.size().unwrap());
        self.terminal.draw(|picture| frame::draw(picture, &self.ui)).unwrap();
        // The test back end cannot print a screen without columns.
        if self.terminal.backend().buffer().area.is_empty() {
            return String::new();
        }
        // The simulator's clock starts at the wall's.
        let mut screen: Vec<char> = self.terminal.backend().to_string().chars().collect();
        for at in 0..screen.len().saturating_sub(8) {
            if screen[at..at + 8]
                .iter()
                .enumerate()
                .all(|(offset, c)| if offset % 3 == 2 { *c == ':' } else { c.is_ascii_digit() })
            {
                screen.splice(at..at + 8, "hh:mm:ss".chars());
            }
        }
        // An operation's id is random.
        static OPERATION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("/operation: '?[0-9a-f]{12}['\x20]{0,2}").unwrap());
        let blank = |id: &Captures<'_>| format!("{:1$}", "/operation: ID", id[0].len());
        OPERATION.replace_all(&String::from_iter(screen), blank).into()
    }

    fn point(&mut self, at: &str, kind: MouseEventKind) -> String {
        let screen = self.screen();
        let (row, line) = screen
            .lines()
            .enumerate()
            .find(|(_, line)| line.contains(at))
            .unwrap_or_else(|| panic!("no {at} on {screen}"));
        let column = line[..line.find(at).unwrap()].chars().count() as u16;
        self.ui.point(MouseEvent { kind, column, row: row as u16, modifiers: KeyModifiers::NONE });
        self.screen()
    }

    async fn wait(&mut self, duration: Duration) {
        let ui = &mut self.ui;
        let turns = async {
            loop {
                ui.turn().await;
            }
        };
        tokio::time::timeout(duration, turns).await.ok();
    }

    async fn press(&mut self, keys: &str) -> String {
        self.type_keys(keys).await;
        self.wait(Duration::from_millis(500)).await;
        self.screen()
    }

    /// The workspace gets no turn meanwhile.
    async fn type_keys(&mut self, keys: &str) {
        self.screen();
        for key in keys.chars() {
            self.ui.press(if key == '\x04' {
                KeyEvent::new(KeyCode::Char('d'), KeyModifiers::CONTROL)
            } else {
                KeyEvent::from(match key {
                    '\n' => KeyCode::Enter,
                    '\x1b' => KeyCode::Esc,
                    '\t' => KeyCode::Tab,
                    '→' => KeyCode::Right,
                    '←' => KeyCode::Left,
                    key => KeyCode::Char(key),
                })
            });
            if self.ui.awaits_stage() {
                self.ui.set_stage().await;
            }
            self.screen();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn commands_complete_and_say_what_was_meant() {
    let mut test_ui = TestUi::new(80, 24).await;
    assert!(test_ui.press(":app wal").await.contains("wallet"));
    assert!(test_ui.press("\t\n").await.contains("ARGO CD"));
    assert!(test_ui.press(":orph\n").await.contains("CLASS"));
    assert!(test_ui.press(":ns pr-14\n").await.contains("Orphans in pr-14"));
    assert!(test_ui.press(":thmee\n").await.contains("did you mean theme"));
    assert!(test_ui.press(":theme nope\n").await.contains("There is no theme nope"));
    test_ui.press(":theme light\n").await;
    assert_eq!(test_ui.ui.context.theme().name, "light");
    test_ui.press(":q\n").await;
    assert_eq!(test_ui.ui.context.life, Life::Leaving);
}

#[tokio::test(start_paused = true)]
async fn the_palette_finds_every_action_and_runs_it_as_its_key_would() {
    let mut test_ui = TestUi::new(120, 35).await;
    let outside_lessons = BINDINGS.iter().filter(|(group, _)| *group != Group::Lessons).flat_map(|(_, all)| *all);
    for binding in outside_lessons.filter(|binding| binding.action != KeyAction::Command) {
        test_ui.type_keys(&format!(":{}", binding.name)).await;
        let screen = test_ui.screen();
        assert!(screen.contains(&binding.help[..binding.help.len().min(20)]), "{}: {screen}", binding.name);
        test_ui.type_keys("\x1b").await;
    }
    assert!(
        test_ui.on("shop").press("1:abort reports\n").await.contains("takes no name") && test_ui.ui.dialog.is_none()
    );
    assert!(test_ui.press(":abort\n").await.contains("Abort the sync of shop"));
    assert!(test_ui.on("previews").press("\x1b:sync\n").await.contains("Run 4 steps of previews"));
}

#[tokio::test(start_paused = true)]
async fn help_opens_with_the_legend_and_can_be_searched() {
    let mut test_ui = TestUi::new(80, 24).await;
    assert!(test_ui.press("?").await.contains("out of sync"));
    let found = test_ui.press("/kubectl\n").await;
    assert!(found.contains("kubectl describe") && !found.contains("out of sync"), "{found}");
}

#[tokio::test(start_paused = true)]
async fn the_mouse_selects_and_scrolls_and_confirms_nothing() {
    let mut test_ui = TestUi::new(120, 40).await;
    let click = MouseEventKind::Down(MouseButton::Left);
    assert!(test_ui.point("deploy/ui", click).contains("▸+ deploy/ui"));
    assert!(test_ui.point("deploy/ui", MouseEventKind::ScrollDown).contains("▸~ ing/shop"));
    assert!(test_ui.point("reports", click).contains("▸✖ reports"));
    assert!(test_ui.point("2 Graph", click).contains("Graph of"));
    assert!(test_ui.point("certs", click).contains("▸✔ certs"));
    test_ui.on("previews").press("1r").await;
    assert!(
        test_ui.point("y Run", click).contains("Context:") && !test_ui.ui.context.selected_app().unwrap().is_busy()
    );
    test_ui.press("\x1b5").await;
    test_ui.wait(Duration::from_secs(2)).await;
    test_ui.point("pr-14", click);
    test_ui.press("c").await;
    assert_eq!(test_ui.ui.context.clipboard.as_deref(), Some("pr-14"));
}

#[tokio::test(start_paused = true)]
async fn a_dialog_that_does_not_fit_confirms_nothing() {
    let mut test_ui = TestUi::new(80, 5).await;
    assert!(test_ui.on("previews").press("sy").await.contains("too small"));
    assert!(!test_ui.ui.context.selected_app().unwrap().is_busy());
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn without_a_yes_no_keys_at_any_size_start_anything(keys in "[srpabBwdhocHtmiI!F:uL<0123456v*ASTXDzZRxfl/nNjkgG?q\\[\\]\n\x1b é]{150}", width in 0..170u16, height in 0..50u16) {
        on_virtual_time(async {
            let mut test_ui = TestUi::new(width, height).await;
            test_ui.press(&keys).await;
            assert_eq!(test_ui.ui.context.workspace.running_apps().iter().map(|app| app.as_str()).collect::<Vec<_>>(), ["search", "shop"]);
        });
    }

    #[test]
    fn no_keys_at_any_sizes_make_it_panic(
        rounds in proptest::collection::vec(("[srpayyyxfBBRhoSwdlmiI!F0123456v*TXDzZ/:jkgG→←c?bHtLAnNq\\[\\]\t\n\x1b\x04 ]{25}", 0..220u16, 0..60u16, 0..100u16), 6),
    ) {
        on_virtual_time(async {
            let mut test_ui = TestUi::new(80, 24).await;
            for (keys, width, height, percent) in rounds {
                test_ui.terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
                test_ui.press(&keys).await;
                for kind in [MouseEventKind::Down(MouseButton::Left), MouseEventKind::ScrollDown] {
                    let (column, row) = (width * percent / 100, height * (percent % 10) / 10);
                    test_ui.ui.point(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE });
                }
                test_ui.wait(Duration::from_secs(4)).await;
            }
        });
    }
}

/// Runs itself again on a terminal, where it panics with the screen taken over.
#[test]
fn a_panic_gives_the_terminal_back() {
    const CHILD: &str = "WAVEDECK_TEST_PANIC";
    if std::env::var_os(CHILD).is_some() {
        let _screen = TerminalGuard::enter().unwrap();
        std::thread::spawn(|| panic!("on purpose")).join().ok();
        return;
    }
    let pair = portable_pty::native_pty_system().openpty(portable_pty::PtySize::default()).unwrap();
    let settings = format!("{:?}", pair.master.get_termios());
    let mut command = portable_pty::CommandBuilder::new(std::env::current_exe().unwrap());
    command.args(["--exact", "ui::tests::a_panic_gives_the_terminal_back", "--nocapture"]);
    command.env(CHILD, "1");
    let mut child = pair.slave.spawn_command(command).unwrap();
    drop(pair.slave);
    let mut output = Vec::new();
    std::io::Read::read_to_end(&mut pair.master.try_clone_reader().unwrap(), &mut output).ok();

    let output = String::from_utf8_lossy(&output);
    let order = ["\x1b[?1049h", "\x1b[?1049l", "on purpose"].map(|part| output.find(part).expect(part));
    assert!(order.is_sorted(), "{output:?}");
    assert_eq!((child.wait().unwrap().exit_code(), format!("{:?}", pair.master.get_termios())), (101, settings));
}
