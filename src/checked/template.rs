//! minijinja templates and conditions, checked when a file is read.

use std::collections::HashSet;
use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};

use minijinja::value::Serde;
use minijinja::{Environment, Expression, UndefinedBehavior};
use serde::Serialize;
use serde_json::Value;

use crate::error::Mistake;

/// Instructions one rendering may run, so that a runaway loop ends in an error.
const FUEL: u64 = 1_000_000;
const LARGEST_MIB: usize = 1;

pub(super) fn environment(undefined: UndefinedBehavior) -> Environment<'static> {
    let mut env = Environment::new();
    env.set_undefined_behavior(undefined);
    env.set_fuel(Some(FUEL));
    super::filters::add_to(&mut env);
    env
}

static STRICT: LazyLock<Environment> = LazyLock::new(|| environment(UndefinedBehavior::Strict));
// A condition reads arguments that a call may not have.
static LENIENT: LazyLock<Environment> = LazyLock::new(|| environment(UndefinedBehavior::Chainable));

/// The variables that one kind of template may use.
pub trait Scope {
    const VARIABLES: &'static [&'static str];
}

macro_rules! scope {
    ($(#[$doc:meta])* $name:ident: $($variable:literal),+) => {
        $(#[$doc])*
        #[derive(Debug, Clone)]
        pub struct $name;
        impl $crate::checked::template::Scope for $name {
            const VARIABLES: &'static [&'static str] = &[$($variable),+];
        }
    };
}
pub(crate) use scope;

#[derive(Debug, Clone)]
pub struct Template<S>(String, PhantomData<S>);

impl<S: Scope> Template<S> {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn render(&self, context: &impl Serialize) -> Result<String, Mistake> {
        render(&self.0, context)
    }

    /// For a host's wording, where a fault in the template should show up in the trace.
    pub fn fill(&self, context: &impl Serialize) -> String {
        self.render(context)
            .unwrap_or_else(|why| format!("[template error: {why}]"))
    }
}

impl<S: Scope> std::str::FromStr for Template<S> {
    type Err = Mistake;

    fn from_str(source: &str) -> Result<Self, Mistake> {
        if source.len() > LARGEST_MIB << 20 {
            return Err(format!("this is over the limit of {LARGEST_MIB} MiB; shorten it").into());
        }
        if is_template(source) {
            let template = STRICT.template_from_str(source).map_err(|error| {
                format!(
                    "{}; put text inside {{% raw %}}…{{% endraw %}}",
                    explain(&error)
                )
            })?;
            check_variables::<S>(template.undeclared_variables(false))?;
        }
        Ok(Self(source.to_owned(), PhantomData))
    }
}

super::checked_string!(Template<S>, S: Scope);

/// An expression that is true or false, such as `args.amount > 100`.
#[derive(Debug, Clone)]
pub struct Condition<S>(String, Arc<Expression<'static, 'static>>, PhantomData<S>);

impl<S: Scope> Condition<S> {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn holds(&self, context: &impl Serialize) -> Result<bool, Mistake> {
        self.1
            .eval(Serde(context))
            .map(|value| value.is_true())
            .map_err(|error| explain(&error).into())
    }

    /// The dotted paths that it reads, such as `args.amount`.
    pub fn reads(&self) -> Vec<String> {
        let mut paths: Vec<_> = self.1.undeclared_variables(true).into_iter().collect();
        paths.sort();
        paths
    }
}

impl<S: Scope> std::str::FromStr for Condition<S> {
    type Err = Mistake;

    fn from_str(source: &str) -> Result<Self, Mistake> {
        let expression = LENIENT
            .compile_expression_owned(source.to_owned())
            .map_err(|error| {
                format!(
                    "{}; write a bare expression, like args.amount > 100",
                    explain(&error)
                )
            })?;
        check_variables::<S>(expression.undeclared_variables(false))?;
        Ok(Self(source.to_owned(), Arc::new(expression), PhantomData))
    }
}

super::checked_string!(Condition<S>, S: Scope);

pub fn is_template(text: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|mark| text.contains(mark))
}

/// A template that renders as exactly this text.
pub fn escape(text: &str) -> String {
    if !is_template(text) {
        return text.to_owned();
    }
    text.replace('{', "{{ '{' }}")
}

fn render(source: &str, context: &impl Serialize) -> Result<String, Mistake> {
    if !is_template(source) {
        return Ok(source.to_owned());
    }
    STRICT
        .render_str(source, Serde(context))
        .map_err(|error| explain(&error).into())
}

/// Renders every string in a value. A string that is one whole expression keeps its type.
pub fn render_value(value: &Value, context: &impl Serialize) -> Result<Value, Mistake> {
    Ok(match value {
        Value::String(source) => {
            let text = render(source, context)?;
            let inner = source
                .strip_prefix("{{")
                .and_then(|rest| rest.strip_suffix("}}"));
            inner
                .and_then(|inner| STRICT.compile_expression_owned(inner.to_owned()).ok())
                .and_then(|expression| expression.eval(Serde(context)).ok())
                .and_then(|typed| serde_json::to_value(typed).ok())
                .unwrap_or(Value::String(text))
        }
        Value::Array(items) => items
            .iter()
            .map(|item| render_value(item, context))
            .collect::<Result<_, _>>()?,
        Value::Object(map) => {
            let entry = |(key, item): (&String, _)| Ok((key.clone(), render_value(item, context)?));
            Value::Object(map.iter().map(entry).collect::<Result<_, Mistake>>()?)
        }
        other => other.clone(),
    })
}

pub(super) fn check_variables<S: Scope>(used: HashSet<String>) -> Result<(), Mistake> {
    let known = |name: &str| {
        S::VARIABLES.contains(&name) || STRICT.globals().any(|(global, _)| global == name)
    };
    match used.iter().filter(|name| !known(name)).min() {
        Some(name) => Err(format!(
            "unknown variable `{name}`; {}",
            crate::text::suggest(name, S::VARIABLES)
        )
        .into()),
        None => Ok(()),
    }
}

pub(super) fn explain(error: &minijinja::Error) -> String {
    if error.kind() == minijinja::ErrorKind::OutOfFuel {
        let limit = crate::text::grouped(FUEL);
        return format!("it runs past the limit of {limit} instructions; shorten its loops");
    }
    match error.detail() {
        Some(detail) => format!("{}: {detail}", error.kind()),
        None => error.kind().to_string(),
    }
}
