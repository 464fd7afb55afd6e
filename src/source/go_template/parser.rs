//! Builds a template's tree, and rejects what Go rejects before it runs anything.

use std::collections::HashMap;

use super::budget::deeper;
use super::functions::{self, Function};
use super::lexer::{self, Token};
use super::value::Value;
use super::{Result, unsupported};

pub struct Tree<'a> {
    pub main: Vec<Node<'a>>,
    pub defined: HashMap<String, Vec<Node<'a>>>,
}

pub enum Node<'a> {
    Text(&'a str),
    Action(Pipeline<'a>),
    If(Branch<'a>),
    With(Branch<'a>),
    Range(Branch<'a>),
    Template(String, Option<Pipeline<'a>>),
    Break,
    Continue,
}

pub struct Branch<'a> {
    pub pipeline: Pipeline<'a>,
    pub body: Vec<Node<'a>>,
    pub otherwise: Vec<Node<'a>>,
}

pub struct Pipeline<'a> {
    /// Without the `$`.
    pub variables: Vec<&'a str>,
    /// `=` and not `:=`.
    pub is_assignment: bool,
    pub commands: Vec<Command<'a>>,
}

pub struct Command<'a> {
    pub head: Operand<'a>,
    pub arguments: Vec<Operand<'a>>,
}

pub struct Operand<'a> {
    pub term: Term<'a>,
    pub fields: Vec<&'a str>,
}

pub enum Term<'a> {
    Dot,
    Constant(Value),
    Variable(&'a str),
    Function(&'a str, &'static Function),
    Pipeline(Pipeline<'a>),
}

pub fn parse(text: &str) -> Result<Tree<'_>> {
    let mut tokens = lexer::tokens(text)?;
    tokens.reverse();
    let mut parser = Parser { tokens, variables: vec![""], is_in_range: false, defined: HashMap::new() };
    match parser.nodes(0)? {
        (main, Ending::Input) => Ok(Tree { main, defined: parser.defined }),
        (_, Ending::Else) => Err("unexpected {{else}}".into()),
        (_, Ending::End) => Err("unexpected {{end}}".into()),
    }
}

enum Ending {
    Input,
    Else,
    End,
}

struct Parser<'a> {
    /// The next one is last.
    tokens: Vec<Token<'a>>,
    variables: Vec<&'a str>,
    is_in_range: bool,
    defined: HashMap<String, Vec<Node<'a>>>,
}

impl<'a> Parser<'a> {
    fn peek(&mut self) -> Option<&Token<'a>> {
        self.tokens.pop_if(|token| *token == Token::Space);
        self.tokens.last()
    }

    fn next(&mut self) -> Option<Token<'a>> {
        self.peek();
        self.tokens.pop()
    }

    fn take(&mut self, token: Token) -> bool {
        self.peek() == Some(&token) && self.tokens.pop().is_some()
    }

    fn close(&mut self, keyword: &str) -> Result<()> {
        if self.take(Token::Close) { Ok(()) } else { Err(format!("unexpected words after {keyword}")) }
    }

    /// Stops after the keyword `else` or the action `end`.
    fn nodes(&mut self, depth: usize) -> Result<(Vec<Node<'a>>, Ending)> {
        let mut nodes = Vec::new();
        while let Some(token) = self.next() {
            if let Token::Text(text) = token {
                nodes.push(Node::Text(text));
            } else if self.take(Token::Word("else")) {
                return Ok((nodes, Ending::Else));
            } else if self.take(Token::Word("end")) {
                return self.close("end").map(|()| (nodes, Ending::End));
            } else if depth == 0 && self.take(Token::Word("define")) {
                let name = self.name()?;
                self.close("define")?;
                self.define(name, deeper(depth)?)?;
            } else {
                nodes.push(self.action(deeper(depth)?)?);
            }
        }
        Ok((nodes, Ending::Input))
    }

    fn nodes_to_end(&mut self, depth: usize) -> Result<Vec<Node<'a>>> {
        match self.nodes(depth)? {
            (nodes, Ending::End) => Ok(nodes),
            _ => Err("missing {{end}}".into()),
        }
    }

    fn action(&mut self, depth: usize) -> Result<Node<'a>> {
        match self.next() {
            Some(Token::Word(keyword @ ("if" | "with" | "range"))) => self.branch(keyword, depth),
            Some(Token::Word(keyword @ ("break" | "continue"))) => {
                if !self.is_in_range {
                    return Err(format!("{keyword} outside a range"));
                }
                self.close(keyword).map(|()| if keyword == "break" { Node::Break } else { Node::Continue })
            }
            Some(Token::Word("template")) => {
                let name = self.name()?;
                let pipeline = (!self.take(Token::Close)).then(|| self.pipeline(1, &Token::Close, depth));
                Ok(Node::Template(name, pipeline.transpose()?))
            }
            Some(Token::Word("block")) => {
                let name = self.name()?;
                let pipeline = self.pipeline(1, &Token::Close, depth)?;
                self.define(name.clone(), depth)?;
                Ok(Node::Template(name, Some(pipeline)))
            }
            other => {
                self.tokens.extend(other);
                self.pipeline(1, &Token::Close, depth).map(Node::Action)
            }
        }
    }

    fn name(&mut self) -> Result<String> {
        match self.next() {
            Some(Token::Constant(Value::Text(name))) if &*name == "base" => {
                unsupported("a template named \"base\", which is Argo CD's name for the whole text")
            }
            Some(Token::Constant(Value::Text(name))) => Ok(name.to_string()),
            _ => Err("a template's name must be a quoted string".into()),
        }
    }

    fn define(&mut self, name: String, depth: usize) -> Result<()> {
        let outer = (std::mem::replace(&mut self.variables, vec![""]), std::mem::take(&mut self.is_in_range));
        let body = self.nodes_to_end(depth)?;
        (self.variables, self.is_in_range) = outer;
        let is_blank =
            |body: &[Node]| body.iter().all(|node| matches!(node, Node::Text(text) if text.trim().is_empty()));
        if self.defined.get(&name).is_none_or(|earlier| is_blank(earlier)) {
            self.defined.insert(name, body);
        } else if !is_blank(&body) {
            return Err(format!("multiple definition of template {name:?}"));
        }
        Ok(())
    }

    fn branch(&mut self, keyword: &'a str, depth: usize) -> Result<Node<'a>> {
        let (is_range, scope, was_in_range) = (keyword == "range", self.variables.len(), self.is_in_range);
        let pipeline = self.pipeline(if is_range { 2 } else { 1 }, &Token::Close, depth)?;
        self.is_in_range |= is_range;
        let (body, ending) = self.nodes(depth)?;
        self.is_in_range = was_in_range;
        let otherwise = match ending {
            Ending::Input => return Err("missing {{end}}".into()),
            Ending::End => Vec::new(),
            Ending::Else if !is_range && self.take(Token::Word(keyword)) => vec![self.branch(keyword, deeper(depth)?)?],
            Ending::Else => self.close("else").and_then(|()| self.nodes_to_end(depth))?,
        };
        self.variables.truncate(scope);
        let branch = Branch { pipeline, body, otherwise };
        Ok(match keyword {
            "if" => Node::If(branch),
            "with" => Node::With(branch),
            _ => Node::Range(branch),
        })
    }

    /// The variables before `:=` or `=`, and whether it is the latter.
    fn declaration(&mut self) -> (Vec<&'a str>, bool) {
        use Token::{Mark, Variable};
        let ahead: Vec<&Token> = self.tokens.iter().rev().filter(|token| **token != Token::Space).take(4).collect();
        let (variables, mark) = match ahead[..] {
            [Variable(name), Mark(mark @ (":=" | "=")), ..] => (vec![*name], *mark),
            [Variable(key), Mark(","), Variable(name), Mark(mark @ (":=" | "="))] => (vec![*key, *name], *mark),
            _ => return (Vec::new(), false),
        };
        for _ in 0..variables.len() * 2 {
            self.next();
        }
        (variables, mark == "=")
    }

    fn pipeline(&mut self, max_variables: usize, end: &Token, depth: usize) -> Result<Pipeline<'a>> {
        let (variables, is_assignment) = self.declaration();
        if variables.len() > max_variables {
            return Err("too many declarations".into());
        }
        self.variables.extend(&variables);
        let mut commands = Vec::new();
        while !self.take(end.clone()) {
            let command = self.command(depth)?;
            let Operand { term, fields } = &command.head;
            if !commands.is_empty() && fields.is_empty() && matches!(term, Term::Dot | Term::Constant(_)) {
                return Err(format!("non executable command in pipeline stage {}", commands.len() + 1));
            }
            commands.push(command);
        }
        if commands.is_empty() {
            return Err("missing value for command".into());
        }
        Ok(Pipeline { variables, is_assignment, commands })
    }

    fn command(&mut self, depth: usize) -> Result<Command<'a>> {
        let mut command = Command { head: self.operand(depth)?, arguments: Vec::new() };
        loop {
            let is_spaced = self.tokens.last() == Some(&Token::Space);
            if self.take(Token::Mark("|")) || matches!(self.peek(), Some(Token::Close | Token::Mark(")"))) {
                return Ok(command);
            }
            if !is_spaced {
                return Err("missing space after an operand".into());
            }
            command.arguments.push(self.operand(depth)?);
        }
    }

    fn operand(&mut self, depth: usize) -> Result<Operand<'a>> {
        let term = match self.next() {
            Some(Token::Mark(".")) => return Ok(Operand { term: Term::Dot, fields: Vec::new() }),
            Some(Token::Constant(value)) => return Ok(Operand { term: Term::Constant(value), fields: Vec::new() }),
            Some(field @ Token::Field(_)) => {
                self.tokens.push(field);
                Term::Dot
            }
            Some(Token::Variable(name)) if self.variables.contains(&name) => Term::Variable(name),
            Some(Token::Variable(name)) => return Err(format!("undefined variable \"${name}\"")),
            Some(Token::Word(name)) => {
                Term::Function(name, functions::find(name).ok_or_else(|| format!("function {name:?} not defined"))?)
            }
            Some(Token::Mark("(")) => Term::Pipeline(self.pipeline(1, &Token::Mark(")"), deeper(depth)?)?),
            Some(Token::Mark(mark)) => return Err(format!("unexpected {mark:?} in an action")),
            _ => return Err("unclosed left paren".into()),
        };
        let mut fields = Vec::new();
        while let Some(Token::Field(name)) = self.tokens.pop_if(|token| matches!(token, Token::Field(_))) {
            fields.push(name);
        }
        Ok(Operand { term, fields })
    }
}
