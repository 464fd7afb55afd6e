//! Sprig's functions for fallbacks and for asking about a value's type.

use super::functions::Arity::{AtLeast, Exactly};
use super::functions::Function;
use super::value::Value;

pub const FUNCTIONS: &[Function] = &[
    ("default", AtLeast(1), |a| Ok(a.any(usize::from(a.any(1).is_true())))),
    ("empty", Exactly(1), |a| Ok((!a.any(0).is_true()).into())),
    ("coalesce", AtLeast(0), |a| Ok(a.rest(0).into_iter().find(Value::is_true).unwrap_or(Value::Nil))),
    ("all", AtLeast(0), |a| Ok(a.rest(0).iter().all(Value::is_true).into())),
    ("any", AtLeast(0), |a| Ok(a.rest(0).iter().any(Value::is_true).into())),
    ("ternary", Exactly(3), |a| Ok(if a.flag(2)? { a.any(0) } else { a.any(1) })),
    ("fail", Exactly(1), |a| Err(a.text(0)?.to_owned())),
    ("typeOf", Exactly(1), |a| Ok(a.any(0).type_name().into())),
    ("typeIs", Exactly(2), |a| Ok((a.text(0)? == a.any(1).type_name()).into())),
    ("typeIsLike", Exactly(2), |a| {
        let (wanted, name) = (a.text(0)?, a.any(1).type_name());
        Ok((name == wanted || name.strip_prefix('*') == Some(wanted)).into())
    }),
    ("kindOf", Exactly(1), |a| Ok(a.any(0).kind().into())),
    ("kindIs", Exactly(2), |a| Ok((a.text(0)? == a.any(1).kind()).into())),
    ("deepEqual", Exactly(2), |a| Ok((a.any(0) == a.any(1)).into())),
];
