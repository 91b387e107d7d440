//! minijinja expressions by which a profile or a patch says what no key of its own does.

use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};

use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};
use serde::Serialize;

use super::template::{Scope, check_variables, environment, explain};
use crate::error::Mistake;

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut env = environment(UndefinedBehavior::Chainable);
    // As in JSON, and not as in Python, a boolean is no number.
    env.add_test("number", |value: &Value| value.kind() == ValueKind::Number);
    env
});

#[derive(Debug, Clone)]
pub struct Expression<S>(
    String,
    Arc<minijinja::Expression<'static, 'static>>,
    PhantomData<S>,
);

impl<S: Scope> Expression<S> {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// False too where it cannot be evaluated, as when it measures what is not there.
    pub fn holds(&self, context: &impl Serialize) -> bool {
        self.1
            .eval(Serde(context))
            .is_ok_and(|value| value.is_true())
    }

    pub fn is_true(&self, context: &impl Serialize) -> Result<bool, Mistake> {
        let value = self
            .1
            .eval(Serde(context))
            .map_err(|error| explain(&error))?;
        Ok(value.is_true())
    }

    pub fn value(&self, context: &impl Serialize) -> Result<serde_json::Value, Mistake> {
        let value = self
            .1
            .eval(Serde(context))
            .map_err(|error| explain(&error))?;
        serde_json::to_value(value).map_err(|why| why.to_string().into())
    }
}

impl<S: Scope> std::str::FromStr for Expression<S> {
    type Err = Mistake;

    fn from_str(source: &str) -> Result<Self, Mistake> {
        let compiled = ENVIRONMENT.compile_expression_owned(source.to_owned());
        let compiled = compiled.map_err(|error| {
            format!("{}; write a bare expression, with no {{{{", explain(&error))
        })?;
        check_variables::<S>(compiled.undeclared_variables(false))?;
        // Filters, tests and methods are looked up only when they are reached.
        let unknown = [
            ErrorKind::UnknownFilter,
            ErrorKind::UnknownTest,
            ErrorKind::UnknownMethod,
        ];
        match compiled.eval(()) {
            Err(error) if unknown.contains(&error.kind()) => Err(format!(
                "{}; write it like `tool is startingwith 'get_'`",
                explain(&error)
            )
            .into()),
            _ => Ok(Self(source.to_owned(), Arc::new(compiled), PhantomData)),
        }
    }
}

super::checked_string!(Expression<S>, S: Scope);
