//! The usual keys, with those that the config has changed.

use crossterm::event::KeyCode;

use super::{BINDINGS, Binding, Group, Key, KeyAction};
use crate::model::{Diagnostic, text};

#[derive(Clone, Debug, Default)]
pub struct Keymap {
    changed: Vec<(KeyAction, Vec<Key>)>,
}

fn all() -> impl Iterator<Item = (Group, &'static Binding)> + Clone {
    BINDINGS.into_iter().flat_map(|(group, bindings)| bindings.iter().map(move |binding| (group, binding)))
}

/// The log page covers the view, so it may take the keys of what is below it.
fn may_share_a_key(one: (Group, &Binding), other: (Group, &Binding)) -> bool {
    let covers = |(upper, _): (Group, _), (lower, binding): (Group, &Binding)| {
        upper == Group::Logs && (lower == Group::App || binding.action == KeyAction::Theme)
    };
    (one.0 != other.0 && one.0.is_one_view() && other.0.is_one_view()) || covers(one, other) || covers(other, one)
}

impl Binding {
    pub fn of(action: KeyAction) -> Option<(Group, &'static Self)> {
        all().find(|(_, binding)| binding.action == action)
    }

    pub fn named(name: &str) -> Option<(Group, &'static Self)> {
        all().find(|(_, binding)| binding.name == name)
    }
}

impl Keymap {
    /// The error comes with the name of the entry that is at fault.
    pub fn new(entries: &[(String, Vec<Key>)]) -> Result<Self, (&str, Diagnostic)> {
        let mut keymap = Self::default();
        for (name, keys) in entries {
            let action = keymap.check_entry(name, keys).map_err(|problem| (name.as_str(), problem))?;
            keymap.changed.push((action, keys.clone()));
        }
        for (name, keys) in entries {
            let Some(own) = Binding::named(name) else { continue };
            let rivals = all().filter(|other| other.1.name != name && !may_share_a_key(own, *other));
            for (_, rival) in rivals {
                if let Some(key) = keys.iter().find(|key| keymap.keys(rival).contains(key)) {
                    let problem = Diagnostic::new(format!("{key} is also the key of {}", rival.name));
                    let fix = match rival.action {
                        KeyAction::Back | KeyAction::Interrupt => "choose another key".into(),
                        _ => format!("choose another key, or give {0} another; {0}: [] gives it none", rival.name),
                    };
                    return Err((name, problem.fix(fix)));
                }
            }
        }
        Ok(keymap)
    }

    fn check_entry(&self, name: &str, keys: &[Key]) -> Result<KeyAction, Diagnostic> {
        let Some((_, &Binding { action, .. })) = Binding::named(name) else {
            let near = text::nearest(name, all().map(|(_, binding)| binding.name));
            let fix = near.map_or("the help lists each action's name".into(), |near| format!("did you mean {near}?"));
            return Err(Diagnostic::new(format!("there is no action {name:?}")).fix(fix));
        };
        // The key of a dialog's button must not also open the dialog, or one held key would write.
        let confirms = |key: &&Key| match key {
            Key::Plain(KeyCode::Char('y')) => action.opens_a_dialog(),
            Key::Plain(KeyCode::Char('o')) => action == KeyAction::Abort,
            _ => false,
        };
        let (message, fix) = match action {
            _ if self.changed.iter().any(|(known, _)| *known == action) => {
                (format!("{name} is given twice"), "keep one, with its keys as a list")
            }
            KeyAction::Back | KeyAction::Interrupt => {
                (format!("the key of {name} cannot change, since it cancels every dialog"), "remove that line")
            }
            KeyAction::Command if keys.is_empty() => {
                ("command needs a key, since it leads to every action that has none".into(), "give it one")
            }
            _ if let Some(key) = keys.iter().find(confirms) => {
                (format!("{key} confirms the dialog that {name} opens"), "choose another key")
            }
            _ => return Ok(action),
        };
        Err(Diagnostic::new(message).fix(fix))
    }

    pub fn keys<'a>(&'a self, binding: &'a Binding) -> &'a [Key] {
        self.changed.iter().find(|(action, _)| *action == binding.action).map_or(binding.usual_keys, |(_, keys)| keys)
    }

    /// `front` are the groups that come first where several have the key.
    pub fn action(&self, key: Key, front: &[Group]) -> Option<KeyAction> {
        let bound = all().filter(|(_, binding)| self.keys(binding).contains(&key));
        let rank = |group: Group| front.iter().position(|first| *first == group).unwrap_or(front.len());
        bound.min_by_key(|(group, _)| (rank(*group), group.is_one_view())).map(|(_, binding)| binding.action)
    }

    /// Its first key, or its command if it has none.
    pub fn name(&self, action: KeyAction) -> String {
        let Some((_, binding)) = Binding::of(action) else { return String::new() };
        let as_command = || format!("{}{}", self.name(KeyAction::Command), binding.name);
        self.keys(binding).first().map_or_else(as_command, Key::to_string)
    }

    /// Puts each action's key in the place of its name in braces, as in `Press {abort}`.
    pub fn fill(&self, template: &str) -> String {
        let mut pieces = template.split('{');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            match piece.split_once('}').and_then(|(name, rest)| Some((Binding::named(name)?.1, rest))) {
                Some((binding, rest)) => filled.extend([&self.name(binding.action), rest]),
                None => filled.extend(["{", piece]),
            }
        }
        filled
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(name: &str, keys: &[&str]) -> (String, Vec<Key>) {
        (name.into(), keys.iter().map(|key| key.parse().unwrap()).collect())
    }

    #[test]
    fn the_usual_keys_pass_the_checks_that_a_config_must() {
        let free = all().filter(|(_, binding)| !matches!(binding.action, KeyAction::Back | KeyAction::Interrupt));
        let entries: Vec<_> = free.map(|(_, binding)| (binding.name.to_owned(), binding.usual_keys.to_vec())).collect();
        Keymap::new(&entries).unwrap();
        for key in all().flat_map(|(_, binding)| binding.usual_keys) {
            assert_eq!(key.to_string().parse(), Ok(*key));
        }
    }

    #[test]
    fn a_changed_key_replaces_the_usual_one_in_lookups_and_in_messages() {
        let keymap = Keymap::new(&[entry("abort", &["Ctrl-A", "F2"]), entry("run", &[])]).unwrap();
        let action = |key: &str, front| keymap.action(key.parse().unwrap(), front);
        assert_eq!([action("f2", &[]), action("a", &[])], [Some(KeyAction::Abort), None]);
        assert_eq!(action("p", &[Group::Logs, Group::Waves]), Some(KeyAction::PreviousLog));
        assert_eq!(action("p", &[Group::Waves]), Some(KeyAction::Pause));
        assert_eq!(keymap.fill("{abort}, {run} or {step}; {other} {"), "ctrl-a, :run or s; {other} {");
    }

    #[test]
    fn no_key_gets_two_meanings_or_confirms_its_own_dialog() {
        let problem = |entries: &[_]| Keymap::new(entries).unwrap_err().1.message;
        assert_eq!(problem(&[entry("abort", &["s"])]), "s is also the key of step");
        assert_eq!(problem(&[entry("yaml", &[]), entry("run", &["y"])]), "y confirms the dialog that run opens");
        assert_eq!(problem(&[entry("help", &["esc"])]), "esc is also the key of back");
        Keymap::new(&[entry("abort", &["s"]), entry("step", &["a"])]).unwrap();
    }
}
