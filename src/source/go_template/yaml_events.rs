//! Parses YAML for `fromYaml`. Our parser follows YAML 1.2, and go-yaml descends from libyaml, which follows 1.1.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

use super::{Result, unsupported};

/// Scalars on which the two parsers differ are corrected or refused.
pub fn events(text: &str) -> impl Iterator<Item = Result<Event<'_>>> {
    let mut open = Vec::new();
    Parser::new_from_str(text).map(move |event| {
        let (mut event, span) = event.map_err(|error| format!("line {} is not valid YAML", error.marker().line()))?;
        match &mut event {
            Event::SequenceStart(style, ..) | Event::MappingStart(style, ..) => open.push(*style),
            Event::SequenceEnd | Event::MappingEnd => _ = open.pop(),
            Event::Scalar(value, style, ..) => {
                let range = span.byte_range().unwrap_or_default();
                let after = text.get(range.end..).unwrap_or_default();
                match style {
                    ScalarStyle::Plain if open.contains(&StructureStyle::Flow) => check_in_flow(value, after)?,
                    ScalarStyle::DoubleQuoted if text.get(range).is_some_and(escapes_a_slash) => {
                        return Err("go-yaml does not know the escape \\/".into());
                    }
                    ScalarStyle::Literal | ScalarStyle::Folded if after.is_empty() => {
                        *value = at_end_of_text(value, text)?.to_owned().into();
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(event)
    })
}

fn escapes_a_slash(quoted: &str) -> bool {
    quoted.replace(r"\\", "").contains(r"\/")
}

fn check_in_flow(plain: &str, after: &str) -> Result<()> {
    let has_bare_colon =
        after.trim_start().strip_prefix(':').is_some_and(|rest| rest.starts_with([',', '[', ']', '{', '}']));
    if has_bare_colon || plain.starts_with(':') || plain.contains('?') {
        return unsupported("this use of ? or : inside [] or {} without quotes");
    }
    Ok(())
}

/// go-yaml adds no line break that the text lacks, and `toYaml` leaves the last one out.
fn at_end_of_text<'a>(block: &'a str, text: &str) -> Result<&'a str> {
    match text.rsplit(['\n', '\r']).next().unwrap_or_default() {
        "" => Ok(block),
        line if line.trim_matches(' ').is_empty() => {
            unsupported("a block scalar that ends the text with a line of spaces")
        }
        _ => Ok(block.strip_suffix('\n').unwrap_or(block)),
    }
}

/// Like go-yaml, libyaml is stricter about tabs and the names of anchors.
pub fn check_with_libyaml(text: &str) -> Result<()> {
    match serde_yaml::Deserializer::from_str(text).next().map(IgnoredAny::deserialize) {
        Some(Err(error)) => Err(format!("line {} is not valid YAML", error.location().map_or(1, |at| at.line()))),
        _ => Ok(()),
    }
}
