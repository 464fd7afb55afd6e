//! Runs a template's tree.

use super::arguments::{Argument, Arguments};
use super::budget::{self, Budget, STEP, deeper};
use super::functions::{self, Function};
use super::parser::{Branch, Node, Operand, Pipeline, Term, Tree};
use super::value::Value;
use super::{Result, dates, semver};

#[derive(Clone, Copy, PartialEq)]
pub enum MissingKey {
    Invalid,
    Zero,
    Error,
}

impl MissingKey {
    /// The last option wins.
    pub fn of(options: &[String]) -> Result<Self> {
        options.iter().try_fold(Self::Invalid, |_, option| match option.as_str() {
            "missingkey=invalid" | "missingkey=default" => Ok(Self::Invalid),
            "missingkey=zero" => Ok(Self::Zero),
            "missingkey=error" => Ok(Self::Error),
            _ => Err(format!("unrecognized option {option:?} in goTemplateOptions")),
        })
    }
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

/// What a function or a method is called with.
#[derive(Default)]
struct Inputs<'a> {
    operands: &'a [Operand<'a>],
    piped: Option<Value>,
}

impl Inputs<'_> {
    fn is_empty(&self) -> bool {
        self.operands.is_empty() && self.piped.is_none()
    }
}

pub struct Execution<'a> {
    tree: &'a Tree<'a>,
    missing_key: MissingKey,
    variables: Vec<(&'a str, Value)>,
    output: String,
    budget: Budget,
}

impl<'a> Execution<'a> {
    pub fn new(tree: &'a Tree<'a>, missing_key: MissingKey) -> Self {
        Self { tree, missing_key, variables: Vec::new(), output: String::new(), budget: Budget::default() }
    }

    pub fn run(&mut self, root: &Value) -> Result<String> {
        self.template(&self.tree.main, root, 0)?;
        Ok(std::mem::take(&mut self.output))
    }

    fn template(&mut self, nodes: &'a [Node], dot: &Value, depth: usize) -> Result<Flow> {
        let outer = std::mem::replace(&mut self.variables, vec![("", dot.clone())]);
        let flow = self.nodes(nodes, dot, depth);
        self.variables = outer;
        flow
    }

    fn nodes(&mut self, nodes: &'a [Node], dot: &Value, depth: usize) -> Result<Flow> {
        for node in nodes {
            let scope = self.variables.len();
            let flow = self.node(node, dot, deeper(depth)?)?;
            if matches!(node, Node::If(_) | Node::With(_) | Node::Range(_)) {
                self.variables.truncate(scope);
            }
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn node(&mut self, node: &'a Node, dot: &Value, depth: usize) -> Result<Flow> {
        self.budget.spend(STEP)?;
        match node {
            Node::Text(text) => self.write(text),
            Node::Action(pipeline) => match self.pipeline(pipeline, dot, depth)? {
                _ if !pipeline.variables.is_empty() => Ok(Flow::Next),
                Value::Missing => self.write("<no value>"),
                value => self.budget.weigh(&value).and_then(|()| self.write(&value.to_string())),
            },
            Node::If(branch) | Node::With(branch) => match self.pipeline(&branch.pipeline, dot, depth)? {
                value if !value.is_true() => self.nodes(&branch.otherwise, dot, depth),
                value => self.nodes(&branch.body, if matches!(node, Node::With(_)) { &value } else { dot }, depth),
            },
            Node::Range(branch) => self.range(branch, dot, depth),
            Node::Template(name, pipeline) => {
                let body = self.tree.defined.get(name).ok_or_else(|| format!("template {name:?} not defined"))?;
                let dot = pipeline.as_ref().map_or(Ok(Value::Missing), |given| self.pipeline(given, dot, depth))?;
                self.template(body, &dot, depth)
            }
            Node::Break => Ok(Flow::Break),
            Node::Continue => Ok(Flow::Continue),
        }
    }

    fn write(&mut self, text: &str) -> Result<Flow> {
        self.output.push_str(text);
        budget::fits(self.output.len(), 1).map(|()| Flow::Next)
    }

    fn range(&mut self, branch: &'a Branch, dot: &Value, depth: usize) -> Result<Flow> {
        let names = &branch.pipeline.variables;
        let entries: Vec<(Value, Value)> = match self.pipeline(&branch.pipeline, dot, depth)? {
            Value::Missing => Vec::new(),
            Value::List(list) => (0..).map(Value::int).zip(list.items().iter().cloned()).collect(),
            Value::Map(map) => map.entries().into_iter().map(|(key, value)| (Value::Text(key), value)).collect(),
            Value::Int(count, integer) if names.len() < 2 => {
                budget::fits(count.try_into().unwrap_or(0), STEP)?;
                (0..count).map(|number| (Value::Missing, Value::Int(number, integer))).collect()
            }
            other => return Err(format!("range can't iterate over {}", other.type_name())),
        };
        self.budget.spend(entries.len().saturating_mul(STEP))?;
        if entries.is_empty() {
            // In Go, a `break` in the `else` ends this range, though it is parsed as part of an outer one.
            let flow = self.nodes(&branch.otherwise, dot, depth)?;
            return Ok(if flow == Flow::Break { Flow::Next } else { flow });
        }
        let scope = self.variables.len();
        for (key, item) in entries {
            for (name, value) in names.iter().rev().zip([item.clone(), key]) {
                *self.variable(name)? = value;
            }
            let flow = self.nodes(&branch.body, &item, depth)?;
            self.variables.truncate(scope);
            if flow == Flow::Break {
                break;
            }
        }
        Ok(Flow::Next)
    }

    fn variable(&mut self, name: &str) -> Result<&mut Value> {
        self.budget.spend(self.variables.len())?;
        let found = self.variables.iter_mut().rfind(|(known, _)| *known == name);
        found.map(|(_, value)| value).ok_or_else(|| format!("undefined variable \"${name}\""))
    }

    fn pipeline(&mut self, pipeline: &'a Pipeline, dot: &Value, depth: usize) -> Result<Value> {
        let mut piped = None;
        for command in &pipeline.commands {
            if matches!(command.head.term, Term::Constant(Value::Nil)) {
                return Err("nil is not a command".into());
            }
            let value = self.operand(&command.head, Inputs { operands: &command.arguments, piped }, dot, depth)?;
            piped = Some(if value.is_nil() { Value::Missing } else { value });
        }
        let value = piped.unwrap_or(Value::Missing);
        for name in &pipeline.variables {
            if pipeline.is_assignment {
                *self.variable(name)? = value.clone();
            } else {
                self.variables.push((name, value.clone()));
            }
        }
        Ok(value)
    }

    /// The inputs go to the last field, or to the term if there is no field.
    fn operand(&mut self, operand: &'a Operand, inputs: Inputs<'a>, dot: &Value, depth: usize) -> Result<Value> {
        self.budget.spend(STEP)?;
        let Some((last, path)) = operand.fields.split_last() else {
            return self.term(&operand.term, inputs, dot, depth);
        };
        let mut receiver = self.term(&operand.term, Inputs::default(), dot, depth)?;
        for name in path {
            receiver = self.field(&receiver, name, Inputs::default(), dot, depth)?;
        }
        self.field(&receiver, last, inputs, dot, depth)
    }

    fn term(&mut self, term: &'a Term, inputs: Inputs<'a>, dot: &Value, depth: usize) -> Result<Value> {
        match term {
            Term::Function(name @ ("and" | "or"), _) if !inputs.is_empty() => {
                let mut value = Value::Missing;
                for operand in inputs.operands {
                    value = self.operand(operand, Inputs::default(), dot, depth)?;
                    if value.is_true() == (*name == "or") {
                        return Ok(value);
                    }
                }
                Ok(inputs.piped.unwrap_or(value))
            }
            Term::Function(name, function) => {
                let given = self.arguments(inputs, dot, depth)?;
                self.call(name, function, given)
            }
            _ if !inputs.is_empty() => Err("can't give argument to non-function".into()),
            Term::Dot => Ok(dot.clone()),
            Term::Constant(value) => Ok(value.clone()),
            Term::Variable(name) => self.variable(name).cloned(),
            Term::Pipeline(pipeline) => self.pipeline(pipeline, dot, deeper(depth)?),
        }
    }

    fn field(&mut self, receiver: &Value, name: &str, inputs: Inputs<'a>, dot: &Value, depth: usize) -> Result<Value> {
        self.budget.spend(STEP)?;
        let methods = match receiver {
            Value::Missing if self.missing_key == MissingKey::Error => {
                return Err(format!("nil data; no entry for key {name:?}"));
            }
            Value::Missing => return Ok(Value::Missing),
            Value::Nil => return Err(format!("nil pointer evaluating interface {{}}.{name}")),
            Value::Map(_) if !inputs.is_empty() => return Err(format!("{name} is not a method but has arguments")),
            Value::Map(map) => {
                return match (map.get(name), self.missing_key) {
                    (Some(value), _) => Ok(value),
                    (None, MissingKey::Invalid) => Ok(Value::Missing),
                    (None, MissingKey::Zero) => Ok(map.element.zero()),
                    (None, MissingKey::Error) => Err(format!("map has no entry for key {name:?}")),
                };
            }
            Value::Time(_) => dates::METHODS,
            Value::Version(_) => semver::METHODS,
            _ => return Err(format!("can't evaluate field {name} in type {}", receiver.type_name())),
        };
        let method = methods.iter().find(|(known, ..)| *known == name);
        let method = method.ok_or_else(|| format!("wavedeck has no method {name} of {}", receiver.type_name()))?;
        let mut given = self.arguments(inputs, dot, depth)?;
        given.insert(0, Argument { value: receiver.clone(), is_constant: false });
        self.call(name, method, given)
    }

    fn arguments(&mut self, inputs: Inputs<'a>, dot: &Value, depth: usize) -> Result<Vec<Argument>> {
        let mut given = Vec::new();
        for operand in inputs.operands {
            let value = self.operand(operand, Inputs::default(), dot, depth)?;
            given.push(Argument { value, is_constant: matches!(operand.term, Term::Constant(_)) });
        }
        given.extend(inputs.piped.map(|value| Argument { value, is_constant: false }));
        Ok(given)
    }

    fn call(&self, name: &str, function: &Function, given: Vec<Argument>) -> Result<Value> {
        let budget = &self.budget;
        (given.iter().try_for_each(|argument| budget.weigh(&argument.value)))
            .and_then(|()| functions::call(function, &Arguments { given, budget }))
            .and_then(|result| budget.weigh(&result).map(|()| result))
            .map_err(|why| format!("error calling {name}: {why}"))
    }
}
