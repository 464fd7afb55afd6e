//! The last pass over a frame: the theme's background, the colours that the terminal has, and ASCII.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier};

use super::theme::{Theme, wants_no_colour};
use crate::drivers::LEGEND;
use crate::keys::Keymap;
use crate::model::Diagnostic;

/// For what is drawn, other than the symbols of the legend.
const ASCII: [(&str, char); 16] = [
    ("─", '-'),
    ("━═", '='),
    ("╌…", '.'),
    ("│┃║┠┤├┣┫", '|'),
    ("┆", ':'),
    ("╭╮╰╯┬┴┼", '+'),
    ("┏┓┗┛┳┻╋╔╗╚╝█", '#'),
    ("└", '`'),
    ("►▸→", '>'),
    ("◄←", '<'),
    ("▲↑", '^'),
    ("▼↓", 'v'),
    ("“”", '"'),
    ("‘’", '\''),
    ("–—", '-'),
    ("×", 'x'),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Depth {
    None,
    Sixteen,
    Indexed,
    True,
}

#[derive(Clone)]
pub struct DisplaySettings {
    pub theme: Theme,
    pub is_ascii: bool,
    pub takes_mouse: bool,
    pub keys: Keymap,
    depth: Depth,
}

impl DisplaySettings {
    pub fn new(is_ascii: bool, takes_mouse: bool) -> Self {
        let says = |variable: &str, word: &str| std::env::var(variable).is_ok_and(|value| value.contains(word));
        let depth = match () {
            () if wants_no_colour() => Depth::None,
            () if says("COLORTERM", "truecolor") || says("COLORTERM", "24bit") || says("TERM", "direct") => Depth::True,
            () if says("TERM", "256") => Depth::Indexed,
            () => Depth::Sixteen,
        };
        Self {
            theme: Theme::load("terminal").unwrap_or_default(),
            is_ascii,
            takes_mouse,
            keys: Keymap::default(),
            depth,
        }
    }

    pub fn choose(&mut self, theme: &str) -> Result<(), Diagnostic> {
        self.theme = Theme::load(theme)?;
        Ok(())
    }

    pub fn finish(&self, buffer: &mut Buffer) {
        let theme = &self.theme;
        for cell in &mut buffer.content {
            // Where a theme has a colour for what is faint, that takes the place of dimming, which terminals do unevenly.
            if theme.faint.fg.is_some() && self.depth != Depth::None {
                if !cell.modifier.contains(Modifier::DIM) && Some(cell.fg) == theme.faint.fg {
                    cell.fg = Color::Reset;
                }
                cell.modifier.remove(Modifier::DIM);
            }
            let or = |colour: Color, usual: Color| self.depth.fit(if colour == Color::Reset { usual } else { colour });
            (cell.fg, cell.bg) = (or(cell.fg, theme.text), or(cell.bg, theme.background));
            if self.is_ascii && !cell.symbol().is_ascii() {
                let symbol = LEGEND.iter().find(|meaning| meaning.glyph == cell.symbol()).map(|meaning| meaning.ascii);
                let drawing =
                    || ASCII.iter().find(|(glyphs, _)| glyphs.contains(cell.symbol())).map(|(_, plain)| *plain);
                cell.set_char(symbol.or_else(drawing).unwrap_or('?'));
            }
        }
    }
}

impl Depth {
    fn fit(self, colour: Color) -> Color {
        match (self, colour) {
            (Self::None, _) => Color::Reset,
            (Self::Indexed | Self::Sixteen, Color::Rgb(red, green, blue)) => {
                let parts = [red, green, blue];
                let (low, high) = (red.min(green).min(blue), red.max(green).max(blue));
                let cube = |part: u8| part.saturating_sub(35) / 40;
                Color::Indexed(match self {
                    Self::Sixteen if high - low < 40 => [0, 8, 7, 15][usize::from(high / 64)],
                    Self::Sixteen => {
                        parts.iter().rev().fold(0, |index, part| index * 2 + u8::from(*part - low > (high - low) / 2))
                            + if high > 200 { 8 } else { 0 }
                    }
                    _ if high - low < 24 && (8..240).contains(&high) => {
                        232 + (low.midpoint(high).saturating_sub(3) / 10).min(23)
                    }
                    _ => 16 + parts.into_iter().fold(0, |index, part| index * 6 + cube(part)),
                })
            }
            _ => colour,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colour_becomes_the_nearest_that_the_terminal_has() {
        let fitted = |depth: Depth, colours: [u32; 4]| colours.map(|colour| depth.fit(Color::from_u32(colour)));
        assert_eq!(fitted(Depth::Sixteen, [0x161a22, 0xf47b7b, 0x1c7330, 0xfbfaf7]), [0, 9, 2, 15].map(Color::Indexed));
        assert_eq!(
            fitted(Depth::Indexed, [0x000000, 0xff8787, 0x303030, 0xffffff]),
            [16, 210, 236, 231].map(Color::Indexed)
        );
    }
}
