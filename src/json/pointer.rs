//! JSON pointers (RFC 6901), step by step.

pub fn pointer_token(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}

pub fn pointer_steps(pointer: &str) -> Vec<String> {
    pointer
        .split('/')
        .skip(1)
        .map(|step| step.replace("~1", "/").replace("~0", "~"))
        .collect()
}
