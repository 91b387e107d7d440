//! Where a model is, and the headers that let hostsim in.

use reqwest::Url;
use reqwest::header::HeaderMap;

use super::api::{WireApi, bearer, wire_api};
use crate::error::Mistake;
use crate::project::secrets::Secrets;
use crate::project::{ModelSpec, expand};
use crate::web::header;

fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

/// The key and the API's version. The model's own `headers` go over them.
pub fn headers(
    api: &dyn WireApi,
    spec: &ModelSpec,
    secrets: &Secrets,
) -> Result<HeaderMap, Mistake> {
    let read = |name: String| {
        let key =
            variable(&name).ok_or(format!("its key is read from {name}, which is not set"))?;
        secrets.add(&key);
        // Anthropic's SDKs send this one as a bearer's token.
        let is_token = name == "ANTHROPIC_AUTH_TOKEN" && spec.api_key_env.is_none();
        Ok::<_, Mistake>(if is_token {
            bearer(&key)
        } else {
            api.key_header(&key)
        })
    };
    let key = spec.key_variable().map(read).transpose()?;
    let all = [
        key,
        api.version_header(spec),
        Some(("content-type", "application/json".into())),
    ];
    all.into_iter()
        .flatten()
        .map(|(name, value)| header(name, &value))
        .collect()
}

/// The address of the API, up to the path of a request.
pub fn base_url(api: &dyn WireApi, spec: &ModelSpec, secrets: &Secrets) -> Result<String, Mistake> {
    let (vendor, replacement) = api.vendor();
    Ok(match (&spec.base_url, variable(replacement)) {
        (Some(base), _) => expand("", base, secrets)?,
        (None, Some(own)) => as_its_sdk_reads(&own, vendor, replacement),
        (None, None) => vendor.to_owned(),
    })
}

/// The address that the environment puts in the vendor's place, if it does for this model.
pub fn address_from_environment(spec: &ModelSpec) -> Option<String> {
    if spec.base_url.is_some() {
        return None;
    }
    let (_, address_variable) = wire_api(spec.api)?.vendor();
    variable(address_variable)
}

/// OpenAI's SDKs take the path as it is given. The others add the version to it.
fn as_its_sdk_reads(own: &str, vendor: &str, variable: &str) -> String {
    let own = own.trim_end_matches('/');
    let version = vendor.rsplit('/').next().unwrap_or_default();
    let has_path = Url::parse(own).is_ok_and(|url| url.path() != "/");
    let is_complete = own.ends_with(version) || has_path && variable == "OPENAI_BASE_URL";
    if is_complete {
        own.to_owned()
    } else {
        format!("{own}/{version}")
    }
}
