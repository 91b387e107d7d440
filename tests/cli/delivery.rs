//! From a verdict to a line of source, a pull request and a coding agent.
