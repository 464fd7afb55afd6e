//! Colours by role, from a built-in theme or one of the user's.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use ratatui::style::{Color, Style};
use serde::Deserialize;

use super::text::{TextBlock, text_block};
use crate::config::yaml::{File, Parsed};
use crate::diagnose::describe::Tone;
use crate::drivers::StyledLine;
use crate::model::{Diagnostic, text};

const BUILT_IN: [(&str, &str); 5] = [
    ("terminal", include_str!("../../themes/terminal.yaml")),
    ("dark", include_str!("../../themes/dark.yaml")),
    ("light", include_str!("../../themes/light.yaml")),
    ("high-contrast", include_str!("../../themes/high-contrast.yaml")),
    ("colour-blind", include_str!("../../themes/colour-blind.yaml")),
];

#[derive(Clone, Default)]
pub struct Theme {
    pub name: String,
    pub background: Color,
    pub text: Color,
    pub good: Style,
    pub busy: Style,
    pub bad: Style,
    pub accent: Style,
    pub faint: Style,
    pub projects: Vec<Style>,
}

struct Colour(Color);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Palette {
    background: Option<Parsed<Colour>>,
    text: Option<Parsed<Colour>>,
    /// Without one, the text is dimmed.
    faint: Option<Parsed<Colour>>,
    good: Parsed<Colour>,
    busy: Parsed<Colour>,
    bad: Parsed<Colour>,
    accent: Parsed<Colour>,
    #[serde(default)]
    projects: Vec<Parsed<Colour>>,
}

impl FromStr for Colour {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let colour = if text == "default" { Ok(Color::Reset) } else { text.parse() };
        colour
            .map(Self)
            .map_err(|_| "write a name such as red or light-blue, a number up to 255, or \"#rrggbb\" in quotes")
    }
}

pub fn wants_no_colour() -> bool {
    std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
}

fn own_folder() -> Option<PathBuf> {
    Some(crate::config::folder()?.join("themes"))
}

/// The built-in ones first.
pub fn names() -> Vec<String> {
    let files = own_folder().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let mut own: Vec<String> =
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".yaml")?.to_owned())).collect();
    own.retain(|name| BUILT_IN.iter().all(|(known, _)| known != name));
    own.sort();
    BUILT_IN.iter().map(|(name, _)| (*name).to_owned()).chain(own).collect()
}

impl Theme {
    /// By its name or its path. A user's own comes before a built-in one of the same name.
    pub fn load(name: &str) -> Result<Self, Diagnostic> {
        let own = own_folder().map(|folder| folder.join(format!("{name}.yaml"))).filter(|path| path.exists());
        let file = match (own, BUILT_IN.iter().find(|(known, _)| *known == name)) {
            _ if name.contains('/') || name.ends_with(".yaml") => File::open(Path::new(name))?,
            (Some(path), _) => File::open(&path)?,
            (None, Some((_, text))) => File::new(name, text),
            (None, None) => {
                return Err(Diagnostic::new(format!("there is no theme {name}"))
                    .fix(format!("use one of {}", text::some_of(names(), 12))));
            }
        };
        let palette: Palette = file.parse()?;
        let (plain, style) = (
            |colour: Option<Parsed<Colour>>| colour.map_or(Color::Reset, |colour| colour.0.0),
            |colour: Parsed<Colour>| Style::new().fg(colour.0.0),
        );
        Ok(Self {
            name: name.into(),
            background: plain(palette.background),
            text: plain(palette.text),
            good: style(palette.good),
            busy: style(palette.busy),
            bad: style(palette.bad),
            accent: style(palette.accent),
            faint: Style::new().dim().patch(palette.faint.map(style).unwrap_or_default()),
            projects: palette.projects.into_iter().map(style).collect(),
        })
    }

    pub fn style(&self, line: &StyledLine) -> Style {
        let style = self.tone(line.emphasis.tone);
        if line.emphasis.is_bold { style.bold() } else { style }
    }

    pub fn blocks(&self, lines: &[StyledLine]) -> Vec<TextBlock> {
        lines.iter().map(|line| TextBlock { hang: line.hang, ..text_block(&line.text, self.style(line)) }).collect()
    }

    /// The same for a project whichever others there are.
    pub fn of_project(&self, project: &str) -> Style {
        let number = project.bytes().map(usize::from).sum::<usize>().checked_rem(self.projects.len());
        number.map_or(self.faint, |number| self.projects[number])
    }

    pub fn tone(&self, tone: Tone) -> Style {
        match tone {
            Tone::Plain => Style::new(),
            Tone::Good => self.good,
            Tone::Busy => self.busy,
            Tone::Bad => self.bad,
            Tone::Faint => self.faint,
            Tone::Accent => self.accent,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn luminance(colour: Option<Color>) -> f64 {
        let Some(Color::Rgb(red, green, blue)) = colour else { panic!("{colour:?}") };
        let linear = |part: u8| ((f64::from(part) / 255.0 + 0.055) / 1.055).powf(2.4);
        0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue) + 0.05
    }

    #[test]
    fn every_colour_has_a_contrast_of_four_and_a_half_on_its_background() {
        for theme in BUILT_IN[1..].iter().map(|(name, _)| Theme::load(name).unwrap()) {
            for style in [Style::new().fg(theme.text), theme.good, theme.busy, theme.bad, theme.accent, theme.faint]
                .iter()
                .chain(&theme.projects)
            {
                let ratio = luminance(style.fg) / luminance(Some(theme.background));
                assert!(ratio.max(1.0 / ratio) >= 4.5, "{} {style:?} {ratio}", theme.name);
            }
        }
    }
}
