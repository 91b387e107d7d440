//! minijinja expressions by which a profile says what no key of its own does.

use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};

use minijinja::value::{Rest, Serde, ValueKind};
use minijinja::{Environment, Error, ErrorKind, State, UndefinedBehavior, Value};
use serde::Serialize;

use super::template::{Scope, check_variables, environment, explain};
use crate::error::Mistake;

// The language has no comprehensions, so these filters are the way to work on every key of a map.
static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut env = environment(UndefinedBehavior::Chainable);
    // As in JSON, and not as in Python, a boolean is no number.
    env.add_test("number", |value: &Value| value.kind() == ValueKind::Number);
    env.add_filter("map_values", map_values);
    env.add_filter("fill", fill);
    env.add_filter("without", without);
    env
});

#[derive(Debug, Clone)]
pub struct Expression<S>(String, Arc<minijinja::Expression<'static, 'static>>, PhantomData<S>);

impl<S: Scope> Expression<S> {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// False too where it cannot be evaluated, as when it measures what is not there.
    pub fn holds(&self, context: &impl Serialize) -> bool {
        self.1.eval(Serde(context)).is_ok_and(|value| value.is_true())
    }

    pub fn value(&self, context: &impl Serialize) -> Result<serde_json::Value, Mistake> {
        let value = self.1.eval(Serde(context)).map_err(|error| explain(&error))?;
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
        let unknown = [ErrorKind::UnknownFilter, ErrorKind::UnknownTest, ErrorKind::UnknownMethod];
        match compiled.eval(()) {
            Err(error) if unknown.contains(&error.kind()) => {
                Err(format!("{}; write it like `tool is startingwith 'get_'`", explain(&error))
                    .into())
            }
            _ => Ok(Self(source.to_owned(), Arc::new(compiled), PhantomData)),
        }
    }
}

super::checked_string!(Expression<S>, S: Scope);

fn entries(map: &Value) -> Result<Vec<(Value, Value)>, Error> {
    map.try_iter()?.map(|key| Ok((key.clone(), map.get_item(&key)?))).collect()
}

/// Applies `filter` to each value that passes `test`, at any depth. With no test, to each value.
fn map_values(
    state: &mut State,
    value: &Value,
    filter: &str,
    test: Option<&str>,
) -> Result<Value, Error> {
    let mut convert = |item: Value| {
        let item = [item];
        match test.map_or(Ok(true), |test| state.perform_test(test, &item))? {
            true => state.apply_filter(filter, &item),
            false => map_values(state, &item[0], filter, test),
        }
    };
    match value.kind() {
        ValueKind::Map => {
            let pairs = entries(value)?.into_iter().map(|(key, item)| Ok((key, convert(item)?)));
            pairs.collect::<Result<Vec<_>, _>>().map(Value::from_pairs)
        }
        ValueKind::Seq => value.try_iter()?.map(convert).collect(),
        _ => Ok(value.clone()),
    }
}

/// Gives `value` to each of `keys` that the map lacks.
fn fill(map: &Value, keys: &Value, value: &Value) -> Result<Value, Error> {
    let given = entries(map)?;
    let lacking = keys.try_iter()?.filter(|key| given.iter().all(|(other, _)| other != key));
    let added: Vec<_> = lacking.map(|key| (key, value.clone())).collect();
    Ok(Value::from_pairs(given.into_iter().chain(added)))
}

fn without(map: &Value, keys: Rest<Value>) -> Result<Value, Error> {
    Ok(Value::from_pairs(entries(map)?.into_iter().filter(|(key, _)| !keys.contains(key))))
}
