//! Which apps are listed, such as `project:shop cluster:eu-* state:degraded team=web`.

use std::str::FromStr;

use crate::drivers::AppView;
use crate::model::selector::Selector;
use crate::model::text::glob_matches;

/// An app must pass every term.
#[derive(Clone, Debug, Default)]
pub struct AppFilter {
    pub text: String,
    terms: Vec<Term>,
}

#[derive(Clone, Debug)]
enum Term {
    Labels(Selector),
    /// Any of the values will do.
    Field {
        field: Field,
        values: Vec<String>,
        is_negated: bool,
    },
}

#[derive(Clone, Copy, Debug)]
enum Field {
    Name,
    Project,
    Cluster,
    State,
}

pub const KEYS: [&str; 4] = ["project:", "cluster:", "state:", "label:"];

/// Its badge's words without their spaces, such as `outofsync`.
pub fn state_of(app: &dyn AppView) -> String {
    squeezed(&app.badge().words)
}

fn squeezed(words: &str) -> String {
    words.chars().filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase()
}

impl FromStr for AppFilter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let term = |word: &str| {
            let (rest, is_negated) = word.strip_prefix('!').map_or((word, false), |rest| (rest, true));
            let (field, values) = match rest.split_once(':') {
                Some(("label", selector)) if !is_negated => return selector.parse().map(Term::Labels),
                None if rest.contains('=') => return word.parse().map(Term::Labels),
                None => (Field::Name, rest),
                Some(("project", values)) => (Field::Project, values),
                Some(("cluster", values)) => (Field::Cluster, values),
                Some(("state", values)) => (Field::State, values),
                Some(_) => return Err(format!("{word} is no filter; use a name, or {}", KEYS.join(" "))),
            };
            Ok(Term::Field { field, values: values.split(',').map(str::to_owned).collect(), is_negated })
        };
        Ok(Self { text: text.trim().to_owned(), terms: text.split_whitespace().map(term).collect::<Result<_, _>>()? })
    }
}

impl AppFilter {
    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    pub fn passes(&self, app: &dyn AppView) -> bool {
        let is_it = |value: &str, actual: &str| value == actual || (value.contains('*') && glob_matches(value, actual));
        self.terms.iter().all(|term| match term {
            Term::Labels(selector) => selector.matches(|key| app.label(key)),
            Term::Field { field, values, is_negated } => {
                let fits = |value: &String| match field {
                    Field::Name => app.name().as_str().contains(&**value) || is_it(value, app.name().as_str()),
                    Field::Project => is_it(value, &app.relations().project),
                    Field::Cluster => is_it(value, app.cluster()),
                    Field::State => {
                        let value = squeezed(value);
                        state_of(app).starts_with(&value) || app.states().iter().any(|state| squeezed(state) == value)
                    }
                };
                values.iter().any(fits) != *is_negated
            }
        })
    }
}
